//! The hardware of a simulated job: its hosts, where on them its ranks run, its network and its clock.

use std::rc::Rc;

use fastrand::Rng;
use tutti_boot::NodeMap;
use tutti_sys::machine::{Machine, Resource, Shape, Simulated};
use tutti_transport::shm::{Arena, Geometry};
use tutti_transport::sim::Network;

use super::clock;
use crate::rank_state::{Place, RankState};
use crate::{Gate, Rank, Settings};

const BINDINGS: [Resource; 5] =
    [Resource::Socket, Resource::NumaNode, Resource::LastCache, Resource::Core, Resource::HardwareThread];
/// Beside those bindings, one way leaves ranks unbound and three put them in blocks.
const WAYS_TO_PLACE: usize = BINDINGS.len() + 4;

pub(super) struct Cluster {
    pub network: Network,
    nodes: Rc<NodeMap>,
    /// By node.
    arenas: Vec<Rc<Arena>>,
    /// By rank, until it starts.
    machines: Vec<Option<Machine>>,
    settings: Settings,
    gate: &'static Gate,
    job_key: u64,
}

impl Cluster {
    pub fn new(rng: &mut Rng, nodes: &[u32], boards: u32, settings: Settings) -> Self {
        let mut machines = vec![None; nodes.len()];
        let nodes = Rc::new(NodeMap::from_nodes(nodes.iter().copied()));
        let network = Network::new(rng.u64(..), [1, 2, 64][rng.usize(..3)], [32, 1000, 32 << 10][rng.usize(..3)]);
        clock::restart(rng.fork());
        let mut arenas = Vec::new();
        for node in nodes.nodes() {
            let ranks = nodes.ranks_on(node);
            let usual = Geometry { boards, ..Geometry::for_members(ranks.len()) };
            let geometry = if rng.bool() { usual } else { Geometry { slots: 2, blocks: [2, 1, 1], ..usual } };
            arenas.push(Rc::new(Arena::create(geometry).expect("memory for an arena").0));
            for (&rank, machine) in ranks.iter().zip(host(rng, ranks.len())) {
                machines[rank as usize] = Some(machine);
            }
        }
        let (gate, job_key) = (Box::leak(Box::new(Gate::new())), rng.u64(..));
        Self { network, nodes, arenas, machines, settings, gate, job_key }
    }

    pub fn size(&self) -> u32 {
        self.machines.len() as u32
    }

    /// The node of each rank.
    pub fn layout(&self) -> Vec<u32> {
        (0..self.size()).map(|rank| self.nodes.node_of(rank).0).collect()
    }

    pub fn start(&mut self, me: u32) -> Rank {
        let machine = self.machines[me as usize].take().expect("a rank starts once");
        let (size, nodes) = (self.size(), self.nodes.clone());
        let place = Place { me, size, nodes, job_key: self.job_key, secret: [0; 16], machine };
        let (arena, port) = (self.arenas[self.nodes.node_of(me).0 as usize].clone(), self.network.port(me));
        // SAFETY: each rank has one machine, so it is made once.
        let rank_state = unsafe { RankState::new(self.gate, self.settings.clone(), place, arena, None, Some(port)) };
        Rank::new(rank_state.expect("a simulated process starts"))
    }
}

/// The machine that each of a host's `members` sees.
fn host(rng: &mut Rng, members: usize) -> Vec<Machine> {
    let (shape, has_fast_strings) = (shape_for(rng, members), rng.bool());
    let (usual_way, is_mixed) = (rng.usize(..WAYS_TO_PLACE), rng.u8(..4) == 0);
    // Ranks in containers of their own may differ in whether they are crowded, and in whether they may copy directly.
    let has_containers = rng.u8(..4) == 0;
    let machine = |member| {
        let way = if is_mixed { rng.usize(..WAYS_TO_PLACE) } else { usual_way };
        let allowed = match BINDINGS.get(way) {
            Some(&resource) => shape.in_turn(resource, member),
            None if way == BINDINGS.len() => 0..shape.cpus(),
            None => shape.block(member, members),
        };
        let quota = (has_containers && rng.bool()).then_some(1);
        let refuses_cross_copy = has_containers && rng.u8(..4) == 0;
        let simulated = Some(Simulated { clock: clock::now, has_fast_strings, refuses_cross_copy });
        Machine::Described { shape, allowed, quota, simulated }
    };
    (0..members).map(machine).collect()
}

/// A machine with too few processors for `members`, with just enough, or with twice as many.
fn shape_for(rng: &mut Rng, members: usize) -> Shape {
    let [sockets, numa_nodes, caches, threads] = [(); 4].map(|()| rng.usize(1..=2));
    let width = sockets * numa_nodes * caches * threads;
    let cores = [(members - 1) / width, members.div_ceil(width), (2 * members).div_ceil(width)][rng.usize(..3)];
    let largest = || Shape::new([2, 4, 2, 32, 2]).expect("1,024 processors fit");
    Shape::new([sockets, numa_nodes, caches, cores.max(1), threads]).unwrap_or_else(largest)
}
