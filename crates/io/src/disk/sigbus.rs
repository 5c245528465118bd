//! Surviving the `SIGBUS` of a mapped page that the file no longer has, as when another program truncates it.
//!
//! Our handler is in place only while some thread has a [`Catcher`], and passes every other `SIGBUS` on to the program's.
//! It puts blank memory in place of the mapping that failed, so the copy runs to its end and is then thrown away.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{mem, ptr};

use libc::{SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGBUS, sigaction, siginfo_t, sigset_t};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

use super::HUGE_PAGE;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// One for each catcher: one of the values below, or else the address of the mapping that its thread is using.
/// A handler cannot use a thread-local variable, whose first use may allocate.
static SLOTS: [AtomicUsize; 1024] = [const { AtomicUsize::new(FREE) }; 1024];
const FREE: usize = 0;
const IDLE: usize = 1;
const FAULTED: usize = 2;

/// How many catchers there are, and the program's action.
// SAFETY: all zeros is the default action.
static INSTALLED: Mutex<(usize, sigaction)> = Mutex::new((0, unsafe { mem::zeroed() }));
/// That action's handler and flags, where a handler can read them.
static THEIRS: (AtomicUsize, AtomicI32) = (AtomicUsize::new(SIG_DFL), AtomicI32::new(0));

/// Lets the thread that made it use mappings of files.
pub struct Catcher {
    slot: &'static AtomicUsize,
    /// The thread's signal mask from before. A fault whose signal is blocked kills the process.
    mask: sigset_t,
}

impl Catcher {
    /// Gives nothing if too many threads have one.
    pub fn new() -> Option<Self> {
        let slot = SLOTS.iter().find(|slot| slot.compare_exchange(FREE, IDLE, SeqCst, SeqCst).is_ok())?;
        let (count, theirs) = &mut *INSTALLED.lock().expect("no thread panics with this lock");
        *count += 1;
        // The program may have set its action since the last time, even while another thread had a catcher.
        if let Some(current) = programs_action() {
            *theirs = current;
            THEIRS.0.store(current.sa_sigaction, SeqCst);
            THEIRS.1.store(current.sa_flags, SeqCst);
            let sa_flags = current.sa_flags & !SA_RESETHAND | SA_SIGINFO;
            set_action(&sigaction { sa_sigaction: on_sigbus as Handler as usize, sa_flags, ..current });
        }
        // SAFETY: all zeros is the empty set, and the calls only read and write these two.
        let mask = unsafe {
            let [mut sigbus, mut mask]: [sigset_t; 2] = mem::zeroed();
            libc::sigaddset(&mut sigbus, SIGBUS);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &sigbus, &mut mask);
            mask
        };
        Some(Self { slot, mask })
    }

    /// Runs `copy`, and returns whether all the pages that it used of the mapping at `base` were there.
    ///
    /// # Safety
    /// The mapping has [`HUGE_PAGE`] bytes, and nothing but `copy` uses it.
    pub unsafe fn run(&self, base: *mut c_void, copy: impl FnOnce()) -> bool {
        self.slot.store(base.expose_provenance(), SeqCst);
        copy();
        self.slot.swap(IDLE, SeqCst) != FAULTED
    }
}

impl Drop for Catcher {
    fn drop(&mut self) {
        // SAFETY: the call only reads the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut()) };
        let (count, theirs) = &mut *INSTALLED.lock().expect("no thread panics with this lock");
        *count -= 1;
        if *count == 0 && programs_action().is_none() {
            set_action(theirs);
        }
        self.slot.store(FREE, SeqCst);
    }
}

/// The action that is in place, unless it is ours.
fn programs_action() -> Option<sigaction> {
    // SAFETY: all zeros is a valid action, which the call overwrites.
    let current = unsafe {
        let mut current: sigaction = mem::zeroed();
        sigaction(SIGBUS, ptr::null(), &mut current);
        current
    };
    (current.sa_sigaction != on_sigbus as Handler as usize).then_some(current)
}

fn set_action(action: &sigaction) {
    // SAFETY: the handler is the default, ours, or one that the program gave the kernel with these flags.
    unsafe { sigaction(SIGBUS, action, ptr::null_mut()) };
}

extern "C" fn on_sigbus(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel describes the signal. Only one that it raised itself has an address.
    let address = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr().addr()) };
    if address.is_some_and(blank_out) {
        return;
    }
    let (handler, flags) = (THEIRS.0.load(SeqCst), THEIRS.1.load(SeqCst));
    // A fault cannot be ignored.
    let is_fatal = handler == SIG_DFL || handler == SIG_IGN && address.is_some();
    // SAFETY: all zeros is the default action, and the program gave the kernel its handler with these flags.
    unsafe {
        if is_fatal || flags & SA_RESETHAND != 0 {
            set_action(&mem::zeroed());
        }
        match handler {
            _ if is_fatal => _ = libc::raise(signal),
            SIG_IGN => {}
            _ if flags & SA_SIGINFO != 0 => mem::transmute::<usize, Handler>(handler)(signal, info, context),
            _ => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// Replaces the mapping that holds `address`. Returns false if it is none of ours.
fn blank_out(address: usize) -> bool {
    let holds = |base: usize| base > FAULTED && (base..base + HUGE_PAGE as usize).contains(&address);
    let Some((slot, base)) = SLOTS.iter().map(|slot| (slot, slot.load(SeqCst))).find(|&(_, base)| holds(base)) else {
        return false;
    };
    slot.store(FAULTED, SeqCst);
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
    // SAFETY: only the copy that this thread was making uses the mapping.
    unsafe { mmap_anonymous(ptr::with_exposed_provenance_mut(base), HUGE_PAGE as usize, access, flags) }.is_ok()
}
