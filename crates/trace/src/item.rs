//! What a trace is made of. Times are in nanoseconds since its start, on one clock for all hosts.

use serde::{Deserialize, Serialize};

/// A row of the timeline: a thread, or the phases of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Track {
    /// The rank. Those of spawned jobs are numbered on from their parents'.
    pub process: u32,
    /// Unique in the trace.
    pub id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub track: Track,
    pub time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Item<'a> {
    /// Comes before all else of the process.
    Process {
        id: u32,
        name: &'a str,
    },
    /// Comes before all else on the track.
    Track {
        track: Track,
        name: &'a str,
    },
    State(State<'a>),
    /// Something that takes no time.
    Event {
        at: Point,
        name: &'a str,
    },
    Arrow(Arrow<'a>),
}

/// A call, or a phase of collective I/O. Those of a track nest.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct State<'a> {
    pub track: Track,
    pub name: &'a str,
    pub start: u64,
    pub end: u64,
    /// How many states enclose it.
    pub depth: u32,
    pub is_phase: bool,
    /// The log ends inside it.
    pub is_unfinished: bool,
    pub bytes: u64,
    /// The name of its communicator or file, or nothing.
    pub on: &'a str,
    pub collective: Option<Collective>,
    /// From where it was called, or nothing.
    pub at: &'a str,
    /// How many calls it stands for, which is more than one for a run of empty polls, and their time.
    pub count: u64,
    pub busy: u64,
}

/// Equal in all the states that are one collective call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collective {
    /// Stands for the communicator in this trace.
    pub comm: u32,
    pub number: u64,
    pub members: u32,
}

/// A message. Each end lies inside a state, and the head is the later.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Arrow<'a> {
    pub tail: Point,
    pub head: Point,
    pub tag: i32,
    pub bytes: u64,
    /// The name of its communicator, or nothing.
    pub on: &'a str,
}
