//! The clock of the simulation that this thread runs. Time passes by seeded amounts, with each turn and each reading.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use fastrand::Rng;

const LONGEST_READING_NS: u64 = 2000;

struct Clock {
    rng: Rng,
    /// Only the differences between readings matter, so any will do.
    start: Instant,
    passed: Duration,
    longest_turn_ns: u64,
}

impl Clock {
    fn new(mut rng: Rng) -> Self {
        let longest_turn_ns = [100, 10_000, 1_000_000][rng.usize(..3)];
        Self { rng, start: Instant::now(), passed: Duration::ZERO, longest_turn_ns }
    }

    fn pass(&mut self, most_ns: u64) -> Duration {
        self.passed += Duration::from_nanos(self.rng.u64(..=most_ns));
        self.passed
    }
}

thread_local! {
    static CLOCK: RefCell<Clock> = RefCell::new(Clock::new(Rng::with_seed(0)));
}

pub(super) fn restart(rng: Rng) {
    CLOCK.set(Clock::new(rng));
}

pub(super) fn now() -> Instant {
    CLOCK.with_borrow_mut(|clock| clock.start + clock.pass(LONGEST_READING_NS))
}

/// Lets the time of a rank's turn pass, and returns the time since the start.
pub(super) fn pass_turn() -> Duration {
    CLOCK.with_borrow_mut(|clock| clock.pass(clock.longest_turn_ns))
}
