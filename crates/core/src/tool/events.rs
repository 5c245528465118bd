//! The types of event, and how a tool reads them.

use super::Category;
use crate::engine::{Event, EventKind, Journal};
use crate::task::until;
use crate::{Rank, Request, Status};

pub const TICKS_PER_SECOND: u64 = 1_000_000_000;

/// The time in ticks, as events give it.
pub fn now() -> u64 {
    crate::engine::ticks(std::time::Instant::now)
}

pub struct EventType {
    pub name: &'static str,
    pub about: &'static str,
    pub category: Category,
    /// The names of an event's values.
    pub elements: [&'static str; 3],
}

macro_rules! events {
    ($($(#[doc = $about:literal])+ $name:literal $kind:ident($($element:ident),+) in $category:ident;)+) => {
        const _: () = {
            let (kinds, mut position) = ([$(EventKind::$kind),+], 0);
            while position < kinds.len() {
                assert!(kinds[position] as usize == position);
                position += 1;
            }
        };

        /// In the order of [`EventKind`].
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

impl Rank {
    fn journal<T>(&self, work: impl FnOnce(&mut Journal) -> T) -> T {
        work(&mut self.rank_state.engine.borrow_mut().tally().journal)
    }

    /// Records the types of event whose positions `is_wanted` picks. While there are any, progress calls `read`.
    pub fn record_events(&self, is_wanted: impl Fn(usize) -> bool, read: fn()) {
        self.journal(|journal| journal.is_wanted = std::array::from_fn(is_wanted));
        if self.journal(|journal| std::mem::replace(&mut journal.has_reader, true)) {
            return;
        }
        // As a task, the reader costs progress nothing while there is no tool.
        let rank = self.clone();
        drop(Request::task(&self.rank_state, async move {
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
        self.journal(Journal::take)
    }
}
