//! What `mpiexec` tells the hosts, and what they tell it. Its own host is no different, except for the encoding.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::hosts::Host;
use crate::hosts::remote::Remote;
use crate::inquiry::Stacks;
use crate::placement::{Bind, Placement};
use crate::ranks::Started;
use crate::ranks::program::Recipe;

/// A process: its `MPI_COMM_WORLD`, of which each spawn makes another, and its rank there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id {
    pub world: u32,
    pub rank: u32,
}

/// One output stream of one rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub id: Id,
    pub is_errors: bool,
}

/// What becomes of the ranks' writes to one of their two streams.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Flow {
    #[default]
    Open,
    /// The reader is behind, so the pipes are left to fill.
    Held,
    /// The reader has gone, so the ranks meet the fate of any program whose reader has.
    Closed,
}

/// All that it takes to start a world.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub world: u32,
    pub size: u32,
    /// Which node each rank is on.
    pub mapping: String,
    pub recipes: Vec<Recipe>,
    pub placement: Placement,
    pub reports_bindings: bool,
    /// The rank that gets standard input.
    pub reader: Option<u32>,
    /// Whether it is to be started under gdb.
    pub debugs_reader: bool,
    pub has_pretend_hosts: bool,
}

/// One host's part of a launch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    pub host: Host,
    pub name: String,
    /// Each rank, with the number of its recipe.
    pub ranks: Vec<(u32, u32)>,
    /// How they are bound, if not as the launch says.
    pub bind: Option<Bind>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    /// The first that an agent hears: who it is, how to start others, and the folder that `mpiexec` works in.
    Become {
        host: Host,
        remote: Remote,
        origin: Option<OsString>,
    },
    Start(Box<Launch>, Vec<Share>),
    /// Kill a world that could not be started whole.
    Cancel {
        world: u32,
    },
    /// Kill the ranks of one world, whose ends and output are reported as ever.
    Kill {
        world: u32,
    },
    Reply {
        host: Host,
        id: Id,
        line: Vec<u8>,
    },
    ReplyToAll {
        world: u32,
        line: Vec<u8>,
    },
    /// Keys and values with which to answer the ranks' gets.
    Store {
        world: u32,
        entries: Vec<(String, String)>,
    },
    /// More standard input. No bytes at all mean the end.
    Input {
        host: Host,
        bytes: Vec<u8>,
    },
    Signal(i32),
    /// Pass Ctrl-C on to the debugger that one rank runs under.
    Interrupt {
        host: Host,
        id: Id,
    },
    /// Report where each rank is.
    Unwind,
    /// For output, and for errors.
    Flow([Flow; 2]),
    /// Take what the pipes hold and close them, although some stray process may still write.
    Drain,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started {
        world: u32,
        host: Host,
        programs: Started,
    },
    Stacks(Stacks),
    NotStarted {
        world: u32,
        host: Host,
        reason: String,
        status: u8,
    },
    Request {
        id: Id,
        line: Vec<u8>,
    },
    /// No bytes at all mean the end.
    Output {
        source: Source,
        bytes: Vec<u8>,
    },
    InputTaken,
    /// A line for the user.
    Notice(String),
    Ended {
        id: Id,
        signal: Option<i32>,
        status: u8,
    },
    /// An agent was told to end, as by a scheduler.
    Signalled(i32),
    Lost {
        hosts: Vec<Host>,
        reason: String,
    },
}

impl Id {
    pub const FIRST: Self = Self { world: 0, rank: 0 };

    pub fn all_of(world: u32) -> RangeInclusive<Self> {
        Self { world, rank: 0 }..=Self { world, rank: u32::MAX }
    }
}

impl Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.world {
            0 => write!(formatter, "rank {}", self.rank),
            world => write!(formatter, "rank {} of spawned job {world}", self.rank),
        }
    }
}

impl Order {
    /// The one host that this is for, if it is not for all.
    pub fn addressee(&self) -> Option<Host> {
        if let Self::Reply { host, .. } | Self::Input { host, .. } | Self::Interrupt { host, .. } = self {
            Some(*host)
        } else {
            None
        }
    }
}
