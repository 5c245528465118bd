//! Virtual topologies.

mod graph;
mod grid;

use tutti_core::topo::Shape;
use tutti_export::mpi;

use crate::abi;
use crate::collective::withdraw;
use crate::comm::Comm;
use crate::failure::Result;
use crate::kind::Out;
use crate::state::rank;

/// Makes a communicator from the arguments that `prepare` decodes. If they are bad, the other ranks fail too.
fn construct<T>(
    parent: &Comm,
    newcomm: Out<Comm>,
    prepare: impl FnOnce() -> Result<T>,
    make: impl AsyncFnOnce(&tutti_core::Comm, T) -> tutti_core::Result<Option<tutti_core::Comm>>,
) -> Result<()> {
    newcomm.set(abi::COMM_NULL);
    let arguments = prepare().map_err(|failure| withdraw(parent, failure))?;
    newcomm.give(parent.child(rank().block_on(make(&parent.core, arguments))?)?)
}

fn rank_or_null(rank: Option<u32>) -> i32 {
    rank.map_or(abi::PROC_NULL, |rank| rank as i32)
}

fn give_place(comm: &Comm, nodes: u32, newrank: &Out<i32>) -> Result<()> {
    newrank.give(comm.core.place_among(nodes)?.map_or(abi::UNDEFINED, |rank| rank as i32))
}

#[mpi(Topo_test)]
fn test(comm: Comm, status: Out<i32>) -> Result<()> {
    status.give(match comm.core.topology().map(|topology| &topology.shape) {
        Some(Shape::Grid(_)) => abi::CART,
        Some(Shape::Graph(_)) => abi::GRAPH,
        Some(Shape::Distributed(_)) => abi::DIST_GRAPH,
        None => abi::UNDEFINED,
    })
}
