//! Merges logs by time, and pairs the ends of their messages.
//!
//! Clocks agree only to within a few microseconds. A log that comes to a receive before its send has been seen therefore
//! stalls, and goes on from the time of that send. Memory grows only with the messages that are in flight.

mod cursor;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::SystemTime;

use cursor::Cursor;
use rustc_hash::FxHashMap;

use crate::format::Record;
use crate::log::Logs;
use crate::{Arrow, Item, Namer, Point};

/// A message's context, source and mark.
type Key = (u64, u32, u32);

/// What the cursors share.
struct Stage<'a> {
    visit: &'a mut dyn FnMut(Item),
    namer: Namer<'a>,
    /// The call sites in words. The first is empty.
    places: Vec<String>,
    tracks: u32,
    /// The number of each communicator that has had a collective, by context.
    comms: FxHashMap<u64, u32>,
    flaws: Vec<String>,
}

struct Walk<'a> {
    cursors: Vec<Cursor<'a>>,
    /// The time of each cursor's next record, unless it has stalled or ended.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    stalled: FxHashMap<Key, Vec<usize>>,
    in_flight: FxHashMap<Key, Point>,
    /// The cursors that have not ended, by job and rank.
    live: FxHashMap<(u64, u32), usize>,
    now: u64,
    stage: Stage<'a>,
}

pub fn walk<'a>(
    logs: &'a Logs,
    ended: Option<SystemTime>,
    namer: Namer<'a>,
    visit: &'a mut dyn FnMut(Item),
) -> Vec<String> {
    let origin = logs.logs.iter().map(|log| log.align(log.header.start)).min().unwrap_or(0);
    let mut stage = Stage {
        visit,
        namer,
        places: vec![String::new()],
        tracks: 0,
        comms: FxHashMap::default(),
        flaws: logs.flaws.clone(),
    };
    let cursors = logs.logs.iter().map(|log| Cursor::new(log, origin, &mut stage)).collect();
    let live = logs.logs.iter().enumerate().map(|(index, log)| ((log.header.job, log.header.rank), index)).collect();
    let (queue, stalled, in_flight) = Default::default();
    let mut walk = Walk { cursors, queue, stalled, in_flight, live, now: 0, stage };
    (0..logs.logs.len()).for_each(|index| walk.advance(index));
    walk.run();

    let ended = ended.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let end = ended.map_or(0, |since| (since.as_nanos() as u64).saturating_sub(origin)).max(walk.now + 1);
    walk.cursors.iter_mut().for_each(|cursor| cursor.abandon(end, &mut walk.stage));
    walk.stage.flaws
}

impl Walk<'_> {
    fn run(&mut self) {
        loop {
            while let Some(Reverse((time, index))) = self.queue.pop() {
                if self.must_stall(index) {
                    self.stalled.entry(self.cursors[index].key()).or_default().push(index);
                } else {
                    self.step(index, time);
                }
            }
            // The sends that these wait for are in no log.
            let Some(key) = self.stalled.keys().next().copied() else { return };
            for index in self.stalled.remove(&key).into_iter().flatten() {
                self.step(index, self.cursors[index].time.max(self.now + 1));
            }
        }
    }

    /// Whether the cursor is at a receive whose send may yet be seen.
    fn must_stall(&self, index: usize) -> bool {
        let cursor = &self.cursors[index];
        let (Record::Receive { from, .. }, header) = (cursor.record, &cursor.log.header) else { return false };
        let may_come = || match from < header.size {
            true => self.live.get(&(header.job, from)).is_some_and(|&sender| sender != index),
            false => self.live.keys().any(|&(job, _)| job != header.job),
        };
        !self.in_flight.contains_key(&cursor.key()) && may_come()
    }

    fn step(&mut self, index: usize, time: u64) {
        let cursor = &mut self.cursors[index];
        let tail = matches!(cursor.record, Record::Receive { .. }).then(|| self.in_flight.remove(&cursor.key()));
        let time = time.max(self.now).max(tail.flatten().map_or(0, |tail| tail.time + 1));
        let at = cursor.apply(time, &mut self.stage);
        self.now = time;
        match (cursor.record, tail.flatten()) {
            (Record::Send { .. }, _) => {
                self.in_flight.insert(cursor.key(), at);
                let woken = self.stalled.remove(&cursor.key()).into_iter().flatten();
                self.queue.extend(woken.map(|index| Reverse((time, index))));
            }
            (Record::Receive { message, .. }, Some(tail)) => {
                let arrow = Arrow { tail, head: at, tag: message.tag, bytes: message.bytes, on: cursor.label() };
                (self.stage.visit)(Item::Arrow(arrow));
            }
            _ => {}
        }
        self.advance(index);
    }

    fn advance(&mut self, index: usize) {
        let cursor = &mut self.cursors[index];
        if cursor.advance(&mut self.stage) {
            return self.queue.push(Reverse((cursor.time, index)));
        }
        self.live.remove(&(cursor.log.header.job, cursor.log.header.rank));
        // Some may have waited for this one.
        let stalled = self.stalled.drain().flat_map(|(_, indices)| indices);
        self.queue.extend(stalled.map(|index| Reverse((self.cursors[index].time, index))));
    }
}
