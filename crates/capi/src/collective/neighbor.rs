//! The collectives between the neighbours of a topology.
//!
//! Their buffers are not checked for aliasing: a halo exchange sends from and receives into one array.

use tutti_core::coll::{NeighborAllgather, NeighborAlltoall};
use tutti_export::mpi;

use super::Form;
use crate::comm::Comm;
use crate::datatype::Committed;
use crate::failure::Result;
use crate::info::Hints;
use crate::kind::{Array, ByteDispls, Counts, Displs, Lazy, LazyCount, Out, RecvBuf, SendBuf};
use crate::request::Request;

fn indegree(comm: &tutti_core::Comm) -> Result<u32> {
    Ok(comm.require_topology()?.sources.len() as u32)
}

fn outdegree(comm: &tutti_core::Comm) -> Result<u32> {
    Ok(comm.require_topology()?.destinations.len() as u32)
}

#[mpi(Neighbor_allgather, Ineighbor_allgather, Neighbor_allgather_init)]
fn allgather(
    sendbuf: SendBuf,
    sendcount: LazyCount,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcount: LazyCount,
    recvtype: Lazy<Committed>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let send = sendbuf.regular(sendcount, &sendtype, outdegree(comm)?.min(1))?;
        Ok(NeighborAllgather { send, recv: recvbuf.regular(recvcount, &recvtype, indegree(comm)?)? })
    })
}

#[mpi(Neighbor_allgatherv, Ineighbor_allgatherv, Neighbor_allgatherv_init)]
fn allgatherv(
    sendbuf: SendBuf,
    sendcount: LazyCount,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcounts: Counts,
    displs: Displs,
    recvtype: Lazy<Committed>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let send = sendbuf.regular(sendcount, &sendtype, outdegree(comm)?.min(1))?;
        Ok(NeighborAllgather { send, recv: recvbuf.varying(&recvcounts, &displs, &recvtype, indegree(comm)?)? })
    })
}

#[mpi(Neighbor_alltoall, Ineighbor_alltoall, Neighbor_alltoall_init)]
fn alltoall(
    sendbuf: SendBuf,
    sendcount: LazyCount,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcount: LazyCount,
    recvtype: Lazy<Committed>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let send = sendbuf.regular(sendcount, &sendtype, outdegree(comm)?)?;
        Ok(NeighborAlltoall { send, recv: recvbuf.regular(recvcount, &recvtype, indegree(comm)?)? })
    })
}

#[mpi(Neighbor_alltoallv, Ineighbor_alltoallv, Neighbor_alltoallv_init)]
fn alltoallv(
    sendbuf: SendBuf,
    sendcounts: Counts,
    sdispls: Displs,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcounts: Counts,
    rdispls: Displs,
    recvtype: Lazy<Committed>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let send = sendbuf.varying(&sendcounts, &sdispls, &sendtype, outdegree(comm)?)?;
        Ok(NeighborAlltoall { send, recv: recvbuf.varying(&recvcounts, &rdispls, &recvtype, indegree(comm)?)? })
    })
}

#[mpi(Neighbor_alltoallw, Ineighbor_alltoallw, Neighbor_alltoallw_init)]
fn alltoallw(
    sendbuf: SendBuf,
    sendcounts: Counts,
    sdispls: ByteDispls,
    sendtypes: Array<Lazy<Committed>>,
    recvbuf: RecvBuf,
    recvcounts: Counts,
    rdispls: ByteDispls,
    recvtypes: Array<Lazy<Committed>>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let send = sendbuf.typed(&sendcounts, &sdispls, &sendtypes, outdegree(comm)?)?;
        Ok(NeighborAlltoall { send, recv: recvbuf.typed(&recvcounts, &rdispls, &recvtypes, indegree(comm)?)? })
    })
}
