//! Why a job failed: the one line that the user reads, and the exit status.

use std::ffi::CStr;
use std::fmt::{self, Display};
use std::time::Duration;

use rustix::process::Signal;

use crate::message::Id;

/// The status of `timeout(1)` in the same case.
const TIMED_OUT: u8 = 124;

/// Something that makes a job fail.
#[derive(Debug, PartialEq)]
pub enum Cause {
    Killed {
        id: Id,
        signal: i32,
    },
    Exited {
        id: Id,
        status: u8,
    },
    Aborted {
        id: Id,
        code: i32,
    },
    SkippedFinalize {
        id: Id,
    },
    /// The rank has gone, and others wait for it in a barrier.
    Missed {
        id: Id,
    },
    BadRequest {
        id: Id,
        request: String,
    },
    /// The rank has another MPI library, and the job has this flag, which needs ours.
    Stranger {
        id: Id,
        flag: &'static str,
    },
    NotStarted {
        reason: String,
        status: u8,
    },
    /// The status of a rank that the job has outlived, which has been reported if it is to be.
    Outlived(u8),
    HostLost(String),
    Interrupted(Signal),
    /// With a picture of the ranks, as the next has.
    TimedOut(Duration, String),
    Deadlock(String),
    OutputLost(String),
}

impl Cause {
    /// The rank that has crashed or aborted.
    pub fn culprit(&self) -> Option<Id> {
        if let Self::Killed { id, .. } | Self::Aborted { id, .. } = self { Some(*id) } else { None }
    }

    /// The launcher's exit status, by a shell's conventions.
    pub fn status(&self) -> u8 {
        match *self {
            Self::Killed { signal, .. } => 128 + signal as u8,
            Self::Interrupted(signal) => 128 + signal.as_raw() as u8,
            Self::Exited { status, .. } | Self::NotStarted { status, .. } | Self::Outlived(status) => status,
            Self::Aborted { code, .. } => tutti_boot::abort_status(code),
            Self::TimedOut(..) => TIMED_OUT,
            Self::SkippedFinalize { .. }
            | Self::Missed { .. }
            | Self::BadRequest { .. }
            | Self::Stranger { .. }
            | Self::Deadlock(_)
            | Self::HostLost(_)
            | Self::OutputLost(_) => 1,
        }
    }
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed { id, signal } => write!(f, "{id} was killed by {}", describe(*signal)),
            Self::Exited { id, status } => write!(f, "{id} exited with status {status}"),
            Self::Aborted { id, code } => write!(f, "{id} aborted the job with code {code}"),
            Self::SkippedFinalize { id } => write!(f, "{id} exited without calling MPI_Finalize"),
            Self::Missed { id } => write!(f, "{id} exited while the others wait for it to call MPI_Init"),
            Self::BadRequest { id, request } => {
                write!(f, "{id} sent a PMI request that is not supported: {request:?}")
            }
            Self::Stranger { id, flag } => write!(
                f,
                "{flag} needs Tutti's library, but {id} has loaded another: start the job with `tutti run -- mpiexec ...`"
            ),
            Self::NotStarted { reason, .. } | Self::HostLost(reason) => f.write_str(reason),
            Self::Outlived(status) => write!(f, "a rank ended with status {status}"),
            Self::Interrupted(signal) => write!(f, "the job was ended by {}", describe(signal.as_raw())),
            Self::TimedOut(limit, picture) => write!(f, "the job timed out after {} s{picture}", limit.as_secs_f64()),
            Self::Deadlock(picture) => write!(f, "deadlock: every rank waits, and none can go on{picture}"),
            Self::OutputLost(error) => write!(f, "cannot write the job's output: {error}"),
        }
    }
}

fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` gives a string for any number, valid until its next call, and we have one thread.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", name.to_string_lossy())
}
