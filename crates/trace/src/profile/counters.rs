//! What a rank counts while it runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tutti_sys::sites::{Site, Sites};
use tutti_sys::{cycles, thread};

use super::{Cost, Profile, SIZE_CLASSES, Sums, WAITS, Wait};
use crate::now;

/// How many pairs of a site and a peer have their waits counted. Later ones are left out.
const MOST_PAIRS: usize = 8192;

/// A call that has not returned. Its times are in cycles.
#[derive(Default)]
struct Open {
    thread: usize,
    row: u32,
    start: u64,
    waiting: u64,
    /// When it last said that it waits, and how much of its waiting has been put down to a peer.
    noted: u64,
    blamed: u64,
    bytes: u64,
    /// Whether its bytes were stated, and so are not those of its messages.
    has_stated_bytes: bool,
    is_empty_poll: bool,
}

struct Row {
    call: &'static str,
    site: Option<Site>,
    sums: Sums,
}

pub struct Counters {
    /// The start, in nanoseconds and in cycles.
    start: (u64, u64),
    /// The time of the calls that are not within another.
    inside: u64,
    rows: Vec<Row>,
    /// By site, and by the address of the call's name.
    places: FxHashMap<(Option<Site>, usize), u32>,
    /// The row that each site had last, which but for calls through pointers is its only one.
    latest: Vec<u32>,
    /// By row and peer.
    waits: FxHashMap<(u32, u32), u64>,
    open: Vec<Open>,
}

impl Counters {
    pub fn new() -> Self {
        let (rows, places, latest, waits, open) = Default::default();
        Self { start: (now(), cycles()), inside: 0, rows, places, latest, waits, open }
    }

    #[inline(always)]
    fn current(&mut self) -> Option<&mut Open> {
        self.open.iter_mut().rfind(|open| open.thread == thread::id())
    }

    #[inline]
    pub fn enter(&mut self, call: &'static str, site: Option<Site>) {
        let is_right = |&row: &u32| self.rows.get(row as usize).is_some_and(|row| row.call.as_ptr() == call.as_ptr());
        let row = site.and_then(|site| self.latest.get(site as usize)).copied().filter(is_right);
        let row = row.unwrap_or_else(|| self.find_row(call, site));
        self.open.push(Open { thread: thread::id(), row, start: cycles(), ..Open::default() });
    }

    #[inline(never)]
    fn find_row(&mut self, call: &'static str, site: Option<Site>) -> u32 {
        let row = *self.places.entry((site, call.as_ptr().addr())).or_insert_with(|| {
            self.rows.push(Row { call, site, sums: Sums::default() });
            self.rows.len() as u32 - 1
        });
        if let Some(site) = site.map(|site| site as usize) {
            self.latest.resize(self.latest.len().max(site + 1), u32::MAX);
            self.latest[site] = row;
        }
        row
    }

    #[inline]
    pub fn leave(&mut self) {
        let Some(place) = self.open.iter().rposition(|open| open.thread == thread::id()) else { return };
        let Open { row, start, waiting, bytes, is_empty_poll, .. } = self.open[place];
        if place + 1 == self.open.len() {
            _ = self.open.pop()
        } else {
            _ = self.open.remove(place)
        }
        // The counters of two cores may differ a little.
        let (time, sums) = (cycles().saturating_sub(start), &mut self.rows[row as usize].sums);
        sums.calls += 1;
        sums.time += time;
        sums.waiting += if is_empty_poll && bytes == 0 { time } else { waiting.min(time) };
        sums.bytes += bytes;
        let class = if bytes == 0 { 0 } else { ((bytes - 1) | 1).ilog2() as usize / 3 + 1 };
        sums.sizes[class.min(SIZE_CLASSES - 1)] += 1;
        self.inside += if self.current().is_none() { time } else { 0 };
    }

    pub fn note_empty_poll(&mut self) {
        self.current().into_iter().for_each(|open| open.is_empty_poll = true);
    }

    pub fn note_waiting(&mut self, is_first: bool) {
        let Some(open) = self.current() else { return };
        let last = std::mem::replace(&mut open.noted, cycles());
        open.waiting += if is_first || last == 0 { 0 } else { open.noted.saturating_sub(last) };
    }

    pub fn note_collective(&mut self) {
        if let Some(&mut Open { row, .. }) = self.current() {
            self.rows[row as usize].sums.is_collective = true;
        }
    }

    #[inline]
    pub fn add_bytes(&mut self, bytes: u64) {
        self.current().into_iter().filter(|open| !open.has_stated_bytes).for_each(|open| open.bytes += bytes);
    }

    pub fn state_bytes(&mut self, bytes: u64) {
        let Some(open) = self.current() else { return };
        open.bytes = bytes + if std::mem::replace(&mut open.has_stated_bytes, true) { open.bytes } else { 0 };
    }

    /// Puts the current call's latest waiting down to `peer`, since a message from or to that has ended it.
    #[inline]
    pub fn blame(&mut self, peer: u32) {
        let Some(open) = self.current().filter(|open| open.waiting > open.blamed) else { return };
        let (key, time) = ((open.row, peer), open.waiting - std::mem::replace(&mut open.blamed, open.waiting));
        if self.waits.len() < MOST_PAIRS || self.waits.contains_key(&key) {
            *self.waits.entry(key).or_default() += time;
        }
    }

    pub fn profile(&self, rank: u32, sites: &Sites) -> Profile {
        let lifetime = now() - self.start.0;
        let scale = lifetime as f64 / cycles().saturating_sub(self.start.1).max(1) as f64;
        let nanoseconds = |cycles: u64| (cycles as f64 * scale) as u64;
        let caller = |row: &Row| (row.call.to_owned(), row.site.map_or(Vec::new(), |site| sites.frames(site).to_vec()));
        let mut costs = BTreeMap::<_, Cost>::new();
        for row in self.rows.iter().filter(|row| row.sums.calls > 0) {
            let sums = Sums { time: nanoseconds(row.sums.time), waiting: nanoseconds(row.sums.waiting), ..row.sums };
            let cost = Cost { sums, ranks: 1, most: (sums.time, rank), least_waiting: (sums.waiting, rank) };
            costs.entry(caller(row)).and_modify(|known| known.merge(&Cost { ranks: 0, ..cost })).or_insert(cost);
        }
        let mut waits =
            Vec::from_iter(self.waits.iter().filter(|((row, _), _)| !self.rows[*row as usize].sums.is_collective));
        waits.sort_by_key(|&(_, &time)| Reverse(time));
        let waits = waits.into_iter().take(WAITS).map(|(&(row, other), &time)| Wait {
            time: nanoseconds(time),
            rank,
            other,
            caller: caller(&self.rows[row as usize]),
        });
        let inside = nanoseconds(self.inside).min(lifetime);
        Profile { ranks: 1, lifetime, inside, busiest: (lifetime - inside, rank), costs, waits: waits.collect() }
    }
}
