//! The sums of a trace, and the tables that show them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use tutti_trace::{Item, State};

use super::waits::{Reason, Totals};

/// The most rows of a table of ranks or pairs.
const ROWS: usize = 16;

#[derive(Serialize)]
pub struct Table {
    pub title: String,
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    pub bytes: u64,
    time: u64,
}

impl Sum {
    fn add(&mut self, bytes: u64, time: u64) {
        *self = self.plus(&Self { count: 1, bytes, time });
    }

    fn plus(self, other: &Self) -> Self {
        let (bytes, time) = (self.bytes.saturating_add(other.bytes), self.time.saturating_add(other.time));
        Self { count: self.count + other.count, bytes, time }
    }
}

#[derive(Default)]
struct Rank {
    name: String,
    /// Of the outermost calls.
    calls: Sum,
    /// From the start of its first call to the end of its last.
    life: Option<(u64, u64)>,
}

/// For each name, the sum of each rank.
#[derive(Default)]
struct Ledger(HashMap<String, BTreeMap<u32, Sum>>);

#[derive(Default)]
pub struct Profile {
    ranks: BTreeMap<u32, Rank>,
    calls: Ledger,
    phases: Ledger,
    /// By communicator or file.
    objects: Ledger,
    /// By sender and receiver.
    pub traffic: BTreeMap<(u32, u32), Sum>,
    unfinished: Vec<Vec<String>>,
    pub end: u64,
}

fn seconds(nanoseconds: u64) -> String {
    format!("{:.6}", nanoseconds as f64 / 1e9)
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

impl Ledger {
    fn add(&mut self, name: &str, state: &State) {
        let sums = match self.0.get_mut(name) {
            Some(sums) => sums,
            None => self.0.entry(name.into()).or_default(),
        };
        sums.entry(state.track.process).or_default().add(state.bytes, state.end - state.start);
    }

    /// The longest first. A rank that has no sum counts as zero.
    fn rows(&self, ranks: usize) -> Vec<Vec<String>> {
        let mut totals = Vec::from_iter(
            self.0.iter().map(|(name, sums)| (sums.values().fold(Sum::default(), Sum::plus), name, sums)),
        );
        totals.sort_by_key(|&(total, name, _)| (Reverse(total.time), name));
        let row = |(total, name, sums): (Sum, &String, &BTreeMap<u32, Sum>)| {
            let (most, rank) = sums.iter().map(|(&rank, sum)| (sum.time, rank)).max().unwrap_or_default();
            let least = sums.values().map(|sum| sum.time).min().filter(|_| sums.len() == ranks).unwrap_or(0);
            let times = [total.time, least, total.time / ranks.max(1) as u64, most].map(seconds);
            [&[total.count.to_string(), total.bytes.to_string()], &times[..], &[rank.to_string(), name.clone()]]
                .concat()
        };
        totals.into_iter().map(row).collect()
    }
}

impl Rank {
    fn lifetime(&self) -> u64 {
        self.life.map_or(0, |(start, end)| end - start)
    }

    fn outside(&self) -> u64 {
        self.lifetime().saturating_sub(self.calls.time)
    }
}

impl Table {
    /// Keeps the first rows, and says so.
    fn top(title: &str, columns: &'static [&'static str], rows: impl ExactSizeIterator<Item = Vec<String>>) -> Self {
        let title =
            if rows.len() > ROWS { format!("{title} (the first {ROWS} of {})", rows.len()) } else { title.into() };
        Self { title, columns, rows: rows.take(ROWS).collect() }
    }
}

impl Profile {
    pub fn take(&mut self, item: &Item) {
        match item {
            Item::Process { id, name } => self.ranks.entry(*id).or_default().name = (*name).into(),
            Item::State(state) if state.is_phase => self.phases.add(state.name, state),
            Item::State(state) => self.take_call(state),
            Item::Arrow(arrow) => {
                let pair = (arrow.tail.track.process, arrow.head.track.process);
                self.traffic.entry(pair).or_default().add(arrow.bytes, 0);
            }
            _ => {}
        }
    }

