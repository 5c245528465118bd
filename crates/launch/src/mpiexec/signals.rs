//! The launcher's own signals, which arrive on a descriptor like every other event.

use std::ffi::c_int;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::{io, mem, ptr};

use rustix::event::PollFlags;
use rustix::process::Signal;

use crate::events::{Event, Interest};
use crate::ranks::group::checked;

/// Signals that ask the job to end.
pub const ENDING: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
const OTHERS: [Signal; 5] = [Signal::CHILD, Signal::USR1, Signal::USR2, Signal::TSTP, Signal::CONT];

/// A queue of the signals above.
pub struct Signals(OwnedFd);

impl Signals {
    /// Diverts the signals to the queue.
    pub fn catch() -> io::Result<Self> {
        // A process outside the foreground, as the ranks always are, then gets an error from the terminal
        // instead of being stopped without a word.
        set_action(Signal::TTIN, libc::SIG_IGN);
        set_action(Signal::TTOU, libc::SIG_IGN);
        let mut caught = Vec::new();
        for signal in ENDING.into_iter().chain(OTHERS) {
            if set_action(signal, libc::SIG_DFL) == libc::SIG_IGN && signal == Signal::HUP {
                set_action(signal, libc::SIG_IGN); // As `nohup` left it.
            } else {
                caught.push(signal);
            }
        }
        let set = block_only(&caught);
        // SAFETY: the set is valid.
        let descriptor = checked(unsafe { libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) })?;
        // SAFETY: the descriptor is new.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) }))
    }

    /// The next signal that has arrived.
    pub fn take(&self) -> Option<Signal> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut record).ok()?;
        Signal::from_named_raw(c_int::from_ne_bytes(*record.first_chunk()?))
    }

    pub fn interest(&self) -> Interest<'_> {
        (Event::Signal, self.0.as_fd(), PollFlags::IN)
    }
}

/// Undoes what a child should not inherit: our mask, and Rust's ignoring of SIGPIPE.
pub fn reset_for_child() {
    set_action(Signal::PIPE, libc::SIG_DFL);
    block_only(&[]);
}

/// Runs long `work` that reads no queue, during which the signals have their default actions.
pub fn released<T>(work: impl FnOnce() -> T) -> T {
    let caught = Vec::from_iter(ENDING.into_iter().chain(OTHERS));
    block_only(&[Signal::USR1, Signal::USR2]);
    let output = work();
    block_only(&caught);
    output
}

/// Takes the default action of a caught signal: dies of it, or stops until continued.
pub fn suffer(signal: Signal) {
    let set = set_of(&[signal]);
    // SAFETY: the set is valid, and the signal has no handler.
    unsafe {
        libc::raise(signal.as_raw());
        libc::sigprocmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::sigprocmask(libc::SIG_BLOCK, &set, ptr::null_mut());
    }
}

fn set_action(signal: Signal, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: this file passes only SIG_DFL and SIG_IGN, which run no code.
    unsafe { libc::signal(signal.as_raw(), action) }
}

fn block_only(signals: &[Signal]) -> libc::sigset_t {
    let set = set_of(signals);
    // SAFETY: the set is valid.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &set, ptr::null_mut()) };
    set
}

fn set_of(signals: &[Signal]) -> libc::sigset_t {
    // SAFETY: on Linux, all zeros is the empty set.
    let mut set = unsafe { mem::zeroed() };
    for signal in signals {
        // SAFETY: the set is valid.
        unsafe { libc::sigaddset(&mut set, signal.as_raw()) };
    }
    set
}
