//! Why a job failed: the one line that the user reads, and the exit status.

use std::ffi::CStr;
use std::fmt::{self, Display};
use std::time::Duration;

use rustix::process::Signal;

/// The status of `timeout(1)` in the same case.
const TIMED_OUT: u8 = 124;

/// Something that makes a job fail.
#[derive(Debug, PartialEq)]
pub enum Cause {
    Killed {
        rank: u32,
        signal: i32,
    },
    Exited {
        rank: u32,
        status: u8,
    },
    Aborted {
        rank: u32,
        code: i32,
    },
    SkippedFinalize {
        rank: u32,
    },
    /// The rank has gone, and others wait for it in a barrier.
    Missed {
        rank: u32,
    },
    BadRequest {
        rank: u32,
        request: String,
    },
    Interrupted(Signal),
    TimedOut(Duration),
    OutputLost(rustix::io::Errno),
}

impl Cause {
    /// The launcher's exit status, by a shell's conventions.
    pub fn status(&self) -> u8 {
        match *self {
            Self::Killed { signal, .. } => 128 + signal as u8,
            Self::Interrupted(signal) => 128 + signal.as_raw() as u8,
            Self::Exited { status, .. } => status,
            Self::Aborted { code, .. } => tutti_boot::abort_status(code),
            Self::TimedOut(_) => TIMED_OUT,
            Self::SkippedFinalize { .. } | Self::Missed { .. } | Self::BadRequest { .. } | Self::OutputLost(_) => 1,
        }
    }
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed { rank, signal } => write!(f, "rank {rank} was killed by {}", describe(*signal)),
            Self::Exited { rank, status } => write!(f, "rank {rank} exited with status {status}"),
            Self::Aborted { rank, code } => write!(f, "rank {rank} aborted the job with code {code}"),
            Self::SkippedFinalize { rank } => write!(f, "rank {rank} exited without calling MPI_Finalize"),
            Self::Missed { rank } => write!(f, "rank {rank} exited while the others wait for it to call MPI_Init"),
            Self::BadRequest { rank, request } => {
                write!(f, "rank {rank} sent a PMI request that is not supported: {request:?}")
            }
            Self::Interrupted(signal) => write!(f, "the job was ended by {}", describe(signal.as_raw())),
            Self::TimedOut(limit) => write!(f, "the job timed out after {} s", limit.as_secs_f64()),
            Self::OutputLost(error) => write!(f, "cannot write the job's output: {error}"),
        }
    }
}

fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` gives a string for any number, valid until its next call, and we have one thread.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", name.to_string_lossy())
}
