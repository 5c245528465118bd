//! The types of event, and the journal in which events wait until it is safe to call a tool.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Instant;

use super::Category;
use crate::task::until;
use crate::{Rank, Request, Status};

pub const TICKS_PER_SECOND: u64 = 1_000_000_000;
/// Events past this many are dropped, until the journal is read.
const JOURNAL_LIMIT: usize = 1 << 16;
const ELEMENTS: usize = 3;

/// The time in ticks since it was first asked for.
pub fn now() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}

pub struct EventType {
    pub name: &'static str,
    pub about: &'static str,
    pub category: Category,
    /// The names of an event's values.
    pub elements: [&'static str; ELEMENTS],
}

macro_rules! events {
    ($($(#[doc = $about:literal])+ $name:literal $kind:ident($($element:ident),+) in $category:ident;)+) => {
        /// The position of a type in [`EVENT_TYPES`].
        #[derive(Clone, Copy)]
        pub enum EventKind {
            $($(#[doc = $about])+ $kind),+
        }

        pub const EVENT_TYPES: &[EventType] = &[$(EventType {
            name: $name,
            about: concat!($($about),+).trim_ascii(),
            category: Category::$category,
            elements: [$(stringify!($element)),+],
        }),+];
    };
}

events! {
    /// A message has come before its receive. The source is a rank of its communicator.
    "unexpected_message" Unexpected(source, tag, bytes) in Matching;
    /// A send must wait for its receive. The destination is the number of a process in the job.
    "rendezvous_send" Offered(destination, tag, bytes) in Traffic;
    /// A window has been made, in which this process has this rank and exposes these bytes.
    "window_created" WindowCreated(rank, size, bytes) in Windows;
}

#[derive(Clone, Copy)]
pub struct Event {
    pub kind: EventKind,
    pub ticks: u64,
    pub values: [i64; ELEMENTS],
}

#[derive(Default)]
pub(crate) struct Journal {
    is_wanted: [bool; EVENT_TYPES.len()],
    events: VecDeque<Event>,
    dropped: [u64; EVENT_TYPES.len()],
    has_reader: bool,
}

impl Journal {
    #[inline(always)]
    pub fn note(&mut self, kind: EventKind, values: [i64; ELEMENTS]) {
        if self.is_wanted[kind as usize] {
            self.keep(kind, values);
        }
    }

    #[cold]
    fn keep(&mut self, kind: EventKind, values: [i64; ELEMENTS]) {
        if self.events.len() < JOURNAL_LIMIT {
            self.events.push_back(Event { kind, ticks: now(), values });
        } else {
            self.dropped[kind as usize] += 1;
        }
    }
}

impl Rank {
    fn journal<T>(&self, work: impl FnOnce(&mut Journal) -> T) -> T {
        work(&mut self.process.engine.borrow_mut().tally().journal)
    }

    /// Records the types of event whose positions `is_wanted` picks. While there are any, progress calls `read`.
    pub fn record_events(&self, is_wanted: impl Fn(usize) -> bool, read: fn()) {
        self.journal(|journal| journal.is_wanted = std::array::from_fn(is_wanted));
        if self.journal(|journal| std::mem::replace(&mut journal.has_reader, true)) {
            return;
        }
        // As a task, the reader costs progress nothing while there is no tool.
        let rank = self.clone();
        drop(Request::task(&self.process, async move {
            until(|| {
                read();
                rank.journal(|journal| !journal.is_wanted.contains(&true))
            })
            .await;
            rank.journal(|journal| journal.has_reader = false);
            Status::EMPTY
        }));
    }

    /// The oldest event that has not been read, and how many of its type were dropped since the last one.
    pub fn next_event(&self) -> Option<(Event, u64)> {
        self.journal(|journal| {
            let event = journal.events.pop_front()?;
            Some((event, std::mem::take(&mut journal.dropped[event.kind as usize])))
        })
    }
}
