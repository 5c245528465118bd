//! The sums of a trace, and the tables that show them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use tutti_trace::table::{Table, duration, percent, size};
use tutti_trace::{Item, State};

use super::waits::{Reason, Totals};

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    pub bytes: u64,
    time: u64,
}

impl Sum {
    fn add(&mut self, state: &State) {
        *self = self.plus(&Self { count: state.count, bytes: state.bytes, time: state.busy });
    }

    fn plus(self, other: &Self) -> Self {
        let (bytes, time) = (self.bytes.saturating_add(other.bytes), self.time.saturating_add(other.time));
        Self { count: self.count.saturating_add(other.count), bytes, time }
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
    sites: Ledger,
    phases: Ledger,
    /// By communicator or file.
    objects: Ledger,
    /// By sender and receiver.
    pub traffic: BTreeMap<(u32, u32), Sum>,
    unfinished: Vec<Vec<String>>,
    pub end: u64,
}

impl Ledger {
    fn add(&mut self, name: &str, state: &State) {
        let sums = match self.0.get_mut(name) {
            Some(sums) => sums,
            None => self.0.entry(name.into()).or_default(),
        };
        sums.entry(state.track.process).or_default().add(state);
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
            let times = [total.time, least, total.time / ranks.max(1) as u64, most].map(duration);
            [&[total.count.to_string(), size(total.bytes)], &times[..], &[rank.to_string(), name.clone()]].concat()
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

impl Profile {
    pub fn take(&mut self, item: &Item) {
        match item {
            Item::Process { id, name } => self.ranks.entry(*id).or_default().name = (*name).into(),
            Item::State(state) if state.is_phase => self.phases.add(state.name, state),
            Item::State(state) => self.take_call(state),
            Item::Arrow(arrow) => {
                let pair = (arrow.tail.track.process, arrow.head.track.process);
                let sum = self.traffic.entry(pair).or_default();
                *sum = sum.plus(&Sum { count: 1, bytes: arrow.bytes, time: 0 });
            }
            _ => {}
        }
    }

    fn take_call(&mut self, call: &State) {
        self.calls.add(call.name, call);
        if !call.on.is_empty() {
            self.objects.add(call.on, call);
        }
        if !call.at.is_empty() {
            self.sites.add(&format!("{} at {}", call.name, call.at), call);
        }
        let rank = self.ranks.entry(call.track.process).or_default();
        let (start, end) = rank.life.unwrap_or((call.start, call.end));
        (rank.life, self.end) = (Some((start.min(call.start), end.max(call.end))), self.end.max(call.end));
        if call.depth == 0 {
            rank.calls.add(call);
        }
        if call.is_unfinished {
            self.unfinished.push(vec![
                call.track.process.to_string(),
                duration(call.start),
                [call.name, call.at].join(if call.at.is_empty() { "" } else { " at " }),
            ]);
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
            "Ranks: {ranks}. Time: {}, {} of it in MPI. Messages: {}, with {}.\n\
             Imbalance: {:.2} (rank {busiest} spends {} outside MPI, and the mean is {}).",
            duration(self.end),
            percent(total(Rank::lifetime) - total(Rank::outside), total(Rank::lifetime)),
            traffic.count,
            size(traffic.bytes),
            most.max(1) as f64 / mean.max(1) as f64,
            duration(most),
            duration(mean),
        )
    }

    /// Those that have rows.
    pub fn tables(&self, waits: &Totals) -> Vec<Table> {
        const SUMS: &[&str] = &["count", "bytes", "total", "least", "mean", "most", "on rank", "name"];
        let rows = |ledger: &Ledger| ledger.rows(self.ranks.len());
        let mut ranks = Vec::from_iter(&self.ranks);
        ranks.sort_by_key(|(_, rank)| Reverse(rank.outside()));
        let ranks = ranks.into_iter().map(|(id, rank)| {
            let (outside, inside) = (duration(rank.outside()), duration(rank.calls.time));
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
            vec![rank.to_string(), duration(time), other.to_string(), deed.into()]
        });
        let tables = [
            Table::top("Calls that never returned", &["rank", "since", "name"], self.unfinished.iter().cloned()),
            Table { title: "Calls".into(), columns: SUMS, rows: rows(&self.calls) },
            Table::top("Call sites", SUMS, rows(&self.sites).into_iter()),
            Table { title: "Phases of collective I/O".into(), columns: SUMS, rows: rows(&self.phases) },
            Table::top("Communicators and files", SUMS, rows(&self.objects).into_iter()),
            Table::top("Ranks, the busiest first", &["rank", "outside", "in MPI", "share", "name"], ranks),
            Table::top("Who waited for whom", &["rank", "waited", "for rank", "to"], waits),
        ];
        tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }
}
