//! The job's hosts, and which of them each rank goes to.

pub mod agent;
mod branch;
mod channel;
mod door;
mod helper;
pub mod list;
mod nodelist;
pub mod remote;
pub mod schedulers;
pub mod site;
mod step;

use std::collections::HashMap;
use std::iter;

use anyhow::{Result, ensure};

use crate::placement::Bind;
use list::Entry;

/// A host's number.
pub type Host = u32;
/// The host on which `mpiexec` itself runs.
pub const HERE: Host = 0;

/// How ranks are dealt to a list of hosts.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    /// How many ranks a host takes at a time, if not all its slots.
    pub turn: Option<u32>,
    /// Replaces the slots of every host.
    pub per_host: Option<u32>,
    /// Limits them, unless they are replaced.
    pub most_per_host: Option<u32>,
    /// Whether each entry takes one rank.
    pub is_sequential: bool,
    pub order: Order,
}

/// How the ranks of a program are numbered, once it is known how many each host has.
#[derive(Clone, Copy, Default)]
pub enum Order {
    #[default]
    AsMapped,
    /// Each host has this many in a row.
    InTurns(u32),
}

pub fn own_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The names that mean this host.
pub fn own_aliases() -> [String; 5] {
    let own = own_name();
    ["localhost", "127.0.0.1", "::1", &own, own.split('.').next().unwrap_or_default()].map(str::to_owned)
}

/// The hosts in rounds, in each of which they take up to `turn` of their `slots`.
fn in_turns(slots: Vec<(Host, u32)>, turn: u32) -> impl Iterator<Item = Host> + Clone {
    let rounds = 0..slots.iter().map(|&(_, slots)| slots.div_ceil(turn)).max().unwrap_or_default();
    let taken = move |round: u32, slots: u32| slots.saturating_sub(round * turn).min(turn) as usize;
    rounds.flat_map(move |round| {
        slots.clone().into_iter().flat_map(move |(host, slots)| iter::repeat_n(host, taken(round, slots)))
    })
}

/// The host of one rank after another, for ever.
type Turns = Box<dyn Iterator<Item = Host>>;

pub struct Hosts {
    names: Vec<String>,
    numbers: HashMap<String, Host>,
    /// Whether every name stands for a pretend host on this machine.
    pub pretend: bool,
    policy: Policy,
    /// For the hosts whose entries say how to bind.
    pub bindings: HashMap<Host, Bind>,
    /// Those of the job's own list, which go on from one program to the next.
    turns: Turns,
}

impl Hosts {
    /// Takes the job's own list. An empty one means this host.
    pub fn new(list: &[Entry], policy: Policy, pretend: bool) -> Self {
        let numbers = own_aliases().into_iter().filter(|_| !pretend).map(|alias| (alias, HERE)).collect();
        let (names, turns) = (vec![own_name()], Box::new(iter::repeat(HERE)));
        let mut hosts = Self { names, numbers, pretend, policy, bindings: HashMap::new(), turns };
        if !list.is_empty() {
            hosts.turns = hosts.turns_of(list);
        }
        hosts
    }

    /// Chooses hosts for `ranks` ranks, from `list` or, if that is empty, from the job's own.
    pub fn place(&mut self, ranks: u32, list: &[Entry]) -> Vec<Host> {
        let mut own = (!list.is_empty()).then(|| self.turns_of(list));
        let mapped = own.as_mut().unwrap_or(&mut self.turns).take(ranks as usize);
        let Order::InTurns(turn) = self.policy.order else { return mapped.collect() };
        let (mut counts, mut places) = (Vec::new(), HashMap::new());
        for host in mapped {
            let place = *places.entry(host).or_insert(counts.len());
            counts.extend((place == counts.len()).then_some((host, 0)));
            counts[place].1 += 1;
        }
        in_turns(counts, turn).collect()
    }

    /// Whether every host named so far is on this machine.
    pub fn is_one_machine(&self) -> bool {
        self.pretend || self.names.len() == 1
    }

    pub fn name(&self, host: Host) -> &str {
        &self.names[host as usize]
    }

    /// Refuses to take a job beyond this machine once it has started, since its ranks listen on loopback only.
    pub fn check_addition(&self, name: &str) -> Result<()> {
        let reachable = self.pretend || !self.is_one_machine() || self.numbers.contains_key(name);
        ensure!(reachable, "this job runs on one machine; to spawn on '{name}', give that host to mpiexec -hosts");
        Ok(())
    }

    fn number(&mut self, name: &str) -> Host {
        *self.numbers.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() as Host - 1
        })
    }

    fn turns_of(&mut self, list: &[Entry]) -> Turns {
        for entry in list {
            let host = self.number(&entry.name);
            self.bindings.extend(entry.bind.clone().map(|bind| (host, bind)));
        }
        let slots = self.policy.slots(list).map(|(name, slots)| (self.numbers[name], slots)).collect();
        Box::new(in_turns(slots, self.policy.turn.unwrap_or(u32::MAX)).cycle())
    }
}

impl Policy {
    /// Each host of `list`, with the ranks that it takes.
    fn slots(self, list: &[Entry]) -> impl Iterator<Item = (&str, u32)> {
        // Schedulers write a host once for each of its cores.
        list.chunk_by(move |a, b| a.name == b.name).map(move |entries| {
            let given = entries
                .iter()
                .fold(0, |sum: u32, entry| sum.saturating_add(if self.is_sequential { 1 } else { entry.slots }));
            (entries[0].name.as_str(), self.per_host.unwrap_or(given.min(self.most_per_host.unwrap_or(given))))
        })
    }

    /// How many ranks fill a list of hosts once.
    pub fn capacity(self, list: &[Entry]) -> u32 {
        self.slots(list).map(|(_, slots)| slots).reduce(u32::saturating_add).or(self.per_host).unwrap_or(1)
    }
}
