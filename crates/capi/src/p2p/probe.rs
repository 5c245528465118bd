//! Probes, and the receives of the messages that they match.

use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::comm::Comm;
use crate::datatype::Committed;
use crate::failure::{Failure, Result};
use crate::kind::{Count, InOut, Out, RecvBuf, RecvTag, Source, StatusOut, value};
use crate::request::Request;
use crate::state::{rank, state};
use crate::table::Kind;

/// A message that a probe has matched, and its communicator.
pub struct Matched(tutti_core::Message, Option<Comm>);

/// The handle of a [`Matched`], which its receive uses up.
struct Message;

value!(handle Message: Handle = |_raw, _| Ok(Message));

impl InOut<Message> {
    fn keep(&self, matched: tutti_core::Message, comm: Comm, status: &StatusOut) -> Result<()> {
        status.give(matched.status())?;
        let is_no_proc = matched.is_no_proc();
        self.give(if is_no_proc {
            abi::MESSAGE_NO_PROC
        } else {
            state().messages.insert(Matched(matched, Some(comm)))?
        })
    }

    /// Starts the receive. If the buffer is refused, the message stays.
    fn receive(&self, buf: RecvBuf, count: Count, datatype: &Committed) -> Result<(tutti_core::Request, Option<Comm>)> {
        let (messages, handle) = (&state().messages, self.raw());
        let on_its_comm =
            |failure: Failure| failure.on(messages.with(handle, |Matched(_, comm)| comm.clone()).flatten().as_ref());
        let buffer = buf.of(count, datatype).map_err(on_its_comm)?;
        let Matched(message, comm) = match handle {
            abi::MESSAGE_NO_PROC => Matched(tutti_core::Message::NO_PROC, None),
            _ => messages.remove(handle).ok_or_else(|| Kind::Message.invalid("message", handle))?,
        };
        self.set(abi::MESSAGE_NULL);
        Ok((message.irecv(&buffer), comm))
    }
}

#[mpi(Probe)]
fn probe(source: Source, tag: RecvTag, comm: Comm, status: StatusOut) -> Result<()> {
    comm.core.probe(source, tag.0, true)?.map_or(Ok(()), |found| status.give(found))
}

#[mpi(Iprobe)]
fn iprobe(source: Source, tag: RecvTag, comm: Comm, flag: Out<bool>, status: StatusOut) -> Result<()> {
    let found = comm.core.probe(source, tag.0, false)?;
    flag.set(found.is_some());
    found.map_or(Ok(()), |found| status.give(found))
}

#[mpi(Mprobe)]
fn mprobe(source: Source, tag: RecvTag, comm: Comm, message: Out<Message>, status: StatusOut) -> Result<()> {
    comm.core.mprobe(source, tag.0, true)?.map_or(Ok(()), |found| message.keep(found, comm, &status))
}

#[mpi(Improbe)]
fn improbe(
    source: Source,
    tag: RecvTag,
    comm: Comm,
    flag: Out<bool>,
    message: Out<Message>,
    status: StatusOut,
) -> Result<()> {
    let found = comm.core.mprobe(source, tag.0, false)?;
    flag.set(found.is_some());
    match found {
        Some(found) => message.keep(found, comm, &status),
        None => message.give(abi::MESSAGE_NULL),
    }
}

#[mpi(Mrecv)]
fn mrecv(buf: RecvBuf, count: Count, datatype: Committed, message: InOut<Message>, status: StatusOut) -> Result<()> {
    let (receive, comm) = message.receive(buf, count, &datatype)?;
    status.give(rank().block_on(receive)).map_err(|failure| failure.on(comm.as_ref()))
}

#[mpi(Imrecv)]
fn imrecv(
    buf: RecvBuf,
    count: Count,
    datatype: Committed,
    message: InOut<Message>,
    request: Out<Request>,
) -> Result<()> {
    let (receive, comm) = message.receive(buf, count, &datatype)?;
    request.track(receive, comm)
}
