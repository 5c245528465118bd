//! The simulator's own promises.

use std::time::Duration;

use fastrand::Rng;
use tutti_core::sim::{Outcome, Simulation, near_threshold};
use tutti_core::{Mode, Peer, Rank};

use crate::{Memory, join, some_bytes, until};

/// Each rank passes messages to the next, of which the long ones take the paths that are chosen by timing.
async fn pass_round(rank: Rank, seed: u64) {
    let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
    let (next, previous) = ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size());
    let len = near_threshold(&mut rng, 256 << 10);
    for len in [len, 70_000].repeat(12) {
        let bytes = some_bytes(&mut rng, len);
        let (mut sent, mut received) = (Memory::holding(&bytes, false), Memory::with_room(len, false));
        let (send, receive) =
            (sent.send(world, next, 0, Mode::Standard), received.receive(world, Peer::Rank(previous), None));
        join(send, receive).await;
        assert_eq!(received.bytes, sent.bytes);
    }
}

#[test]
fn a_seed_gives_the_same_events_each_time() {
    let mut outcomes = Vec::new();
    for seed in 0..24 {
        let trace = || Simulation::new(seed, 2 + seed as u32 % 3).trace(async |rank| pass_round(rank, seed).await);
        let first = trace();
        // Neither the real time nor the addresses that the allocator gives may matter.
        std::thread::sleep(Duration::from_millis(1));
        let _ballast = std::hint::black_box(vec![0u8; 70_000 + seed as usize]);
        assert!(first == trace(), "seed {seed} ran in two ways");
        outcomes.extend(first.iter().map(|event| event.outcome));
    }
    assert!(outcomes.contains(&Outcome::FellAsleep));
}

#[test]
#[should_panic(expected = "a wake-up was lost")]
fn a_wait_that_nobody_rings_for_fails() {
    let is_set = std::cell::Cell::new(false);
    Simulation::new(0, 2).run(async |rank| match rank.world().rank() {
        0 => until(|| is_set.get()).await,
        _ => {
            crate::pause(2000).await;
            is_set.set(true);
        }
    });
}
