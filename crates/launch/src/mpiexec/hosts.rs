//! The job's hosts, and which of them each rank goes to.

use std::collections::HashMap;
use std::iter;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use crate::hostlist::Entry;
use crate::options::count;

/// A host's number.
pub type Host = u32;
/// The host on which `mpiexec` itself runs.
pub const HERE: Host = 0;

/// How ranks are dealt to a list of hosts.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    /// Whether hosts take one rank at a time, instead of all their slots.
    pub cyclic: bool,
    /// Replaces the slots of every host.
    pub per_host: Option<u32>,
}

impl FromStr for Policy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let words: Vec<_> = lower.split(':').filter(|&word| word != "oversubscribe").collect();
        Ok(match words[..] {
            [] | ["slot" | "hwthread" | "core" | "socket" | "package" | "numa"] => Self::default(),
            ["node"] => Self { cyclic: true, per_host: None },
            ["ppr", ranks, "node"] => Self { cyclic: false, per_host: Some(count(ranks)?) },
            _ => bail!("'{text}' is not slot, node, ppr:N:node or a unit of -bind-to"),
        })
    }
}

/// The host of one rank after another, for ever.
type Turns = Box<dyn Iterator<Item = Host>>;

pub struct Hosts {
    names: Vec<String>,
    numbers: HashMap<String, Host>,
    /// Whether every name stands for a pretend host on this machine.
    pub pretend: bool,
    policy: Policy,
    /// Those of the job's own list, which go on from one program to the next.
    turns: Turns,
}

impl Hosts {
    /// Takes the job's own list. An empty one means this host.
    pub fn new(list: &[Entry], policy: Policy, pretend: bool) -> Self {
        let own = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let aliases = ["localhost", "127.0.0.1", "::1", &own, own.split('.').next().unwrap_or_default()];
        let numbers = aliases.iter().filter(|_| !pretend).map(|&alias| (alias.to_owned(), HERE)).collect();
        let mut hosts = Self { names: vec![own], numbers, pretend, policy, turns: Box::new(iter::repeat(HERE)) };
        if !list.is_empty() {
            hosts.turns = hosts.turns_of(list);
        }
        hosts
    }

    /// Chooses hosts for `ranks` ranks, from `list` or, if that is empty, from the job's own.
    pub fn place(&mut self, ranks: u32, list: &[Entry]) -> Vec<Host> {
        let mut own = (!list.is_empty()).then(|| self.turns_of(list));
        own.as_mut().unwrap_or(&mut self.turns).take(ranks as usize).collect()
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
        let Policy { cyclic, per_host } = self.policy;
        let mut slots: Vec<_> = list.iter().map(|host| (self.number(&host.name), host.slots)).collect();
        if let Some(per_host) = per_host {
            // Schedulers write a host once for each of its cores.
            slots.dedup_by_key(|(host, _)| *host);
            slots.iter_mut().for_each(|(_, slots)| *slots = per_host);
        }
        if cyclic {
            let rounds = 0..slots.iter().map(|&(_, slots)| slots).max().unwrap_or_default();
            let round = move |round| Vec::from_iter(slots.iter().filter(|host| host.1 > round).map(|host| host.0));
            Box::new(rounds.flat_map(round).cycle())
        } else {
            Box::new(slots.into_iter().flat_map(|(host, slots)| iter::repeat_n(host, slots as usize)).cycle())
        }
    }
}

impl Policy {
    /// How many ranks fill a list of hosts once.
    pub fn capacity(self, list: &[Entry]) -> u32 {
        match self.per_host {
            Some(ranks) => ranks.saturating_mul(list.chunk_by(|a, b| a.name == b.name).count().max(1) as u32),
            None => list.iter().fold(0u32, |sum, host| sum.saturating_add(host.slots)).max(1),
        }
    }
}
