//! Point-to-point traffic and the making of communicators and topologies, in the simulator.

mod cancel;
mod communicators;
mod deaths;
mod flow;
mod simulator;
mod topologies;
mod traffic;

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use fastrand::Rng;
use tutti_core::sim::{Simulation, census, near_threshold, pause};
use tutti_core::{Buffer, Comm, Mode, Peer, Rank, Request};
use tutti_datatype::{Basic, Datatype};

/// What memory holds where no message belongs.
const UNTOUCHED: u8 = 0xEE;

/// Memory for one message, either contiguous or with a gap after every third byte.
struct Memory {
    bytes: Vec<u8>,
    len: usize,
    has_gaps: bool,
}

impl Memory {
    fn holding(message: &[u8], has_gaps: bool) -> Self {
        let mut memory = Self::with_room(message.len(), has_gaps);
        memory.bytes = memory.image_of(message);
        memory
    }

    fn with_room(len: usize, has_gaps: bool) -> Self {
        Self { bytes: vec![UNTOUCHED; len + len / 3 + 8], len, has_gaps }
    }

    /// What all of this memory must look like once it has taken as much of `message` as fits.
    fn image_of(&self, message: &[u8]) -> Vec<u8> {
        let mut image = vec![UNTOUCHED; self.bytes.len()];
        for (at, &byte) in message.iter().take(self.len).enumerate() {
            image[if self.has_gaps { at + at / 3 } else { at }] = byte;
        }
        image
    }

    /// The memory must outlive the operation that gets this.
    fn buffer(&mut self) -> Buffer {
        let byte = Datatype::basic(Basic::Byte);
        let datatype = if self.has_gaps { Datatype::vector(self.len as i64 / 3 + 1, 3, 4, &byte) } else { Ok(byte) };
        let count = if self.has_gaps { 1 } else { self.len };
        // SAFETY: the type lies within the bytes, and each test keeps them until its requests are complete.
        unsafe { Buffer::new(self.bytes.as_mut_ptr(), count, &datatype.unwrap()) }.unwrap().slice(0, self.len)
    }

    fn send(&mut self, comm: &Comm, dest: u32, tag: i32, mode: Mode) -> Request {
        comm.isend(&self.buffer(), Peer::Rank(dest), tag, mode).unwrap()
    }

    fn receive(&mut self, comm: &Comm, source: Peer, tag: Option<i32>) -> Request {
        comm.irecv(&self.buffer(), source, tag).unwrap()
    }
}

/// The smallest job in which credit is given on demand, and a peer can get `share` bytes of it.
fn big_job(seed: u64, share: usize) -> Simulation {
    const RANKS: u32 = 257;
    let mut simulation = Simulation::new(seed, RANKS);
    simulation.nodes = (0..RANKS).map(|rank| (rank + 13) / 16).collect();
    (simulation.settings.eager_limit, simulation.settings.unexpected_limit) = (64 << 10, 256 * share);
    simulation
}

/// A length near one of the limits of slots, blocks, eager messages and chunks.
fn some_length(rng: &mut Rng) -> usize {
    match rng.u8(..40) {
        0 => rng.usize(..150_000),
        1..5 => near_threshold(rng, 256 << 10),
        5..15 => [1, 32, 100, 512][rng.usize(..4)] + rng.usize(..3) - 1,
        _ => rng.usize(..300),
    }
}

fn some_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

async fn until(mut is_ready: impl FnMut() -> bool) {
    poll_fn(|_| if is_ready() { Poll::Ready(()) } else { Poll::Pending }).await
}

async fn join<A, B>(first: impl Future<Output = A>, second: impl Future<Output = B>) -> (A, B) {
    let (mut first, mut second, mut a, mut b) = (pin!(first), pin!(second), Poll::Pending, Poll::Pending);
    poll_fn(|context| {
        if a.is_pending() {
            a = first.as_mut().poll(context);
        }
        if b.is_pending() {
            b = second.as_mut().poll(context);
        }
        if a.is_ready() && b.is_ready() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    let (Poll::Ready(a), Poll::Ready(b)) = (a, b) else { unreachable!("both were ready") };
    (a, b)
}

/// Waits until the rank holds no transfer and no message, so that a leak shows as a stuck job.
async fn drain(rank: &Rank) {
    until(|| census(rank).transfers + census(rank).unexpected == 0).await
}
