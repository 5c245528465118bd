//! What a rank and our own `mpiexec` tell each other about waiting and dying, beside PMI-1. None of it has a reply.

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
    /// The call, and all that is known of it.
    pub fn describe(&self) -> String {
        let parts = [("", &self.call), (", waiting for ", &self.wants), ("; holds ", &self.holds), ("; ", &self.doubt)];
        parts.iter().filter(|(_, text)| !text.is_empty()).map(|(lead, text)| format!("{lead}{text}")).collect()
    }
}

/// From a rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    Stalled(Stall),
    /// Takes back the latest stall.
    Moving,
    /// Asks to be told of deaths.
    Listening,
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
        let text = |text: &str| escape(&text.as_bytes()[..text.floor_char_boundary(TEXT_BYTES)]);
        match self {
            Self::Stalled(stall) => Message::new("stalled")
                .with("sweep", stall.sweep)
                .with("remedy", stall.remedy)
                .with("doubt", text(&stall.doubt))
                .with("call", text(&stall.call))
                .with("wants", text(&stall.wants))
                .with("holds", text(&stall.holds)),
            Self::Moving => Message::new("moving"),
            Self::Listening => Message::new("listening"),
        }
    }

    pub fn from_message(message: &Message) -> Option<Self> {
        match message.command()? {
            "stalled" => Some(Self::Stalled(Stall {
                sweep: message.parsed("sweep")?,
                remedy: message.parsed("remedy")?,
                doubt: message.unescaped("doubt")?,
                call: message.unescaped("call")?,
                wants: message.unescaped("wants")?,
                holds: message.unescaped("holds")?,
            })),
            "moving" => Some(Self::Moving),
            "listening" => Some(Self::Listening),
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
