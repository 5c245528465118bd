//! Cancelling at every stage: an operation either happens in full or not at all.

use fastrand::Rng;
use tutti_core::sim::Simulation;
use tutti_core::{Comm, Mode, Peer};

use crate::{Memory, drain, join, pause, some_bytes, some_length};

const MESSAGES: usize = 40;
/// The tag of the message that ends the test. The others have their index.
const END: i32 = MESSAGES as i32;

/// Returns the tags of the sends that took place.
async fn send_and_cancel(comm: &Comm, messages: &[Vec<u8>], mut rng: Rng) -> Vec<i32> {
    let (dest, mut sends) = (comm.size() - 1, Vec::new());
    for (tag, message) in (0..).zip(messages) {
        let mut memory = Memory::holding(message, rng.bool());
        let request = memory.send(comm, dest, tag, if rng.bool() { Mode::Standard } else { Mode::Synchronous });
        sends.push((tag, request, memory));
        pause(rng.usize(..8).saturating_sub(4)).await;
        if rng.bool() {
            sends[rng.usize(sends.len().saturating_sub(4)..sends.len())].1.cancel();
        }
    }
    let mut sent = Vec::new();
    for (tag, request, _memory) in sends {
        sent.extend((!request.await.cancelled).then_some(tag));
    }
    Memory::with_room(0, false).send(comm, dest, END, Mode::Standard).await;
    sent
}

/// Returns the tags that came, and how many receives were cancelled.
async fn receive_and_cancel(comm: &Comm, messages: &[Vec<u8>], mut rng: Rng) -> (Vec<i32>, usize) {
    let (longest, mut received, mut cancelled) = (messages.iter().map(Vec::len).max().unwrap(), Vec::new(), 0);
    loop {
        let mut memory = Memory::with_room(longest, rng.bool());
        let request = memory.receive(comm, Peer::Any, None);
        pause(rng.usize(..3)).await;
        if rng.bool() {
            request.cancel();
        }
        let status = request.await;
        let message = status.tag.and_then(|tag| messages.get(tag as usize));
        assert!(memory.bytes == memory.image_of(message.map_or(&[], Vec::as_slice)));
        assert_eq!(status.cancelled, status.tag.is_none());
        match status.tag {
            Some(END) => return (received, cancelled),
            Some(tag) => received.push(tag),
            None => cancelled += 1,
        }
    }
}

#[test]
fn exactly_the_sends_that_were_not_cancelled_arrive() {
    let (mut sends_cancelled, mut receives_cancelled) = (0, 0);
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let lengths: Vec<_> = (0..MESSAGES).map(|_| some_length(&mut rng)).collect();
        let messages: Vec<_> = lengths.into_iter().map(|len| some_bytes(&mut rng, len)).collect();
        let outcomes = Simulation::new(seed, rng.u32(1..=2)).run(async |rank| {
            let (world, mut rng) = (rank.world(), rng.clone());
            let (sends, receives) =
                (send_and_cancel(world, &messages, rng.fork()), receive_and_cancel(world, &messages, rng));
            let outcome = match (world.size(), world.rank()) {
                (1, _) => join(sends, receives).await,
                (_, 0) => (sends.await, Default::default()),
                _ => (Vec::new(), receives.await),
            };
            drain(&rank).await;
            outcome
        });
        let (sent, (received, cancelled)) = (&outcomes[0].0, &outcomes[outcomes.len() - 1].1);
        assert_eq!(sent, received, "seed {seed}");
        sends_cancelled += MESSAGES - sent.len();
        receives_cancelled += cancelled;
    }
    assert!(sends_cancelled > 0 && receives_cancelled > 0);
}

#[test]
fn a_send_that_waits_for_a_receive_can_always_be_cancelled() {
    for seed in 0..200 {
        Simulation::new(seed, 2).run(async |rank| {
            let mut rng = Rng::with_seed(seed);
            let mut memory = Memory::with_room(some_length(&mut rng), rng.bool());
            let request = memory.send(rank.world(), rng.u32(..2), 0, Mode::Synchronous);
            pause(rng.usize(..6)).await;
            request.cancel();
            assert!(request.await.cancelled);
            drain(&rank).await;
        });
    }
}
