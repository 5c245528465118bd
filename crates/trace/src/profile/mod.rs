//! `mpiexec --profile`: sums for each call site, which do not grow with the run or with the job.
//!
//! Each rank keeps [`Counters`]. At the end they become a [`Profile`], and the ranks' profiles are merged into one.

mod counters;
mod page;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use counters::Counters;
use serde::{Deserialize, Serialize};
use tutti_sys::unwind::Frame;

/// Calls are counted by their bytes: none, up to 8, up to 64 and so on, and the last class has the rest.
const SIZE_CLASSES: usize = 9;
/// How many of the longest waits a merge keeps.
const WAITS: usize = 16;

/// A procedure, and from where it is called.
type Caller = (String, Vec<Frame>);

/// Times are in nanoseconds, or while a rank counts, in cycles.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    calls: u64,
    time: u64,
    /// The part of the time in which nothing moved.
    waiting: u64,
    bytes: u64,
    sizes: [u64; SIZE_CLASSES],
    is_collective: bool,
}

/// What the ranks have spent at one site.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cost {
    sums: Sums,
    ranks: u32,
    /// The most time of any rank and the least waiting, each with that rank.
    most: (u64, u32),
    least_waiting: (u64, u32),
}

/// For how long a rank has waited at one site for a message from or to another.
#[derive(Serialize, Deserialize)]
struct Wait {
    time: u64,
    rank: u32,
    other: u32,
    caller: Caller,
}

#[derive(Serialize, Deserialize)]
pub struct Profile {
    ranks: u32,
    /// Summed over the ranks: the time since `MPI_Init`, and the part of that in MPI.
    lifetime: u64,
    inside: u64,
    /// The most time that a rank has spent outside MPI, and that rank.
    busiest: (u64, u32),
    costs: BTreeMap<Caller, Cost>,
    waits: Vec<Wait>,
}

impl Cost {
    fn merge(&mut self, other: &Self) {
        let (ours, theirs) = (&mut self.sums, &other.sums);
        let totals =
            [&mut ours.calls, &mut ours.time, &mut ours.waiting, &mut ours.bytes].into_iter().chain(&mut ours.sizes);
        let more = [theirs.calls, theirs.time, theirs.waiting, theirs.bytes].into_iter().chain(theirs.sizes);
        totals.zip(more).for_each(|(total, more)| *total = total.saturating_add(more));
        ours.is_collective |= theirs.is_collective;
        (self.most, self.least_waiting) = (self.most.max(other.most), self.least_waiting.min(other.least_waiting));
        self.ranks += other.ranks;
    }
}

impl Profile {
    /// Takes in the profile of other ranks.
    pub fn merge(&mut self, other: Self) {
        (self.ranks, self.busiest) = (self.ranks + other.ranks, self.busiest.max(other.busiest));
        (self.lifetime, self.inside) =
            (self.lifetime.saturating_add(other.lifetime), self.inside.saturating_add(other.inside));
        for (caller, cost) in other.costs {
            self.costs.entry(caller).and_modify(|known| known.merge(&cost)).or_insert(cost);
        }
        self.waits.extend(other.waits);
        self.waits.sort_by_key(|wait| Reverse(wait.time));
        self.waits.truncate(WAITS);
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("the names of frames are UTF-8")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
