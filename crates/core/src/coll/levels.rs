//! The two levels of a communicator: the ranks of each node, and the leaders of the nodes.
//!
//! Every rank works the same split out from the job's map of nodes, with no messages.

use rustc_hash::FxHashMap;

use super::{Call, Reduction, Team};
use crate::Comm;
use crate::settings::Switch;

/// How the ranks of an intracommunicator lie on the nodes.
pub(crate) enum Placement {
    OneNode,
    /// Several nodes, which are treated as one level.
    Flat,
    Split(Box<Nodes>),
}

/// The nodes of a communicator, in the order of their first ranks.
pub(crate) struct Nodes {
    /// The ranks of each node, in order.
    pub members: Vec<Vec<u32>>,
    leaders: Vec<u32>,
    /// For each rank, its node and its number there.
    seats: Vec<(u32, u32)>,
    /// Whether each node's ranks follow each other, so that the levels keep rank order.
    pub are_consecutive: bool,
}

impl Placement {
    #[cold]
    pub fn of(comm: &Comm) -> Self {
        let process = comm.process();
        if !process.has_network.get() && process.place.nodes.node_count() == 1 {
            return Self::OneNode;
        }
        // A rank knows the nodes of its own job only, and all must come to the same split.
        if comm.group().addresses().any(|address| process.is_foreign(address)) {
            return Self::Flat;
        }
        let (mut numbers, mut members, mut seats) = (FxHashMap::default(), Vec::<Vec<u32>>::new(), Vec::new());
        for (address, rank) in comm.group().addresses().zip(0..) {
            let node = *numbers.entry(process.island_of(address)).or_insert_with(|| {
                members.push(Vec::new());
                members.len() - 1
            });
            seats.push((node as u32, members[node].len() as u32));
            members[node].push(rank);
        }
        if members.len() == 1 {
            Self::OneNode
        } else if members.len() == seats.len() || process.settings.two_level == Switch::Off {
            Self::Flat
        } else {
            let leaders = members.iter().map(|ranks| ranks[0]).collect();
            Self::Split(Box::new(Nodes { members, leaders, are_consecutive: seats.is_sorted(), seats }))
        }
    }

    #[inline]
    pub fn is_one_node(&self) -> bool {
        matches!(self, Self::OneNode)
    }

    /// The nodes, if there are two levels.
    #[inline]
    pub fn nodes(&self) -> Option<&Nodes> {
        match self {
            Self::Split(nodes) => Some(nodes),
            Self::OneNode | Self::Flat => None,
        }
    }

    /// The nodes, if reducing level by level keeps the order that `reduction` needs.
    #[inline]
    pub fn nodes_for(&self, reduction: &Reduction) -> Option<&Nodes> {
        self.nodes().filter(|nodes| nodes.are_consecutive || reduction.is_commutative())
    }
}

/// This rank's teams in a call with two levels.
pub(crate) struct Levels<'a> {
    pub node: Team<'a>,
    /// The member of `node` that leads it.
    pub leader: u32,
    /// The team of the leaders, if this rank is one.
    pub leaders: Option<Team<'a>>,
    /// The number of this rank's node, and so of its leader among the leaders.
    pub own_node: u32,
    pub root_node: u32,
}

impl Nodes {
    /// Each node is led by its first rank, except that `root` leads its own, which saves a hop.
    pub fn levels<'a>(&'a self, call: &'a Call, root: u32) -> Levels<'a> {
        let (own_node, seat) = self.seats[call.comm().rank() as usize];
        let (root_node, root_seat) = self.seats[root as usize];
        let leader = if own_node == root_node { root_seat } else { 0 };
        let leaders = Team::listed(call, &self.leaders, own_node, false).replacing(root_node, root);
        let node = Team::listed(call, &self.members[own_node as usize], seat, true);
        Levels { node, leader, leaders: (seat == leader).then_some(leaders), own_node, root_node }
    }
}
