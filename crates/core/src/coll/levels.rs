//! The two levels of a communicator: the ranks of each node, and the leaders of the nodes.
//!
//! For fine-grain ranks, each process counts as a node, and its leaders have two levels again.
//! Every rank works the same split out from the job's map of nodes, with no messages.

use rustc_hash::FxHashMap;

use super::{Call, Reduction, Team};
use crate::Comm;
use crate::settings::Switch;

/// How the ranks of an intracommunicator lie on the nodes.
#[derive(Debug)]
pub(crate) enum Placement {
    OneNode,
    /// Several nodes, which are treated as one level.
    Flat,
    Split(Box<Nodes>),
}

/// The nodes of a communicator, in the order of their first ranks.
#[derive(Debug)]
pub(crate) struct Nodes {
    /// The ranks of each node, in order.
    pub members: Vec<Vec<u32>>,
    leaders: Vec<u32>,
    /// For each rank, its node and its number there.
    seats: Vec<(u32, u32)>,
    /// Whether each node's ranks follow each other, so that the levels keep rank order.
    pub are_consecutive: bool,
    /// How the leaders lie on the real nodes, if these are processes. Its seats are by leader.
    above: Option<Box<Nodes>>,
}

impl Placement {
    #[cold]
    pub fn of(comm: &Comm) -> Self {
        let process = comm.process();
        let island_of = |rank| process.island_of(comm.group().address(rank));
        let has_levels = process.settings.two_level == Switch::On;
        if let Some(carrier) = process.carrier.filter(|_| has_levels && comm.size() > 1) {
            let mut processes = Nodes::new(0..comm.size(), |rank| carrier.process_of(comm.process_of(rank)));
            let above = Nodes::new(processes.leaders.iter().copied(), island_of);
            processes.above = (above.members.len() > 1 && above.has_company()).then(|| Box::new(above));
            return Self::Split(Box::new(processes));
        }
        if !process.has_network.get() && process.place.nodes.node_count() == 1 {
            return Self::OneNode;
        }
        // A rank knows the nodes of its own job only, and all must come to the same split.
        if comm.group().addresses().any(|address| process.is_foreign(address)) {
            return Self::Flat;
        }
        match Nodes::new(0..comm.size(), island_of) {
            nodes if nodes.members.len() == 1 => Self::OneNode,
            nodes if has_levels && nodes.has_company() => Self::Split(Box::new(nodes)),
            _ => Self::Flat,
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
        self.nodes().filter(|nodes| nodes.keep_order() || reduction.is_commutative())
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
    root: u32,
    above: Option<&'a Nodes>,
}

impl Levels<'_> {
    /// The levels of the leaders, if they have two and this rank is one of them.
    pub fn upper(&self) -> Option<Self> {
        Some(self.above?.levels_at(self.leaders?.call, self.own_node, self.root_node, self.root))
    }
}

impl Nodes {
    fn new(ranks: impl Iterator<Item = u32>, node_of: impl Fn(u32) -> u32) -> Self {
        let (mut numbers, mut members, mut seats) = (FxHashMap::default(), Vec::<Vec<u32>>::new(), Vec::new());
        for rank in ranks {
            let node = *numbers.entry(node_of(rank)).or_insert_with(|| {
                members.push(Vec::new());
                members.len() - 1
            });
            seats.push((node as u32, members[node].len() as u32));
            members[node].push(rank);
        }
        let leaders = members.iter().map(|ranks| ranks[0]).collect();
        Self { members, leaders, are_consecutive: seats.is_sorted(), seats, above: None }
    }

    /// Whether some node has several ranks.
    fn has_company(&self) -> bool {
        self.members.len() < self.seats.len()
    }

    fn keep_order(&self) -> bool {
        self.are_consecutive && self.above.as_deref().is_none_or(Self::keep_order)
    }

    /// Each node is led by its first rank, except that `root` leads its own, which saves a hop.
    pub fn levels<'a>(&'a self, call: &'a Call, root: u32) -> Levels<'a> {
        self.levels_at(call, call.comm().rank(), root, root)
    }

    /// The same, where this rank and the root have these places among the seats.
    fn levels_at<'a>(&'a self, call: &'a Call, own_place: u32, root_place: u32, root: u32) -> Levels<'a> {
        let (own_node, seat) = self.seats[own_place as usize];
        let (root_node, root_seat) = self.seats[root_place as usize];
        let node = Team::listed(call, &self.members[own_node as usize], seat, true);
        let (leader, node) =
            if own_node == root_node { (root_seat, node.replacing(root_seat, root)) } else { (0, node) };
        let leaders = Team::listed(call, &self.leaders, own_node, false).replacing(root_node, root);
        let (leaders, above) = ((seat == leader).then_some(leaders), self.above.as_deref());
        Levels { node, leader, leaders, own_node, root_node, root, above }
    }
}
