//! The performance variables. Each is declared once, here.

use std::cell::Cell;

use super::{Category, now};
use crate::engine::Engine;
use crate::{Comm, Rank};

/// How a variable's value behaves.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    /// How much of something is in use now.
    Level,
    /// The highest that a level has been since the previous reading.
    HighWatermark,
    /// How often something has happened.
    Counter,
    /// The sum of the sizes of those things.
    Aggregate,
    /// The ticks that they have taken.
    Timer,
}

pub struct Variable {
    pub name: &'static str,
    pub about: &'static str,
    pub measure: Measure,
    pub category: Category,
    pub read: fn(&Rank) -> u64,
}

/// A total that the code which it describes adds to.
#[derive(Default)]
pub struct Meter(Cell<u64>);

impl Meter {
    pub fn add(&self, amount: u64) {
        self.0.update(|total| total + amount);
    }

    pub fn total(&self) -> u64 {
        self.0.get()
    }

    /// Adds the time that `work` takes.
    pub async fn time<T>(&self, work: impl Future<Output = T>) -> T {
        let start = now();
        let output = work.await;
        self.add(now() - start);
        output
    }
}

impl Comm {
    /// Those of this rank's process.
    pub fn meters(&self) -> &Meters {
        &self.rank_state().meters
    }
}

fn engine_says(rank: &Rank, ask: fn(&mut Engine) -> usize) -> u64 {
    ask(&mut rank.rank_state.engine.borrow_mut()) as u64
}

/// A variable of the first list is worked out when it is read. One of the second is a field of `Process::meters`.
macro_rules! variables {
    (
        engine { $($(#[doc = $about:literal])+ $name:ident: $measure:ident in $category:ident = $ask:expr;)+ }
        meters { $($(#[doc = $note:literal])+ $field:ident: $kind:ident in $subject:ident;)+ }
    ) => {
        #[derive(Default)]
        pub struct Meters {
            $($(#[doc = $note])+ pub $field: Meter),+
        }

        pub const VARIABLES: &[Variable] = &[
            $(variables!($name, $measure, $category, $($about)+, |rank| engine_says(rank, $ask)),)+
            $(variables!($field, $kind, $subject, $($note)+, |rank| rank.rank_state.meters.$field.total()),)+
        ];
    };
    ($name:ident, $measure:ident, $category:ident, $($about:literal)+, $read:expr) => {
        Variable {
            name: stringify!($name),
            about: concat!($($about),+).trim_ascii(),
            measure: Measure::$measure,
            category: Category::$category,
            read: $read,
        }
    };
}

variables! {
    engine {
        /// Receives that no message has matched.
        posted_receives: Level in Matching = |engine| engine.census().posted;
        /// The most such receives in one queue, which a communicator has for each kind of traffic.
        posted_receives_peak: HighWatermark in Matching = Engine::take_posted_peak;
        /// Messages that no receive has matched.
        unexpected_messages: Level in Matching = |engine| engine.census().unexpected;
        /// The most such messages in one queue.
        unexpected_messages_peak: HighWatermark in Matching = Engine::take_unexpected_peak;
        /// The bytes that this process holds of those messages.
        unexpected_bytes: Level in Matching = |engine| engine.census().unexpected_bytes;
        /// Messages sent through shared memory.
        shared_memory_messages: Counter in Traffic = |engine| engine.sent(false).messages;
        /// The bytes of messages sent through shared memory.
        shared_memory_bytes: Aggregate in Traffic = |engine| engine.sent(false).bytes;
        /// Messages sent over a network.
        network_messages: Counter in Traffic = |engine| engine.sent(true).messages;
        /// The bytes of messages sent over a network.
        network_bytes: Aggregate in Traffic = |engine| engine.sent(true).bytes;
        /// Messages sent, by either path, whose bytes had to wait for a receive.
        rendezvous_messages: Counter in Traffic = |engine| engine.tally().offered.messages;
        /// The bytes of those messages.
        rendezvous_bytes: Aggregate in Traffic = |engine| engine.tally().offered.bytes;
    }
    meters {
        /// Windows that this process has helped to make.
        windows_created: Counter in Windows;
        /// Seconds spent in making windows.
        window_creation_time: Timer in Windows;
        /// Seconds of collective file access spent in planning, exchanging data and waiting for other ranks.
        file_exchange_time: Timer in Files;
        /// Seconds of collective file access spent in reading.
        file_read_time: Timer in Files;
        /// Seconds of collective file access spent in writing.
        file_write_time: Timer in Files;
    }
}
