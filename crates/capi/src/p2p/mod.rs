//! Sends and receives.

mod buffered;
mod partitioned;
mod probe;

pub use probe::Matched;
use tutti_core::Mode::{self, Buffered, Standard, Synchronous};
use tutti_export::mpi;

use crate::comm::Comm;
use crate::datatype::Committed;
use crate::failure::Result;
use crate::kind::{Count, Dest, Out, RecvBuf, RecvTag, SendBuf, SendTag, Source, StatusOut};
use crate::request::Request;
use crate::state::rank;

#[mpi(fast_path(Send(Standard)), Rsend(Standard), Ssend(Synchronous), Bsend(Buffered))]
#[inline(always)]
fn send(
    mode: Mode,
    buf: SendBuf,
    count: Count,
    datatype: Committed,
    dest: Dest,
    tag: SendTag,
    comm: Comm,
) -> Result<()> {
    Ok(comm.core.send(&buf.of(count, &datatype)?, dest, tag.0, mode)?)
}

#[mpi(fast_path(Isend(Standard)), Irsend(Standard), Issend(Synchronous), Ibsend(Buffered))]
#[inline(always)]
fn isend(
    mode: Mode,
    buf: SendBuf,
    count: Count,
    datatype: Committed,
    dest: Dest,
    tag: SendTag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    request.track(comm.core.isend(&buf.of(count, &datatype)?, dest, tag.0, mode)?, Some(comm))
}

#[mpi(Send_init(Standard), Rsend_init(Standard), Ssend_init(Synchronous), Bsend_init(Buffered))]
fn send_init(
    mode: Mode,
    buf: SendBuf,
    count: Count,
    datatype: Committed,
    dest: Dest,
    tag: SendTag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    request.track(comm.core.send_init(buf.of(count, &datatype)?, dest, tag.0, mode)?, Some(comm))
}

#[mpi(fast_path(Recv))]
#[inline(always)]
fn recv(
    buf: RecvBuf,
    count: Count,
    datatype: Committed,
    source: Source,
    tag: RecvTag,
    comm: Comm,
    status: StatusOut,
) -> Result<()> {
    status.give(comm.core.recv(&buf.of(count, &datatype)?, source, tag.0)?)
}

#[mpi(fast_path(Irecv))]
#[inline(always)]
fn irecv(
    buf: RecvBuf,
    count: Count,
    datatype: Committed,
    source: Source,
    tag: RecvTag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    request.track(comm.core.irecv(&buf.of(count, &datatype)?, source, tag.0)?, Some(comm))
}

#[mpi(Recv_init)]
fn recv_init(
    buf: RecvBuf,
    count: Count,
    datatype: Committed,
    source: Source,
    tag: RecvTag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    request.track(comm.core.recv_init(buf.of(count, &datatype)?, source, tag.0)?, Some(comm))
}

#[mpi(Sendrecv)]
#[inline(always)]
fn sendrecv(
    sendbuf: SendBuf,
    sendcount: Count,
    sendtype: Committed,
    dest: Dest,
    sendtag: SendTag,
    recvbuf: RecvBuf,
    recvcount: Count,
    recvtype: Committed,
    source: Source,
    recvtag: RecvTag,
    comm: Comm,
    status: StatusOut,
) -> Result<()> {
    let (outgoing, incoming) = (sendbuf.of(sendcount, &sendtype)?, recvbuf.of(recvcount, &recvtype)?);
    status.give(comm.core.sendrecv((&outgoing, dest, sendtag.0), (&incoming, source, recvtag.0))?)
}

#[mpi(Isendrecv)]
fn isendrecv(
    sendbuf: SendBuf,
    sendcount: Count,
    sendtype: Committed,
    dest: Dest,
    sendtag: SendTag,
    recvbuf: RecvBuf,
    recvcount: Count,
    recvtype: Committed,
    source: Source,
    recvtag: RecvTag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    let (outgoing, incoming) = (sendbuf.of(sendcount, &sendtype)?, recvbuf.of(recvcount, &recvtype)?);
    request.track(comm.core.isendrecv((&outgoing, dest, sendtag.0), (&incoming, source, recvtag.0))?, Some(comm))
}

#[mpi(Sendrecv_replace)]
fn sendrecv_replace(
    buf: RecvBuf,
    count: Count,
    datatype: Committed,
    dest: Dest,
    sendtag: SendTag,
    source: Source,
    recvtag: RecvTag,
    comm: Comm,
    status: StatusOut,
) -> Result<()> {
    let exchange = comm.core.isendrecv_replace(&buf.of(count, &datatype)?, (dest, sendtag.0), (source, recvtag.0))?;
    status.give(rank().block_on(exchange))
}

#[mpi(Isendrecv_replace)]
fn isendrecv_replace(
    buf: RecvBuf,
    count: Count,
    datatype: Committed,
    dest: Dest,
    sendtag: SendTag,
    source: Source,
    recvtag: RecvTag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    let exchange = comm.core.isendrecv_replace(&buf.of(count, &datatype)?, (dest, sendtag.0), (source, recvtag.0))?;
    request.track(exchange, Some(comm))
}
