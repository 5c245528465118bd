//! Each rank's own alarm clock, which is a POSIX timer whose signal names the rank.

use std::ffi::{c_int, c_uint};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, mem, ptr};

use libc::{ITIMER_REAL, itimerspec, itimerval, sigevent, siginfo_t, timer_t, timespec, timeval};

use crate::ranks::{self, PerRank};

static ALARMS: PerRank<OnceLock<usize>> = PerRank::new();
/// One more than the kernel's number of the last timer that the rank made with `timer_create`.
static OWN_TIMERS: PerRank<AtomicUsize> = PerRank::new();

/// An alarm's signal carries this plus its rank, which is no pointer or small number of the program's.
const FIRST_VALUE: usize = 0xa1a2 << 48;

/// The rank whose timer has sent a signal.
pub fn owner(signal: &siginfo_t) -> Result<usize, &'static str> {
    // SAFETY: a timer's signal has a value, and the timer's number where others have their sender.
    let (value, timer) = unsafe { (signal.si_value().sival_ptr.addr(), signal.si_pid() as usize) };
    let has_made = |&rank: &usize| OWN_TIMERS.get(rank).is_some_and(|own| own.load(Relaxed) == timer + 1);
    let of_alarm = value.checked_sub(FIRST_VALUE).filter(|&rank| rank < ranks::count());
    let owner = of_alarm.or_else(|| (0..ranks::count()).find(has_made));
    owner.ok_or("a fine-grain rank can take signals only from its last timer_create: use one timer, or leave out -nfg")
}

fn create(rank: usize) -> usize {
    let real = hidden!("timer_create", fn(c_int, *mut sigevent, *mut timer_t) -> c_int);
    // SAFETY: all zeros is a valid event.
    unsafe {
        let (mut event, mut timer): (sigevent, _) = (mem::zeroed(), ptr::null_mut());
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGALRM);
        event.sigev_value.sival_ptr = ptr::without_provenance_mut(FIRST_VALUE + rank);
        if real(libc::CLOCK_MONOTONIC, &mut event, &mut timer) != 0 {
            let cause = io::Error::last_os_error();
            ranks::refuse(format_args!(
                "cannot have an alarm of its own: {cause}; raise ulimit -i, or use a smaller -nfg"
            ));
        }
        timer as usize
    }
}

/// Reads the rank's alarm, and sets it if there is a `new` time. Returns `None` if that is invalid.
fn replace(rank: usize, new: Option<itimerval>) -> Option<itimerval> {
    let finer = |time: timeval| timespec { tv_sec: time.tv_sec, tv_nsec: time.tv_usec.saturating_mul(1000) };
    let coarser = |time: timespec| timeval { tv_sec: time.tv_sec, tv_usec: time.tv_nsec / 1000 };
    let new = new.map(|new| itimerspec { it_interval: finer(new.it_interval), it_value: finer(new.it_value) });
    let timer = *ALARMS.of(rank).get_or_init(|| create(rank)) as timer_t;
    // SAFETY: the timer exists, and all zeros is a valid time.
    unsafe {
        let mut old: itimerspec = mem::zeroed();
        let outcome = match new {
            Some(new) => libc::timer_settime(timer, 0, &new, &mut old),
            None => libc::timer_gettime(timer, &mut old),
        };
        (outcome == 0).then(|| itimerval { it_interval: coarser(old.it_interval), it_value: coarser(old.it_value) })
    }
}

/// Takes and returns microseconds.
fn set_alarm(rank: usize, first: i64, interval: i64) -> i64 {
    let time = |microseconds| timeval { tv_sec: microseconds / 1_000_000, tv_usec: microseconds % 1_000_000 };
    let old = replace(rank, Some(itimerval { it_interval: time(interval), it_value: time(first) }));
    old.map_or(0, |old| old.it_value.tv_sec * 1_000_000 + old.it_value.tv_usec)
}

pub fn end(rank: usize) {
    let own = OWN_TIMERS.get(rank).and_then(|own| own.load(Relaxed).checked_sub(1));
    for timer in ALARMS.get(rank).and_then(OnceLock::get).copied().into_iter().chain(own) {
        // SAFETY: it takes any of the kernel's numbers.
        unsafe { libc::timer_delete(timer as timer_t) };
    }
}

/// # Safety
/// `place` must be null or valid.
unsafe fn report(old: Option<itimerval>, place: *mut itimerval) -> c_int {
    let Some(old) = old else { return -1 };
    if !place.is_null() {
        // SAFETY: passed on to the caller.
        unsafe { place.write(old) };
    }
    0
}

// A child of `fork` has no timers, and uses the process's alarm.
interpose! {
    fn alarm(seconds: c_uint) -> c_uint = |rank, real| {
        if ranks::is_child() {
            return real(seconds);
        }
        let left = set_alarm(rank, i64::from(seconds) * 1_000_000, 0);
        ((left + 500_000) / 1_000_000).max(left.min(1)) as c_uint
    };
    fn ualarm(first: c_uint, interval: c_uint) -> c_uint = |rank, real| {
        if ranks::is_child() { real(first, interval) } else { set_alarm(rank, first.into(), interval.into()) as c_uint }
    };
    fn setitimer(clock: c_int, new: *const itimerval, old: *mut itimerval) -> c_int = |rank, real| {
        if clock != ITIMER_REAL || ranks::is_child() {
            return real(clock, new, old);
        }
        report(replace(rank, Some(new.as_ref().copied().unwrap_or(mem::zeroed()))), old)
    };
    fn getitimer(clock: c_int, old: *mut itimerval) -> c_int = |rank, real| {
        if clock != ITIMER_REAL || ranks::is_child() { real(clock, old) } else { report(replace(rank, None), old) }
    };
    fn timer_create(clock: c_int, event: *mut sigevent, timer: *mut timer_t) -> c_int = |rank, real| {
        let outcome = real(clock, event, timer);
        // Unless it starts threads, the C library gives out the kernel's number for a timer.
        if outcome == 0 && event.as_ref().is_none_or(|event| event.sigev_notify != libc::SIGEV_THREAD) {
            OWN_TIMERS.of(rank).store(*timer as usize + 1, Relaxed);
        }
        outcome
    };
}
