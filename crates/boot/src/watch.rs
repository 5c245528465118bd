//! What a rank and our own `mpiexec` tell each other about waiting and dying, beside PMI-1. None of it has a reply.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tutti_sys::unwind::Frame;

use crate::picture::{Party, RUNS};
use crate::wire::{Message, escape};

/// How much of a text is sent. Escaped, the two long ones of a [`Stall`] still fit a line.
const TEXT_BYTES: usize = 560;

/// What to do about a deadlock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Remedy {
    #[default]
    Abort,
    Warn,
    Off,
}

/// The state of a rank in which nothing has moved for a while.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stall {
    /// The latest sweep since which it has looked for work and found none.
    pub sweep: u64,
    pub remedy: Remedy,
    /// Why it may get going again without another rank's help. Empty if it cannot.
    pub doubt: String,
    pub call: String,
    /// What it waits for.
    pub wants: String,
    /// The messages that it has not received.
    pub holds: String,
}

impl Stall {
    /// All that is known of the call, to follow its name.
    pub fn detail(&self) -> String {
        let parts = [(", waiting for ", &self.wants), ("; holds ", &self.holds), ("; ", &self.doubt)];
        parts.iter().filter(|(_, text)| !text.is_empty()).map(|(lead, text)| format!("{lead}{text}")).collect()
    }

    pub fn party(&self, world: u32, rank: u32) -> Party {
        Party::new(world, rank..rank + 1, format!("in {}", self.call), self.detail())
    }
}

/// What else a stalled rank knows, of which only the launcher can make sense.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clues {
    /// For some orders of collectives, how many calls it has begun. A communicator has two, each with a number of its own.
    pub begun: Vec<(u64, u64)>,
    pub awaited: Option<Awaited>,
    /// Where the communicator on which it waits was made.
    pub origin: Vec<Frame>,
    /// Where it is in a Python program.
    pub script: Option<String>,
}

/// A collective that a rank has begun and not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Awaited {
    pub order: u64,
    pub number: u64,
    /// Runs of the ranks that are to make it: the first, the stride and how many.
    pub members: Vec<(u32, i32, u32)>,
}

/// The commands whose lines may be longer than those of PMI-1.
pub const LONG_COMMANDS: [&str; 2] = ["stall_clues", "profile"];

/// From a rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    Stalled(Stall),
    /// Leads up to a stall.
    Clues(Clues),
    /// The next bytes of the profile of its whole world.
    Profile(Vec<u8>),
    /// Takes back the latest stall.
    Moving,
    /// Asks to be told of deaths.
    Listening,
    /// Says that the process runs these fine-grain ranks.
    Carrying(Range<u32>),
    /// Some of those ranks. Such signals lead up to the stall of their process.
    Party(Party),
    /// Says whether the process has nothing of MPI's open, and so may exit.
    Idle(bool),
    /// Says whether the process, of the job with the key `job`, now has a communicator with the job `other`.
    Connection {
        job: u64,
        other: u64,
        is_open: bool,
    },
}

/// To a rank that has sent a [`Signal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// All ranks seem stalled: look for work once more, and say so again.
    Sweep(u64),
    Dead(u32),
}

impl Signal {
    pub fn to_message(&self) -> Message {
        let cut = |text: &str, bytes| escape(&text.as_bytes()[..text.floor_char_boundary(bytes)]);
        let text = |text| cut(text, TEXT_BYTES);
        let run = |ranks: &Range<u32>| format!("{}-{}", ranks.start, ranks.end);
        match self {
            Self::Stalled(stall) => Message::new("stalled")
                .with("sweep", stall.sweep)
                .with("remedy", stall.remedy)
                .with("doubt", text(&stall.doubt))
                .with("call", text(&stall.call))
                .with("wants", text(&stall.wants))
                .with("holds", text(&stall.holds)),
            Self::Clues(clues) => {
                Message::new("stall_clues").with("hex", hex::encode(postcard::to_stdvec(clues).unwrap_or_default()))
            }
            Self::Profile(bytes) => Message::new("profile").with("hex", hex::encode(bytes)),
            Self::Moving => Message::new("moving"),
            Self::Listening => Message::new("listening"),
            Self::Idle(is_idle) => Message::new("idle").with("is", is_idle),
            Self::Connection { job, other, is_open } => {
                Message::new("connection").with("job", job).with("other", other).with("open", is_open)
            }
            Self::Carrying(ranks) => Message::new("carrying").with("ranks", run(ranks)),
            Self::Party(party) => Message::new("party")
                .with("ranks", Vec::from_iter(party.runs.iter().take(RUNS).map(run)).join(","))
                .with("count", party.count)
                .with("outline", text(&party.outline))
                .with("detail", cut(&party.detail, 2 * TEXT_BYTES)),
        }
    }

    pub fn from_message(message: &Message) -> Option<Self> {
        let run = |text: &str| {
            let (start, end) = text.split_once('-')?;
            Some(start.parse::<u32>().ok()?..end.parse().ok()?).filter(|run| !run.is_empty())
        };
        match message.command()? {
            "stalled" => Some(Self::Stalled(Stall {
                sweep: message.parsed("sweep")?,
                remedy: message.parsed("remedy")?,
                doubt: message.unescaped("doubt")?,
                call: message.unescaped("call")?,
                wants: message.unescaped("wants")?,
                holds: message.unescaped("holds")?,
            })),
            "stall_clues" => postcard::from_bytes(&hex::decode(message.field("hex")?).ok()?).ok().map(Self::Clues),
            "profile" => hex::decode(message.field("hex")?).ok().map(Self::Profile),
            "moving" => Some(Self::Moving),
            "listening" => Some(Self::Listening),
            "idle" => message.parsed("is").map(Self::Idle),
            "connection" => Some(Self::Connection {
                job: message.parsed("job")?,
                other: message.parsed("other")?,
                is_open: message.parsed("open")?,
            }),
            "carrying" => run(message.field("ranks")?).map(Self::Carrying),
            "party" => Some(Self::Party(Party {
                world: 0,
                runs: message.field("ranks")?.split(',').map(run).collect::<Option<_>>()?,
                count: message.parsed::<u32>("count")? as usize,
                outline: message.unescaped("outline")?,
                detail: message.unescaped("detail")?,
                whereabouts: Vec::new(),
            })),
            _ => None,
        }
    }
}

impl Notice {
    pub fn to_message(self) -> Message {
        match self {
            Self::Sweep(number) => Message::new("notice").with("sweep", number),
            Self::Dead(rank) => Message::new("notice").with("dead", rank),
        }
    }

    pub fn from_message(message: &Message) -> Option<Self> {
        let notice = message.parsed("sweep").map(Self::Sweep).or_else(|| message.parsed("dead").map(Self::Dead));
        notice.filter(|_| message.command() == Some("notice"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::LINE_MAX;

    #[test]
    fn any_stall_fits_a_line_and_comes_back() {
        let long = "é\n= ".repeat(1000);
        let stall = Stall { sweep: 3, call: "MPI_Recv".into(), wants: long.clone(), holds: long, ..Stall::default() };
        let line = Signal::Stalled(stall.clone()).to_message().to_line();
        assert!(line.len() < LINE_MAX);
        let Some(Signal::Stalled(read)) = Signal::from_message(&Message::from_line(&line)) else { panic!("no stall") };
        assert!(read.wants.len() > 500 && stall.wants.starts_with(&read.wants));
        assert_eq!((read.sweep, &*read.call, &*read.doubt), (3, "MPI_Recv", ""));
    }
}