    fn take_call(&mut self, call: &State) {
        self.calls.add(call.name, call);
        if !call.on.is_empty() {
            self.objects.add(call.on, call);
        }
        let (rank, time) = (self.ranks.entry(call.track.process).or_default(), call.end - call.start);
        let (start, end) = rank.life.unwrap_or((call.start, call.end));
        (rank.life, self.end) = (Some((start.min(call.start), end.max(call.end))), self.end.max(call.end));
        if call.depth == 0 {
            rank.calls.add(call.bytes, time);
        }
        if call.is_unfinished {
            self.unfinished.push(vec![call.track.process.to_string(), seconds(call.start), call.name.into()]);
        }
    }

    /// The numbers of the ranks, in order.
    pub fn ranks(&self) -> Vec<u32> {
        self.ranks.keys().copied().collect()
    }

    pub fn summary(&self) -> String {
        let total = |part: fn(&Rank) -> u64| self.ranks.values().map(part).fold(0, u64::saturating_add);
        let (ranks, traffic) = (self.ranks.len(), self.traffic.values().fold(Sum::default(), Sum::plus));
        let (most, busiest) = self.ranks.iter().map(|(id, rank)| (rank.outside(), *id)).max().unwrap_or_default();
        let mean = total(Rank::outside) / ranks.max(1) as u64;
        format!(
            "Ranks: {ranks}. Time: {} s, {} of it in MPI. Messages: {}, with {} bytes.\n\
             Imbalance: {:.2} (rank {busiest} spends {} s outside MPI, and the mean is {} s).",
            seconds(self.end),
            percent(total(Rank::lifetime) - total(Rank::outside), total(Rank::lifetime)),
            traffic.count,
            traffic.bytes,
            most.max(1) as f64 / mean.max(1) as f64,
            seconds(most),
            seconds(mean),
        )
    }

    /// Those that have rows.
    pub fn tables(&self, waits: &Totals) -> Vec<Table> {
        const SUMS: &[&str] = &["count", "bytes", "total s", "least s", "mean s", "most s", "on rank", "name"];
        let rows = |ledger: &Ledger| ledger.rows(self.ranks.len());
        let mut ranks = Vec::from_iter(&self.ranks);
        ranks.sort_by_key(|(_, rank)| Reverse(rank.outside()));
        let ranks = ranks.into_iter().map(|(id, rank)| {
            let (outside, inside) = (seconds(rank.outside()), seconds(rank.calls.time));
            vec![
                id.to_string(),
                outside,
                inside,
                percent(rank.lifetime() - rank.outside(), rank.lifetime()),
                rank.name.clone(),
            ]
        });
        let mut waits = Vec::from_iter(waits);
        waits.sort_by_key(|&(_, &time)| Reverse(time));
        let waits = waits.into_iter().map(|(&(rank, other, reason), &time)| {
            let deed = match reason {
                Reason::Send => "send",
                Reason::Receive => "receive",
                Reason::Collective => "join a collective",
            };
            vec![rank.to_string(), seconds(time), other.to_string(), deed.into()]
        });
        let tables = [
            Table::top("Calls that never returned", &["rank", "since s", "name"], self.unfinished.iter().cloned()),
            Table { title: "Calls".into(), columns: SUMS, rows: rows(&self.calls) },
            Table { title: "Phases of collective I/O".into(), columns: SUMS, rows: rows(&self.phases) },
            Table::top("Named communicators and files", SUMS, rows(&self.objects).into_iter()),
            Table::top("Ranks, the busiest first", &["rank", "outside s", "in MPI s", "in MPI", "name"], ranks),
            Table::top("Who waited for whom", &["rank", "waited s", "for rank", "to"], waits),
        ];
        tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }
}
