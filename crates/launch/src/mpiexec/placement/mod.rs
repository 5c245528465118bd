//! Where ranks run. The flags of Open MPI, Hydra and Intel MPI are all [spellings](words) of one [`Placement`].
//!
//! It has three steps: *map* deals processes to hosts and to the parts of a host, *rank* numbers them, and *bind* gives
//! each its CPUs. The root takes the steps between hosts, and each host takes [its own](cpus) by its own [`Topology`].

pub mod cpus;
pub mod rankfile;
#[cfg(test)]
mod tests;
pub mod topology;
pub mod words;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::hosts::{Order, Policy};
use rankfile::Slot;
use topology::{Cpus, Topology, Unit};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Placement {
    pub map: Option<Map>,
    /// Replaces the slots of every host.
    pub per_host: Option<u32>,
    /// Whether a map by units goes round those of all hosts, and not of one host until that is full.
    pub spans: bool,
    pub ranking: Option<Ranking>,
    /// With no ranking, whether the ranks of one unit follow each other, as in Open MPI 5, or take turns, as in Hydra.
    pub fills: bool,
    pub bind: Option<Bind>,
    pub cpus_per_rank: Option<u32>,
    /// The CPUs to keep to, by their place in the topology. With none, all.
    pub cpu_set: Vec<usize>,
    /// Whether those two count hardware threads, and not cores.
    pub counts_threads: bool,
    /// Whether ranks may share the CPUs of `cpus_per_rank`.
    pub may_overload: bool,
    pub gpus_per_rank: Option<u32>,
}

/// So many neighbouring units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Units {
    pub unit: Unit,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Map {
    /// Fill each host's slots.
    Slot,
    /// Hosts take turns.
    Node,
    /// Each line of the host file is one rank.
    Sequential,
    /// On a host, these take turns.
    Units(Units),
    /// Each unit gets so many.
    PerUnit(u32, Unit),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ranking {
    /// Host by host, in the order of the map.
    Slot,
    /// Host by host, and unit by unit.
    Fill,
    /// Hosts take turns.
    Node,
    /// The units of all hosts take turns.
    Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bind {
    None,
    Units(Units),
    /// One hardware thread each, in the order of the kernel's numbers.
    RoundRobin,
    /// These sets in turn, by the kernel's numbers.
    Listed(Vec<Cpus>),
    /// The same for the first ranks. Any others run free.
    User(Vec<Cpus>),
    /// What a rank file gives each rank of a host.
    Slots(Vec<Slot>),
    /// As many CPUs as the rank has OpenMP threads.
    Threads,
    /// An equal part of the host.
    Share,
}

impl Unit {
    pub fn one(self) -> Units {
        Units { unit: self, count: 1 }
    }
}

impl Placement {
    /// What counts as a CPU.
    fn cpu(&self) -> Unit {
        let binds_threads = matches!(self.bind, Some(Bind::Units(Units { unit: Unit::Thread, .. })));
        if self.counts_threads || binds_threads { Unit::Thread } else { Unit::Core }
    }

    /// Whether the user has said anything about the inside of a host.
    pub fn asks_for_cpus(&self) -> bool {
        self.bind.is_some() || self.cpus_per_rank.is_some() || self.mapped().is_some() || !self.cpu_set.is_empty()
    }

    /// The unit that the map goes by, on a host.
    fn mapped(&self) -> Option<Units> {
        match self.map? {
            Map::Units(units) => Some(units),
            Map::PerUnit(_, unit) => Some(unit.one()),
            Map::Slot | Map::Node | Map::Sequential => None,
        }
    }

    /// How ranks are dealt to hosts, which are taken to be like the one that `topology` describes.
    pub fn policy(&self, topology: &Topology) -> Result<Policy> {
        let count = |units: Units| anyhow::Ok((topology.parts(units.unit)?.len() as u32).div_ceil(units.count));
        let spanned = || self.mapped().map_or(Ok(1), count);
        let per_host = match self.map {
            Some(Map::PerUnit(ranks, unit)) => Some(ranks.saturating_mul(count(unit.one())?)),
            _ => self.per_host,
        };
        let fitting = |cpus: u32| count(self.cpu().one()).map(|all| (all / cpus).max(1));
        Ok(Policy {
            turn: if self.spans { Some(spanned()?) } else { (self.map == Some(Map::Node)).then_some(1) },
            per_host,
            is_sequential: self.map == Some(Map::Sequential),
            most_per_host: self.cpus_per_rank.filter(|&cpus| cpus > 1).map(fitting).transpose()?,
            order: match self.ranking {
                None => Order::AsMapped,
                Some(Ranking::Slot | Ranking::Fill) => Order::InTurns(u32::MAX),
                Some(Ranking::Node) => Order::InTurns(1),
                Some(Ranking::Span) => Order::InTurns(spanned()?),
            },
        })
    }
}
