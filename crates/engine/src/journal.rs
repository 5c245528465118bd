//! The journal in which events wait until it is safe to call a tool.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::Instant;

use strum::EnumCount;

use crate::Clock;

/// Events past this many are dropped, until the journal is read.
const LIMIT: usize = 1 << 16;

/// The time of an event: the nanoseconds on `clock` since any was first asked for.
pub fn ticks(clock: Clock) -> u64 {
    static EPOCH: OnceLock<Instant> = OnceLock::new();
    let epoch = *EPOCH.get_or_init(clock);
    (clock() - epoch).as_nanos() as u64
}

#[derive(Clone, Copy, EnumCount)]
pub enum EventKind {
    Unexpected,
    Offered,
    WindowCreated,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub kind: EventKind,
    pub ticks: u64,
    pub values: [i64; 3],
}

pub struct Journal {
    clock: Clock,
    /// By kind.
    pub is_wanted: [bool; EventKind::COUNT],
    pub has_reader: bool,
    events: VecDeque<Event>,
    dropped: [u64; EventKind::COUNT],
}

impl Journal {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            clock,
            is_wanted: Default::default(),
            has_reader: false,
            events: VecDeque::new(),
            dropped: Default::default(),
        }
    }

    #[inline(always)]
    pub fn note(&mut self, kind: EventKind, values: [i64; 3]) {
        if self.is_wanted[kind as usize] {
            self.keep(kind, values);
        }
    }

    #[cold]
    fn keep(&mut self, kind: EventKind, values: [i64; 3]) {
        if self.events.len() < LIMIT {
            self.events.push_back(Event { kind, ticks: ticks(self.clock), values });
        } else {
            self.dropped[kind as usize] += 1;
        }
    }

    /// The oldest event that has not been read, and how many of its kind were dropped since the last one.
    pub fn take(&mut self) -> Option<(Event, u64)> {
        let event = self.events.pop_front()?;
        Some((event, std::mem::take(&mut self.dropped[event.kind as usize])))
    }
}
