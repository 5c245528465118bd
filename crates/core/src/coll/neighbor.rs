//! Neighbourhood collectives: one message along each edge of a topology, all at once.

use smallvec::SmallVec;

use super::{Blocks, Call, Collective, Flow, Terms};
use crate::comm::Channel;
use crate::engine::Key;
use crate::topo::{Shape, Topology};
use crate::{Buffer, Comm, Result};

pub struct NeighborAllgather {
    /// One block, unless there is no destination to need it.
    pub send: Blocks,
    /// A block for each source.
    pub recv: Blocks,
}

pub struct NeighborAlltoall {
    /// A block for each destination.
    pub send: Blocks,
    /// A block for each source.
    pub recv: Blocks,
}

impl Collective for NeighborAllgather {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Neighbor_allgather").moving(Flow::Neighbors, self.send.iter(), self.recv.iter())
    }

    async fn run(&self, call: &Call) -> Result<()> {
        exchange(call, &|_| self.send.block(0), &self.recv, Done::default()).await
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        exchange_at_once(comm, |_| self.send.block(0), &self.recv)
    }

    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

impl Collective for NeighborAlltoall {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Neighbor_alltoall").moving(Flow::Neighbors, self.send.iter(), self.recv.iter())
    }

    async fn run(&self, call: &Call) -> Result<()> {
        exchange(call, &|index| self.send.block(index), &self.recv, Done::default()).await
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        exchange_at_once(comm, |index| self.send.block(index), &self.recv)
    }

    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

/// How many of the edges out and in have been seen to.
#[derive(Clone, Copy, Default)]
struct Done {
    sends: usize,
    receives: usize,
}

/// Each block to send and its rank, if any. Messages between two ranks match in order, so the k-th edge to a rank meets
/// its k-th edge from this one.
#[inline(always)]
fn edges_out(topology: &Topology) -> impl Iterator<Item = (u32, Option<u32>)> {
    // Both neighbours on a periodic axis of length 1 or 2 are one rank, whose first block is for what comes from
    // below. So on a grid, the block that goes up is sent first.
    let swap = usize::from(matches!(topology.shape, Shape::Grid(_)));
    (0..topology.destinations.len()).map(move |index| ((index ^ swap) as u32, topology.destinations[index ^ swap]))
}

async fn exchange(call: &Call, outgoing: &dyn Fn(u32) -> Buffer, incoming: &Blocks, done: Done) -> Result<()> {
    let (topology, mut messages) = (call.comm().require_topology()?, SmallVec::<[_; 12]>::new());
    for (index, to) in edges_out(topology).skip(done.sends) {
        messages.extend(to.map(|to| call.send(&outgoing(index), to)));
    }
    for (index, source) in (0..).zip(&topology.sources).skip(done.receives) {
        messages.extend(source.map(|from| call.recv_block(&incoming.block(index), from)));
    }
    for message in &mut messages {
        message.await?;
    }
    Ok(())
}

/// The blocking form. Blocks go straight to and from the rings for as long as they can, and the general form does the rest.
#[inline(always)]
fn exchange_at_once(comm: &Comm, outgoing: impl Fn(u32) -> Buffer, incoming: &Blocks) -> Option<Result<()>> {
    let rank_state = comm.rank_state();
    let topology = comm.topology().filter(|_| !rank_state.faults.exist.get() && !rank_state.is_checking())?;
    let (call, mut done) = (Call::next(comm).blocking(), Done::default());
    if call.check().is_ok() {
        let envelope = comm.envelope(Channel::Collective, call.tag());
        let send =
            |index, to| rank_state.engine.borrow_mut().send_at_once(comm.process_of(to), envelope, &outgoing(index));
        done.sends = edges_out(topology).take_while(|&(index, to)| to.is_none_or(|to| send(index, to))).count();
    }
    if done.sends == topology.destinations.len() {
        let receive = |index, from| {
            comm.receive_next(Channel::Collective, &incoming.block(index), from, Key::exact(from, call.tag())).is_some()
        };
        let sources = (0..).zip(&topology.sources);
        done.receives = sources.take_while(|&(index, from)| from.is_none_or(|from| receive(index, from))).count();
        if done.receives == topology.sources.len() {
            rank_state.count_fast_call();
            return Some(Ok(()));
        }
    }
    Some(finish(call, &outgoing, incoming, done))
}

#[inline(never)]
fn finish(call: Call, outgoing: &dyn Fn(u32) -> Buffer, incoming: &Blocks, done: Done) -> Result<()> {
    let rank_state = call.comm().rank_state().clone();
    rank_state.block_on(call.perform(async |call| exchange(call, outgoing, incoming, done).await))
}
