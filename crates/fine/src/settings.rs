//! What a process has one of: the environment, the time zone, the locale, the umask and the signal mask.
//!
//! A rank's value is put in force for its turn, if it differs from that of the rank before.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use libc::{LC_ALL, SIG_SETMASK, mode_t, sigset_t};

use crate::ranks::{self, PerRank, lock};
use crate::{Words, signals};

unsafe extern "C" {
    static mut environ: Words;
    fn tzset();
}

struct Setting {
    read: fn() -> u64,
    write: fn(u64),
    /// The value of the ranks that have not changed it.
    usual: OnceLock<u64>,
    own: PerRank<AtomicU64>,
}

impl Setting {
    const fn new(read: fn() -> u64, write: fn(u64)) -> Self {
        Self { read, write, usual: OnceLock::new(), own: PerRank::new() }
    }

    fn change<T>(&self, rank: usize, change: impl FnOnce() -> T) -> T {
        self.usual.get_or_init(self.read);
        let outcome = change();
        self.note(rank);
        outcome
    }

    fn note(&self, rank: usize) {
        let now = (self.read)();
        if Some(now) != self.of(rank) {
            self.own.of(rank).store(now, Relaxed);
        }
    }

    #[inline]
    fn of(&self, rank: usize) -> Option<u64> {
        self.usual.get().map(|&usual| self.own.get(rank).map_or(usual, |own| own.load(Relaxed)))
    }

    #[inline]
    fn switch(&self, last: usize, next: usize) {
        if let Some(wanted) = self.of(next).filter(|&wanted| Some(wanted) != self.of(last)) {
            (self.write)(wanted);
        }
    }
}

// SAFETY: the array that is written is one that was read, and none of the program's threads runs between turns.
static ENVIRONMENT: Setting = unsafe { Setting::new(|| environ as u64, |array| environ = array as Words) };
// SAFETY: the name is a string.
static ZONE: Setting = unsafe { Setting::new(|| libc::getenv(c"TZ".as_ptr()) as u64, |_| tzset()) };
static LOCALE: Setting = Setting::new(|| set_locale(LC_ALL, 0), |name| _ = set_locale(LC_ALL, name));
static UMASK: Setting = Setting::new(read_umask, |mask| _ = replace_umask(mask));
static SIGNAL_MASK: Setting = Setting::new(|| replace_signal_mask(None), |mask| _ = replace_signal_mask(Some(mask)));

/// The arrays of the ranks that have changed their environment. The C library would change one array for all.
static ARRAYS: PerRank<Mutex<Vec<usize>>> = PerRank::new();

pub fn start() {
    // The C library frees an array of its own when it makes the next.
    let array = copy_environment().leak();
    (ENVIRONMENT.write)(*ENVIRONMENT.usual.get_or_init(|| array.as_ptr() as u64));
}

#[inline]
pub fn switch(last: usize, next: usize) {
    if ranks::are_private() {
        // A program may assign to `environ`.
        ENVIRONMENT.note(last);
        [&ENVIRONMENT, &ZONE, &LOCALE, &UMASK, &SIGNAL_MASK].into_iter().for_each(|each| each.switch(last, next));
    }
}

fn copy_environment() -> Vec<usize> {
    let array = (ENVIRONMENT.read)() as *const usize;
    // SAFETY: an array that is not null ends with a null pointer.
    let entries = (0..).map_while(|at| (!array.is_null()).then(|| unsafe { *array.add(at) }).filter(|&it| it != 0));
    entries.chain([0]).collect()
}

fn change_environment(rank: usize, change: impl FnOnce() -> c_int) -> c_int {
    let array = &mut *lock(ARRAYS.of(rank));
    let mut take_over = || {
        if (ENVIRONMENT.read)() != array.as_ptr() as u64 {
            *array = copy_environment();
            (ENVIRONMENT.write)(array.as_ptr() as u64);
        }
    };
    take_over();
    let zone = (ZONE.read)();
    let outcome = ZONE.change(rank, change);
    take_over();
    // Another rank may have made the C library read the zone already.
    if (ZONE.read)() != zone {
        (ZONE.write)(zone);
    }
    outcome
}

/// `setlocale`, with a result that the calls of other ranks do not free. Equal names have one address.
fn set_locale(category: c_int, name: u64) -> u64 {
    static NAMES: Mutex<BTreeSet<&CStr>> = Mutex::new(BTreeSet::new());
    // SAFETY: the name is null or a string, and so is the result.
    let result = unsafe {
        let result = hidden!("setlocale", fn(c_int, *const c_char) -> *mut c_char)(category, name as _);
        if result.is_null() {
            return 0;
        }
        CStr::from_ptr(result)
    };
    let mut names = lock(&NAMES);
    let kept = names.get(result).copied().unwrap_or_else(|| Box::leak(result.into()));
    names.insert(kept);
    kept.as_ptr() as u64
}

fn replace_umask(mask: u64) -> u64 {
    // SAFETY: it takes any mask.
    unsafe { hidden!("umask", fn(mode_t) -> mode_t)(mask as mode_t) }.into()
}

fn read_umask() -> u64 {
    let mask = replace_umask(0o777);
    replace_umask(mask);
    mask
}

/// The signals that the calling thread blocks.
pub fn signal_mask() -> u64 {
    replace_signal_mask(None)
}

fn replace_signal_mask(mask: Option<u64>) -> u64 {
    let real = hidden!("pthread_sigmask", fn(c_int, *const sigset_t, *mut sigset_t) -> c_int);
    // SAFETY: all zeros is a valid set.
    unsafe {
        let (new, mut old) = (mask.map(signals::set_of), mem::zeroed());
        real(SIG_SETMASK, new.as_ref().map_or(ptr::null(), ptr::from_ref), &mut old);
        signals::bits_of(&old)
    }
}

fn change_signal_mask(rank: usize, change: impl FnOnce() -> c_int) -> c_int {
    if !ranks::is_ranks_thread() {
        return change();
    }
    let outcome = SIGNAL_MASK.change(rank, change);
    signals::deliver();
    outcome
}

interpose! {
    fn setenv(name: *const c_char, value: *const c_char, replaces: c_int) -> c_int
        = |rank, real| change_environment(rank, || real(name, value, replaces));
    fn putenv(entry: *mut c_char) -> c_int = |rank, real| change_environment(rank, || real(entry));
    fn unsetenv(name: *const c_char) -> c_int = |rank, real| change_environment(rank, || real(name));
    fn clearenv() -> c_int = |rank, real| change_environment(rank, || real());

    fn setlocale(category: c_int, name: *const c_char) -> *mut c_char
        = |rank, _| LOCALE.change(rank, || set_locale(category, name as u64)) as *mut c_char;
    fn umask(mask: mode_t) -> mode_t = |rank, real| UMASK.change(rank, || real(mask));

    fn sigprocmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int
        = |rank, real| change_signal_mask(rank, || real(how, new, old));
    fn pthread_sigmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int
        = |rank, real| change_signal_mask(rank, || real(how, new, old));
}
