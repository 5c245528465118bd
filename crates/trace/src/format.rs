//! The bytes of a log, as `docs/tracing.md` describes them. Users keep logs, so a change here needs a new
//! [`VERSION`], and the old one must still be read.

use serde::{Deserialize, Serialize};

pub const EXTENSION: &str = "tuttilog";
pub const MAGIC: [u8; 8] = *b"TuttiLog";
/// Version 1 lacks the last three kinds of record.
pub const VERSION: u32 = 2;

/// Where the two [`Tick`]s are. They have a fixed size, since they are filled in later.
pub const TICKS_AT: usize = MAGIC.len() + size_of_val(&VERSION);
pub const TICK_BYTES: usize = 16;

/// One moment on two clocks, in nanoseconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tick {
    /// On the monotonic clock of the log's host.
    #[serde(with = "postcard::fixint::le")]
    pub local: u64,
    /// Since 1970, as rank 0 counts.
    #[serde(with = "postcard::fixint::le")]
    pub common: u64,
}

/// Whose log it is.
#[derive(Serialize, Deserialize)]
pub struct Header {
    /// Tells a job from those that it spawns.
    pub job: u64,
    pub rank: u32,
    pub size: u32,
    /// The ranks of a node share a clock.
    pub node: u32,
    /// The local time from which the records count.
    pub start: u64,
    pub host: String,
    pub program: String,
}

/// A message, as both of its ends describe it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Message {
    /// The sender's rank in the communicator.
    pub source: u32,
    pub tag: i32,
    pub bytes: u64,
}

/// In a log, each is followed by the nanoseconds since the one before.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Record<'a> {
    /// The zeros that have not been written over.
    Blank,
    /// Gives the next number to the name of a call or a phase.
    Name(&'a str),
    /// What follows is of this thread.
    Thread(u32),
    /// What follows is on this communicator.
    Context(u64),
    /// The communicator's name from now on.
    Label(&'a str),
    Enter(u32),
    Leave,
    /// Phases nest by communicator, since one may outlast the call that starts it.
    EnterPhase(u32),
    LeavePhase,
    /// The mark travels with the message, and pairs its ends.
    Send {
        mark: u32,
        message: Message,
    },
    /// `from` is the sender's rank in the job, or at least the job's size if it is of another.
    Receive {
        mark: u32,
        message: Message,
        from: u32,
    },
    /// The call moves this much data, other than as the user's messages.
    Bytes(u64),
    /// The call is the communicator's collective of this number.
    Collective {
        number: u64,
        members: u32,
    },
    Switch(bool),
    /// The rank has left its job, which ends the thread's calls.
    Finish,
    /// The next frame of a call site, innermost first.
    Frame {
        site: u32,
        file: &'a str,
        size: u64,
        address: u64,
    },
    EnterAt {
        name: u32,
        site: u32,
    },
    /// The current call stands for so many, which took `busy` nanoseconds.
    Calls {
        count: u64,
        busy: u64,
    },
}
