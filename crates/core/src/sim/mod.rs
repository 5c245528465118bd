//! The simulator: a whole job in one thread, under a seeded scheduler.
//!
//! Ranks of one node share a real arena, and nodes are joined by a simulated network. The seed picks the
//! sizes of rings, pools and queues as well as the order of events, so a failure comes back as a seed.

mod lockstep;

use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::task::Poll;

use fastrand::Rng;
pub use lockstep::{Cost, Lockstep};
use tutti_boot::NodeMap;
use tutti_transport::shm::{Arena, Geometry};
use tutti_transport::sim::Network;

pub use crate::engine::Census;
use crate::process::{Place, Process};
use crate::settings::SingleCopy;
use crate::task::poll_once;
use crate::{Gate, Rank, Settings};

/// Rounds in which nothing moves before the job counts as stuck.
const IDLE_ROUNDS: usize = 100;

pub struct Simulation {
    seed: u64,
    rng: Rng,
    /// The node of each rank. Nodes are numbered from 0, with no gaps.
    pub nodes: Vec<u32>,
    pub settings: Settings,
    /// How many communicators of each rank can have a board.
    pub boards: u32,
}

impl Simulation {
    /// A job of `ranks` whose layout and limits the seed picks.
    pub fn new(seed: u64, ranks: u32) -> Self {
        let mut rng = Rng::with_seed(seed);
        let count = rng.u32(1..=ranks);
        let nodes = match rng.u8(..4) {
            0 => vec![0; ranks as usize],
            1 => (0..ranks).map(|rank| rank * count / ranks).collect(),
            2 => (0..ranks).map(|rank| rank % count).collect(),
            _ => {
                let mut nodes: Vec<_> =
                    (0..ranks).map(|rank| if rank < count { rank } else { rng.u32(..count) }).collect();
                rng.shuffle(&mut nodes);
                nodes
            }
        };
        let settings = Settings {
            eager_limit: [0, 100, 16 << 10, 64 << 10][rng.usize(..4)],
            unexpected_limit: [0, 2000 * ranks as usize, 64 << 20][rng.usize(..3)],
            single_copy: if rng.bool() { SingleCopy::On } else { SingleCopy::Off },
            ..Settings::default()
        };
        Self { seed, boards: [0, 1, 16, 16][rng.usize(..4)], rng, nodes, settings }
    }

    /// Runs `body` on every rank, and returns what each gives. The body must await, and never block.
    ///
    /// # Panics
    /// If the job gets stuck. Any panic names the seed.
    pub fn run<T>(self, body: impl AsyncFn(Rank) -> T) -> Vec<T> {
        self.run_with_deaths(0, body)
    }

    /// The same, but up to `deaths` ranks stop for good, and each other hears of that in its own time. It returns what
    /// the survivors give.
    pub fn run_with_deaths<T>(mut self, deaths: u32, body: impl AsyncFn(Rank) -> T) -> Vec<T> {
        let _witness = Witness(self.seed);
        let ranks = self.start();
        let mut bodies: Vec<_> = ranks.iter().map(|rank| Box::pin(body(rank.clone()))).collect();
        let mut results: Vec<_> = ranks.iter().map(|_| None).collect();
        let (mut living, mut idle): (Vec<_>, _) = ((0..ranks.len()).collect(), 0);
        let (mut dead, mut heard) = (Vec::new(), vec![0; ranks.len()]);
        let lifespan = if deaths > 0 { 2 << self.rng.u32(..8) } else { 1 };
        while living.iter().any(|&rank| results[rank].is_none()) {
            let stuck = || living.iter().filter(|&&rank| results[rank].is_none()).collect::<Vec<_>>();
            assert!(idle < IDLE_ROUNDS, "ranks {:?} are stuck, on nodes {:?}", stuck(), self.nodes);
            idle += 1;
            self.rng.shuffle(&mut living);
            if dead.len() < deaths as usize && self.rng.u32(..lifespan) == 0 {
                dead.extend(living.pop().map(|rank| rank as u32));
                idle = 0;
            }
            // Leaving some ranks out of a round lets the others run ahead.
            for &rank in &living[..self.rng.usize(living.len().div_ceil(2)..=living.len())] {
                let process = &ranks[rank].process;
                let _held = process.gate.enter();
                if let Some(&process_gone) = dead.get(heard[rank]).filter(|_| self.rng.u8(..4) == 0) {
                    process.mourn(process_gone);
                    heard[rank] += 1;
                }
                if results[rank].is_none()
                    && let Poll::Ready(result) = poll_once(bodies[rank].as_mut())
                {
                    (results[rank], idle) = (Some(result), 0);
                }
                if process.progress() {
                    idle = 0;
                }
            }
        }
        dead.into_iter().for_each(|rank| results[rank as usize] = None);
        results.into_iter().flatten().collect()
    }

    fn start(&mut self) -> Vec<Rank> {
        let (rng, size) = (&mut self.rng, self.nodes.len() as u32);
        let nodes = Rc::new(NodeMap::from_nodes(self.nodes.iter().copied()));
        let network = Network::new(rng.u64(..), [1, 2, 64][rng.usize(..3)], [32, 1000, 32 << 10][rng.usize(..3)]);
        let mut arena = |node| {
            let usual = Geometry { boards: self.boards, ..Geometry::for_members(nodes.ranks_on(node).len()) };
            let geometry = if rng.bool() { usual } else { Geometry { slots: 2, blocks: [2, 1, 1], ..usual } };
            let (arena, _): (_, OwnedFd) = Arena::create(geometry).expect("memory for an arena");
            Rc::new(arena)
        };
        let arenas: Vec<_> = (0..nodes.node_count()).map(&mut arena).collect();
        let (gate, job_key) = (&*Box::leak(Box::new(Gate::new())), rng.u64(..));
        let rank = |me| {
            let (place, arena) = (
                Place { me, size, nodes: nodes.clone(), job_key, secret: [0; 16] },
                arenas[nodes.node_of(me) as usize].clone(),
            );
            // SAFETY: each process is made once.
            let process = unsafe { Process::new(gate, self.settings.clone(), place, arena, Some(network.port(me))) };
            Rank::new(process.expect("a simulated process starts"), None)
        };
        (0..size).map(rank).collect()
    }
}

/// What the process of `rank` holds now.
pub fn census(rank: &Rank) -> Census {
    rank.process.engine.borrow().census()
}

/// Names the seed if the simulation ends in a panic.
struct Witness(u64);

impl Drop for Witness {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the simulation had seed {}", self.0);
        }
    }
}
