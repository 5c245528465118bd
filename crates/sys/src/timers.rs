//! The program's own timers, whose handlers may end a wait.

use std::num::NonZeroU64;
use std::{fs, mem, ptr};

use libc::c_int;

/// Some of the signals 1 to 64.
#[derive(Clone, Copy, Default)]
pub struct Signals(u64);

impl Signals {
    fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        Self(
            signals
                .into_iter()
                .filter(|signal| (1..=64).contains(signal))
                .fold(0, |set, signal| set | 1 << (signal - 1)),
        )
    }

    fn iter(self) -> impl Iterator<Item = c_int> {
        (1..=64).filter(move |signal| self.0 >> (signal - 1) & 1 == 1)
    }

    /// Blocks or unblocks them in the calling thread, as `how` says. Returns those that were blocked before.
    fn change_mask(self, how: c_int) -> Self {
        // SAFETY: all zeros is an empty set, and the calls only read and write these two.
        unsafe {
            let [mut set, mut before]: [libc::sigset_t; 2] = mem::zeroed();
            self.iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
            libc::pthread_sigmask(how, &set, &mut before);
            Self::of(self.iter().filter(|&signal| libc::sigismember(&before, signal) == 1))
        }
    }
}

/// The signals of the running timers that will set the program's code going, or nothing if there is no such timer.
///
/// A timer of processor time does not count, nor does one whose signal is ignored or just ends the process.
pub fn pending() -> Option<Signals> {
    let signals = Vec::from_iter(alarm().into_iter().chain(posix_timers()).filter(|&signal| is_awaited(signal)));
    (!signals.is_empty()).then(|| Signals::of(signals))
}

/// The signal of the timer of `alarm` and `setitimer`, if that runs.
fn alarm() -> Option<c_int> {
    // SAFETY: the call fills in a plain record.
    let left = unsafe {
        let mut timer: libc::itimerval = mem::zeroed();
        libc::syscall(libc::SYS_getitimer, libc::ITIMER_REAL, &mut timer);
        timer.it_value
    };
    (left.tv_sec != 0 || left.tv_usec != 0).then_some(libc::SIGALRM)
}

/// The signals of the running timers from `timer_create`.
fn posix_timers() -> Vec<c_int> {
    let running = |record: &str| {
        let field = |name| record.lines().find_map(|line| line.strip_prefix(name))?.split('/').next().map(str::trim);
        let id: c_int = record.lines().next()?.trim().parse().ok()?;
        let clock: libc::clockid_t = field("ClockID:")?.parse().ok()?;
        // SAFETY: the call fills in a plain record, or fails if the timer has gone.
        let left = unsafe {
            let mut timer: libc::itimerspec = mem::zeroed();
            libc::syscall(libc::SYS_timer_gettime, id, &mut timer);
            timer.it_value
        };
        // The kernel numbers the clocks of processor time below zero.
        let counts = clock >= 0 && field("notify:")? != "none" && (left.tv_sec != 0 || left.tv_nsec != 0);
        field("signal:")?.parse().ok().filter(|_| counts)
    };
    let records = format!("\n{}", fs::read_to_string("/proc/self/timers").unwrap_or_default());
    records.split("\nID:").filter_map(running).collect()
}

/// Whether `signal` has a handler, or is blocked so that another thread can take it. The C library refuses to tell of the
/// one that starts a timer's thread.
fn is_awaited(signal: c_int) -> bool {
    // SAFETY: the calls change nothing, and fill in plain records.
    unsafe {
        let (mut action, mut mask): (libc::sigaction, libc::sigset_t) = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        libc::sigaction(signal, ptr::null(), &mut action) != 0
            || ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
            || libc::sigismember(&mask, signal) == 1
    }
}

/// Keeps some signals from the calling thread until it is dropped.
pub struct Deferral(NonZeroU64);

impl Deferral {
    /// Nothing if the thread blocks them all already.
    pub fn of(signals: Signals) -> Option<Self> {
        NonZeroU64::new(signals.0 & !signals.change_mask(libc::SIG_BLOCK).0).map(Self)
    }

    /// Lets them in during `work`.
    pub fn lift<T>(&self, work: impl FnOnce() -> T) -> T {
        Signals(self.0.get()).change_mask(libc::SIG_UNBLOCK);
        let result = work();
        Signals(self.0.get()).change_mask(libc::SIG_BLOCK);
        result
    }
}

impl Drop for Deferral {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        Signals(self.0.get()).change_mask(libc::SIG_UNBLOCK);
    }
}
