//! Sleeping on a word that other processes can reach.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Timespec};

/// Sleeps while `word` holds `expected`, for at most `limit`. Returns false if the time ran out.
pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) -> bool {
    let limit = Timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    futex::wait(word, Flags::empty(), expected, Some(&limit)) != Err(Errno::TIMEDOUT)
}

/// Wakes every thread that sleeps on `word`.
pub fn wake(word: &AtomicU32) {
    // It can fail only for a bad address, which a reference is not.
    let _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
