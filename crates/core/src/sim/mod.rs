//! The simulator: a whole job in one thread, under a seeded scheduler.
//!
//! Ranks of one node share a real arena, and nodes are joined by a simulated network. The seed picks the machines, the
//! sizes of rings, pools and queues, the clock's readings and the order of events, so a failure comes back as a seed.

mod clock;
mod cluster;
mod lockstep;
mod scheduler;

use std::future::poll_fn;
use std::task::Poll;

use cluster::Cluster;
use fastrand::Rng;
pub use lockstep::{Cost, Lockstep};
use scheduler::Scheduler;
pub use scheduler::{Event, Outcome};

pub use crate::engine::Census;
use crate::settings::{SingleCopy, Switch};
use crate::{Rank, Settings};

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
        // Half the jobs have a few hosts, which are then large ones.
        let most_nodes = if rng.bool() { ranks.min(3) } else { ranks };
        let count = rng.u32(1..=most_nodes);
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
            single_copy: [SingleCopy::Auto, SingleCopy::Auto, SingleCopy::On, SingleCopy::Off][rng.usize(..4)],
            path_timing: if seed % 5 == 4 { Switch::Off } else { Switch::On },
            copy_takeover: if seed % 7 == 6 { Switch::Off } else { Switch::On },
            // These two go by the addresses of buffers, which the seed does not pick.
            huge_pages: Switch::Off,
            rewrite_timing: Switch::Off,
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
    pub fn run_with_deaths<T>(self, deaths: u32, body: impl AsyncFn(Rank) -> T) -> Vec<T> {
        self.perform(deaths, body, drop)
    }

    /// Runs `body` on every rank, and returns every turn that a rank took.
    pub fn trace(self, body: impl AsyncFn(Rank)) -> Vec<Event> {
        let mut events = Vec::new();
        self.perform(0, body, |event| events.push(event));
        events
    }

    fn perform<T>(mut self, deaths: u32, body: impl AsyncFn(Rank) -> T, record: impl FnMut(Event)) -> Vec<T> {
        let _witness = Witness(self.seed);
        let cluster = Cluster::new(&mut self.rng, &self.nodes, self.boards, self.settings);
        Scheduler::new(self.rng, cluster).run(deaths, |rank| body(rank), record)
    }
}

/// A power of two up to `most`, or one of its neighbours. The code's thresholds, for ranks and for bytes, are such powers.
pub fn near_threshold(rng: &mut Rng, most: usize) -> usize {
    ((1 << rng.u32(1..=most.ilog2())) + rng.usize(..3)) - 1
}

/// Keeps a rank's body busy for some of its turns, in which it makes progress and does not sleep.
pub async fn pause(turns: usize) {
    let mut left = 0..turns;
    poll_fn(|context| match left.next() {
        Some(_) => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        None => Poll::Ready(()),
    })
    .await
}

/// What the process of `rank` holds now.
pub fn census(rank: &Rank) -> Census {
    rank.rank_state.engine.borrow().census()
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
