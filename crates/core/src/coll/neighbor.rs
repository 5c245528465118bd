//! Neighbourhood collectives: one message along each edge of a topology, all at once.

use smallvec::SmallVec;

use super::{Blocks, Call, Collective, Terms};
use crate::topo::Shape;
use crate::{Buffer, Result};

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
        Terms::of("MPI_Neighbor_allgather")
    }

    async fn run(&self, call: &Call) -> Result<()> {
        exchange(call, |_| self.send.block(0), &self.recv).await
    }

    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

impl Collective for NeighborAlltoall {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Neighbor_alltoall")
    }

    async fn run(&self, call: &Call) -> Result<()> {
        exchange(call, |index| self.send.block(index), &self.recv).await
    }

    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

/// Messages between two ranks match in order, so the k-th edge to a rank meets its k-th edge from this one.
async fn exchange(call: &Call, outgoing: impl Fn(u32) -> Buffer, incoming: &Blocks) -> Result<()> {
    let topology = call.comm().require_topology()?;
    // Both neighbours on a periodic axis of length 1 or 2 are one rank, whose first block is for what comes from
    // below. So on a grid, the block that goes up is sent first.
    let swap = u32::from(matches!(topology.shape, Shape::Grid(_)));
    let mut messages = SmallVec::<[_; 12]>::new();
    for index in (0..topology.destinations.len() as u32).map(|index| index ^ swap) {
        messages.extend(topology.destinations[index as usize].map(|to| call.send(&outgoing(index), to)));
    }
    for (index, source) in (0..).zip(&topology.sources) {
        messages.extend(source.map(|from| call.recv_block(&incoming.block(index), from)));
    }
    for message in &mut messages {
        message.await?;
    }
    Ok(())
}
