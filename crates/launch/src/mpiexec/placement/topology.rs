//! The CPUs that a launcher may deal out, in the order in which they lie on the [`Machine`].

use std::cell::OnceCell;
use std::fmt::Write;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tutti_sys::machine::{MAX_CPUS, Machine, Resource};

/// Hardware threads, by the kernel's numbers.
pub type Cpus = Vec<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    Thread,
    Core,
    /// At this level.
    Cache(u8),
    LastCache,
    Numa,
    Socket,
    Host,
}

pub struct Topology {
    machine: Machine,
    /// Socket by socket, and so on down to the threads of a core. The kernel's numbers often go across sockets.
    order: OnceCell<Cpus>,
}

impl Topology {
    pub fn new(machine: Machine) -> Self {
        Self { machine, order: OnceCell::new() }
    }

    pub fn all(&self) -> &Cpus {
        self.order.get_or_init(|| {
            let mut cpus = self.machine.allowed();
            for resource in [Resource::Core, Resource::LastCache, Resource::NumaNode, Resource::Socket] {
                let mut part_of = [0; MAX_CPUS];
                for (index, part) in self.machine.parts(resource).into_iter().flatten().enumerate() {
                    part.into_iter().for_each(|cpu| part_of[cpu] = index);
                }
                cpus.sort_by_key(|&cpu| part_of[cpu]);
            }
            cpus
        })
    }

    /// The same machine with only these `cpus`, which are in order.
    pub fn within(&self, cpus: Cpus) -> Self {
        Self { machine: self.machine.clone(), order: cpus.into() }
    }

    /// The CPUs of each `unit`, in order.
    pub fn parts(&self, unit: Unit) -> Result<Vec<Cpus>> {
        let resource = match unit {
            Unit::Thread => Resource::HardwareThread,
            Unit::Core => Resource::Core,
            Unit::Cache(level) => Resource::Cache(level),
            Unit::LastCache => Resource::LastCache,
            Unit::Socket => Resource::Socket,
            // A kernel without NUMA names no node, and the machine is then one.
            Unit::Numa if self.machine.has(Resource::NumaNode) => Resource::NumaNode,
            Unit::Numa | Unit::Host => return Ok(vec![self.all().clone()]),
        };
        let parts = self.machine.parts(resource).with_context(|| format!("/sys describes no {}", unit.name()))?;
        let mut position = [None; MAX_CPUS];
        self.all().iter().enumerate().for_each(|(at, &cpu)| position[cpu] = Some(at));
        let mut parts = Vec::from_iter(parts.into_iter().filter_map(|mut part| {
            part.retain(|&cpu| position[cpu].is_some());
            part.sort_by_key(|&cpu| position[cpu]);
            Some(part).filter(|part| !part.is_empty())
        }));
        parts.sort_by_key(|part| position[part[0]]);
        Ok(parts)
    }

    /// Each of `places` in words and as a picture, such as `CPUs 2-3 [../BB][../..]`: sockets, cores and threads.
    pub fn draw(&self, places: &[Cpus]) -> Vec<String> {
        let parts = |unit| self.parts(unit).unwrap_or_else(|_| vec![self.all().clone()]);
        let (sockets, cores) = (parts(Unit::Socket), parts(Unit::Core));
        let cores_of = |socket: &Cpus| Vec::from_iter(cores.iter().filter(|core| socket.contains(&core[0])));
        let sockets = Vec::from_iter(sockets.iter().map(cores_of));
        let draw = |place: &Cpus| {
            let core =
                |core: &&Cpus| String::from_iter(core.iter().map(|cpu| if place.contains(cpu) { 'B' } else { '.' }));
            let socket = |cores: &Vec<&Cpus>| format!("[{}]", Vec::from_iter(cores.iter().map(core)).join("/"));
            format!("CPUs {} {}", ranges(place), String::from_iter(sockets.iter().map(socket)))
        };
        places.iter().map(draw).collect()
    }
}

impl Unit {
    pub fn name(self) -> String {
        match self {
            Self::Thread => "hardware thread".into(),
            Self::Cache(level) => format!("level {level} cache"),
            Self::LastCache => "cache".into(),
            Self::Numa => "NUMA node".into(),
            Self::Core | Self::Socket | Self::Host => format!("{self:?}").to_lowercase(),
        }
    }
}

/// The kernel's notation, such as `0-3,8`.
pub fn ranges(cpus: &[usize]) -> String {
    let (mut sorted, mut text) = (cpus.to_vec(), String::new());
    sorted.sort_unstable();
    sorted.dedup();
    for run in sorted.chunk_by(|low, high| low + 1 == *high) {
        _ = write!(text, "{}{}", if text.is_empty() { "" } else { "," }, run[0]);
        if let [_, .., last] = run {
            _ = write!(text, "-{last}");
        }
    }
    text
}
