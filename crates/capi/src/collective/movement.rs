//! The collectives that move data without combining it.

use tutti_core::coll::{Allgather, Alltoall, Bcast, Blocks, Gather, Root, Scatter};
use tutti_core::{Buffer, Comm as Core};
use tutti_export::mpi;

use super::buffers::check_apart;
use super::{Form, is_root, root_of};
use crate::comm::Comm;
use crate::datatype::Committed;
use crate::failure::Result;
use crate::info::Hints;
use crate::kind::{Array, Choice, Counts, Displs, Lazy, LazyCount, Out, RecvBuf, SendBuf};
use crate::request::Request;

#[mpi(fast_path(Bcast), Ibcast, Bcast_init)]
fn bcast(
    buffer: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let root = root_of(comm, root)?;
        Ok(Bcast { buffer: if root == Root::Null { Buffer::EMPTY } else { buffer.block(count, &datatype)? }, root })
    })
}

/// The arguments of a gather or a scatter: this rank's own block, the root's blocks, and the root.
#[inline(always)]
fn rooted(
    comm: &Core,
    root: i32,
    (own, count, datatype): (Choice, LazyCount, &Lazy<Committed>),
    blocks: impl FnOnce(u32) -> Result<Blocks>,
) -> Result<(Option<Buffer>, Blocks, Root)> {
    let root = root_of(comm, root)?;
    let blocks = if is_root(comm, root) { blocks(comm.peers().size())? } else { Blocks::NONE };
    let own = match root {
        Root::Here | Root::Null => None,
        _ if is_root(comm, root) => beside(comm, (own, count, datatype), &blocks)?,
        _ => Some(own.block(count, datatype)?),
    };
    Ok((own, blocks, root))
}

/// This rank's own block, unless it is in its place among `blocks`.
#[inline(always)]
fn beside(
    comm: &Core,
    (own, count, datatype): (Choice, LazyCount, &Lazy<Committed>),
    blocks: &Blocks,
) -> Result<Option<Buffer>> {
    if own.is_in_place_on(comm) {
        return Ok(None);
    }
    let own = own.block(count, datatype)?;
    check_apart(!comm.is_inter() && own.aliases(&blocks.block(comm.rank())))?;
    Ok(Some(own))
}

#[mpi(fast_path(Gather), Igather, Gather_init)]
fn gather(
    sendbuf: SendBuf,
    sendcount: LazyCount,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcount: LazyCount,
    recvtype: Lazy<Committed>,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let blocks = |peers| recvbuf.regular(recvcount, &recvtype, peers);
        let (send, recv, root) = rooted(comm, root, (sendbuf, sendcount, &sendtype), blocks)?;
        Ok(Gather { send, recv, root, varies: false })
    })
}

#[mpi(fast_path(Gatherv), Igatherv, Gatherv_init)]
fn gatherv(
    sendbuf: SendBuf,
    sendcount: LazyCount,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcounts: Counts,
    displs: Displs,
    recvtype: Lazy<Committed>,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let blocks = |peers| recvbuf.varying(&recvcounts, &displs, &recvtype, peers);
        let (send, recv, root) = rooted(comm, root, (sendbuf, sendcount, &sendtype), blocks)?;
        Ok(Gather { send, recv, root, varies: true })
    })
}

#[mpi(fast_path(Scatter), Iscatter, Scatter_init)]
fn scatter(
    sendbuf: SendBuf,
    sendcount: LazyCount,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcount: LazyCount,
    recvtype: Lazy<Committed>,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let blocks = |peers| sendbuf.regular(sendcount, &sendtype, peers);
        let (recv, send, root) = rooted(comm, root, (recvbuf, recvcount, &recvtype), blocks)?;
        Ok(Scatter { send, recv, root, varies: false })
    })
}

#[mpi(fast_path(Scatterv), Iscatterv, Scatterv_init)]
fn scatterv(
    sendbuf: SendBuf,
    sendcounts: Counts,
    displs: Displs,
    sendtype: Lazy<Committed>,
    recvbuf: RecvBuf,
    recvcount: LazyCount,
    recvtype: Lazy<Committed>,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let blocks = |peers| sendbuf.varying(&sendcounts, &displs, &sendtype, peers);
        let (recv, send, root) = rooted(comm, root, (recvbuf, recvcount, &recvtype), blocks)?;
        Ok(Scatter { send, recv, root, varies: true })
    })
}

#[mpi(fast_path(Allgather), Iallgather, Allgather_init)]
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
        let recv = recvbuf.regular(recvcount, &recvtype, comm.peers().size())?;
        Ok(Allgather { send: beside(comm, (sendbuf, sendcount, &sendtype), &recv)?, recv })
    })
}

#[mpi(fast_path(Allgatherv), Iallgatherv, Allgatherv_init)]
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
        let recv = recvbuf.varying(&recvcounts, &displs, &recvtype, comm.peers().size())?;
        Ok(Allgather { send: beside(comm, (sendbuf, sendcount, &sendtype), &recv)?, recv })
    })
}

/// The all-to-all exchange of the blocks that `send` and `recv` decode, given the number of peers.
#[inline(always)]
fn exchange(
    comm: &Core,
    sendbuf: SendBuf,
    send: impl FnOnce(u32) -> Result<Blocks>,
    recv: impl FnOnce(u32) -> Result<Blocks>,
) -> Result<Alltoall> {
    let recv = recv(comm.peers().size())?;
    if sendbuf.is_in_place_on(comm) {
        return Ok(Alltoall { send: None, recv });
    }
    let send = send(comm.peers().size())?;
    check_apart(send.aliases(&recv))?;
    Ok(Alltoall { send: Some(send), recv })
}

#[mpi(fast_path(Alltoall), Ialltoall, Alltoall_init)]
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
    let send = |peers| sendbuf.regular(sendcount, &sendtype, peers);
    let recv = |peers| recvbuf.regular(recvcount, &recvtype, peers);
    form.perform(comm, |comm| exchange(comm, sendbuf, send, recv))
}

#[mpi(fast_path(Alltoallv), Ialltoallv, Alltoallv_init)]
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
    let send = |peers| sendbuf.varying(&sendcounts, &sdispls, &sendtype, peers);
    let recv = |peers| recvbuf.varying(&recvcounts, &rdispls, &recvtype, peers);
    form.perform(comm, |comm| exchange(comm, sendbuf, send, recv))
}

#[mpi(Alltoallw, Ialltoallw, Alltoallw_init)]
fn alltoallw(
    sendbuf: SendBuf,
    sendcounts: Counts,
    sdispls: Displs,
    sendtypes: Array<Lazy<Committed>>,
    recvbuf: RecvBuf,
    recvcounts: Counts,
    rdispls: Displs,
    recvtypes: Array<Lazy<Committed>>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let send = |peers| sendbuf.typed(&sendcounts, &sdispls, &sendtypes, peers);
    let recv = |peers| recvbuf.typed(&recvcounts, &rdispls, &recvtypes, peers);
    form.perform(comm, |comm| exchange(comm, sendbuf, send, recv))
}
