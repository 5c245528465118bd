//! Gives simulated ranks their turns, and lets them sleep as real ones do.
//!
//! A rank that finds nothing to do sets its bell, looks once more, and then has no turn until it is rung or the network
//! has news for it. No sleep has a time limit, so a lost wake-up leaves the job stuck.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use fastrand::Rng;
use tutti_transport::shm::Alarm;

use super::{Cluster, clock};
use crate::Rank;
use crate::engine::ProcessId;

/// Rounds in which ranks are awake and nothing moves before the job counts as stuck.
const IDLE_ROUNDS: usize = 10_000;

/// What came of a rank's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Moved,
    /// Nothing moved, and the rank stays awake.
    Idled,
    SetBell,
    FellAsleep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub rank: u32,
    pub outcome: Outcome,
    /// On the simulation's clock, which every reading moves on.
    pub time: Duration,
}

#[derive(Clone, Copy)]
enum State {
    Awake,
    BellSet(Alarm),
    Asleep(Alarm),
}

/// A body wakes this to say that it is at work outside the library, and waits for nobody.
#[derive(Default)]
struct Computing(AtomicBool);

impl Wake for Computing {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A rank that has started. Once its body has given a result, it goes on serving the others.
struct Running<F: Future> {
    body: Pin<Box<F>>,
    result: Option<F::Output>,
    rank: Rank,
    state: State,
    /// How many of the deaths it has heard of.
    heard: usize,
}

impl<F: Future> Running<F> {
    /// One pass of the wait loop. Returns whether anything moved.
    fn look(&mut self, waker: &Waker) -> bool {
        let mut has_ended = false;
        if self.result.is_none()
            && let Poll::Ready(result) = self.body.as_mut().poll(&mut Context::from_waker(waker))
        {
            (self.result, has_ended) = (Some(result), true);
        }
        self.rank.rank_state.progress() || has_ended
    }

    fn wake(&mut self) {
        if !matches!(std::mem::replace(&mut self.state, State::Awake), State::Awake) {
            self.rank.rank_state.clear_bell();
        }
    }
}

pub(super) struct Scheduler<F: Future> {
    rng: Rng,
    /// By rank; `None` until it has started.
    ranks: Vec<Option<Running<F>>>,
    cluster: Cluster,
    living: Vec<u32>,
    dead: Vec<u32>,
    /// A rank that finds nothing sets its bell one time in this many.
    patience: u32,
    computing: Arc<Computing>,
}

impl<F: Future> Scheduler<F> {
    pub fn new(mut rng: Rng, cluster: Cluster) -> Self {
        let living = Vec::from_iter(0..cluster.size());
        let (ranks, patience) = (living.iter().map(|_| None).collect(), [1, 1, 4, 30][rng.usize(..4)]);
        Self { rng, ranks, cluster, living, dead: Vec::new(), patience, computing: Arc::default() }
    }

    /// Returns what the survivors of up to `deaths` give.
    pub fn run(mut self, deaths: u32, body: impl Fn(Rank) -> F, mut record: impl FnMut(Event)) -> Vec<F::Output> {
        let (lifespan, lateness) = (2 << self.rng.u32(..8), [1, 1, 1, 8][self.rng.usize(..4)]);
        let mut idle_rounds = 0;
        while self.unfinished().next().is_some() {
            if idle_rounds == IDLE_ROUNDS || self.living.iter().all(|&rank| !self.is_runnable(rank)) {
                self.report_stuck();
            }
            idle_rounds += 1;
            self.rng.shuffle(&mut self.living);
            let has_begun = self.ranks.iter().all(Option::is_some);
            if has_begun && self.dead.len() < deaths as usize && self.rng.u32(..lifespan) == 0 {
                self.dead.extend(self.living.pop());
            }
            for (me, running) in (0..).zip(&mut self.ranks) {
                if running.is_none() && self.rng.u32(..lateness) == 0 {
                    let rank = self.cluster.start(me);
                    let body = Box::pin(body(rank.clone()));
                    *running = Some(Running { body, result: None, rank, state: State::Awake, heard: 0 });
                }
            }
            // Leaving some ranks out of a round lets the others run ahead.
            for place in 0..self.rng.usize(self.living.len().div_ceil(2)..=self.living.len()) {
                let rank = self.living[place];
                if let Some(outcome) = self.turn(rank) {
                    record(Event { rank, outcome, time: clock::pass_turn() });
                    idle_rounds = if outcome == Outcome::Moved { 0 } else { idle_rounds };
                }
            }
        }
        self.living.sort_unstable();
        self.living.iter().filter_map(|&rank| self.ranks[rank as usize].as_mut()?.result.take()).collect()
    }

    fn unfinished(&self) -> impl Iterator<Item = u32> {
        let is_unfinished = |&rank: &u32| self.ranks[rank as usize].as_ref().is_none_or(|it| it.result.is_none());
        self.living.iter().copied().filter(is_unfinished)
    }

    /// The launcher's news of a death rings no bell: a real rank that listens for those keeps its sleeps short.
    fn is_runnable(&self, rank: u32) -> bool {
        let Some(running @ Running { state: State::Asleep(alarm), .. }) = &self.ranks[rank as usize] else {
            return true;
        };
        running.rank.rank_state.process().bell().has_rung(*alarm)
            || running.heard < self.dead.len()
            || self.cluster.network.has_news_for(rank)
    }

    /// Returns `None` if the rank has not started, or sleeps on.
    fn turn(&mut self, rank: u32) -> Option<Outcome> {
        if !self.is_runnable(rank) {
            return None;
        }
        let running = self.ranks[rank as usize].as_mut()?;
        let rank_state = running.rank.rank_state.clone();
        let _held = rank_state.gate.enter();
        if let State::Asleep(_) = running.state {
            running.wake();
        }
        if let Some(&gone) = self.dead.get(running.heard).filter(|_| self.rng.u8(..4) == 0) {
            rank_state.note_death(ProcessId(gone));
            running.heard += 1;
        }
        let has_moved = running.look(&self.computing.clone().into());
        if self.computing.0.swap(false, Relaxed) || has_moved {
            running.wake();
            return Some(if has_moved { Outcome::Moved } else { Outcome::Idled });
        }
        let outcome;
        (running.state, outcome) = match running.state {
            State::BellSet(alarm) => (State::Asleep(alarm), Outcome::FellAsleep),
            _ if self.rng.u32(..self.patience) == 0 => (State::BellSet(rank_state.set_bell()), Outcome::SetBell),
            _ => (State::Awake, Outcome::Idled),
        };
        Some(outcome)
    }

    /// Tells a lost wake-up from a deadlock, by letting each sleeper look again as if its sleep had timed out.
    fn report_stuck(&mut self) -> ! {
        let (stuck, nodes) = (Vec::from_iter(self.unfinished()), self.cluster.layout());
        for &rank in &self.living {
            let Some(running) = &mut self.ranks[rank as usize] else { continue };
            let _held = running.rank.rank_state.gate.enter();
            assert!(
                (0..100).all(|_| !running.look(Waker::noop())),
                "a wake-up was lost: rank {rank} slept with work to do, on nodes {nodes:?} \
                 (a test that counts its own turns must use sim::pause)"
            );
        }
        panic!("ranks {stuck:?} are stuck, on nodes {nodes:?}");
    }
}
