//! A rank that sleeps lets the others run.

use std::ffi::{c_int, c_uint};
use std::time::{Duration, Instant};

use libc::{EINTR, timespec};

use crate::signals;

/// Returns the time that was left when a signal handler cut the sleep short, or zero. Returns `None`, at once, if the
/// caller cannot give up its turn.
fn sleep_for(time: Duration) -> Option<Duration> {
    let sleep = hook!("tutti_fine_sleep", fn(u64, extern "C" fn() -> u64) -> bool)?;
    let (start, microseconds) = (Instant::now(), time.as_nanos().div_ceil(1000).try_into().unwrap_or(u64::MAX));
    // SAFETY: it takes any time.
    unsafe { sleep(microseconds, signals::handled) }.then(|| time.saturating_sub(start.elapsed()))
}

/// The result of a system call that had this much time left.
fn outcome(left: Duration) -> c_int {
    if left.is_zero() {
        return 0;
    }
    // SAFETY: it is the calling thread's own.
    unsafe { *libc::__errno_location() = EINTR };
    -1
}

/// # Safety
/// The arguments must be fit for `nanosleep`.
unsafe fn sleep_precisely(time: *const timespec, rest: *mut timespec) -> Option<Duration> {
    // SAFETY: passed on to the caller.
    unsafe {
        let time = time.as_ref().filter(|time| time.tv_sec >= 0 && (0..1_000_000_000).contains(&time.tv_nsec))?;
        let left = sleep_for(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))?;
        if !left.is_zero() && !rest.is_null() {
            rest.write(timespec { tv_sec: left.as_secs() as _, tv_nsec: left.subsec_nanos().into() });
        }
        Some(left)
    }
}

/// These serve the ranks of `FGmpiexec` too. The hidden function runs if a body gives `None`.
macro_rules! sleeps {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $output {
            // SAFETY: the arguments are the caller's, for a function of the same signature.
            unsafe { $body.unwrap_or_else(|| hidden!(stringify!($name), fn($($type),*) -> $output)($($argument),*)) }
        }
    )*};
}

sleeps! {
    fn sleep(seconds: c_uint) -> c_uint = sleep_for(Duration::from_secs(seconds.into())).map(|left| left.as_secs() as c_uint);
    fn usleep(microseconds: c_uint) -> c_int = sleep_for(Duration::from_micros(microseconds.into())).map(outcome);
    fn nanosleep(time: *const timespec, rest: *mut timespec) -> c_int = sleep_precisely(time, rest).map(outcome);
    fn pause() -> c_int = sleep_for(Duration::MAX).map(outcome);
    fn sched_yield() -> c_int = sleep_for(Duration::ZERO).map(outcome);
}
