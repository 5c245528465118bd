//! The buffers that users attach for buffered sends, to the rank, a session or one communicator.

use std::ffi::c_void;

use tutti_core::SendBuffer;
use tutti_export::mpi;

use crate::abi;
use crate::comm::Comm;
use crate::failure::{Result, fail};
use crate::kind::{Address, AddressOut, CountOut, Out, Stride, non_negative};
use crate::request::Request;
use crate::session::Session;
use crate::state::rank;

fn attach(to: &SendBuffer, buffer: Address, size: i64) -> Result<()> {
    if buffer.0 as isize == abi::BUFFER_AUTOMATIC {
        return Ok(to.attach(buffer.0 as usize, None)?);
    }
    let size = non_negative(abi::ERR_ARG, "size", size)?;
    if buffer.0.is_null() && size > 0 {
        fail!(ERR_BUFFER, "buffer is a null pointer, with a size of {size}");
    }
    Ok(to.attach(buffer.0 as usize, Some(size))?)
}

/// Libraries detach whatever there may be before they attach their own, so finding nothing is no error.
fn detach(from: &SendBuffer, buffer_addr: &AddressOut, size: &CountOut) -> Result<()> {
    let (address, bytes) = from.detach().unwrap_or_default();
    buffer_addr.set(address as *mut c_void);
    size.give_or_undefined(Some(bytes.unwrap_or(0) as u64))
}

fn flush(buffer: &SendBuffer) -> Result<()> {
    Ok(rank().block_on(buffer.flush()).into_result().map(drop)?)
}

#[mpi(Buffer_attach)]
fn buffer_attach(buffer: Address, size: Stride) -> Result<()> {
    attach(rank().send_buffer(), buffer, size)
}

#[mpi(Comm_attach_buffer)]
fn comm_attach(comm: Comm, buffer: Address, size: Stride) -> Result<()> {
    attach(comm.core.send_buffer(), buffer, size)
}

#[mpi(Buffer_detach)]
fn buffer_detach(buffer_addr: AddressOut, size: CountOut) -> Result<()> {
    detach(rank().send_buffer(), &buffer_addr, &size)
}

#[mpi(Comm_detach_buffer)]
fn comm_detach(comm: Comm, buffer_addr: AddressOut, size: CountOut) -> Result<()> {
    detach(comm.core.send_buffer(), &buffer_addr, &size)
}

#[mpi(Buffer_flush)]
fn buffer_flush() -> Result<()> {
    flush(rank().send_buffer())
}

#[mpi(Comm_flush_buffer)]
fn comm_flush(comm: Comm) -> Result<()> {
    flush(comm.core.send_buffer())
}

#[mpi(Buffer_iflush)]
fn buffer_iflush(request: Out<Request>) -> Result<()> {
    request.track(rank().send_buffer().flush(), None)
}

#[mpi(Comm_iflush_buffer)]
fn comm_iflush(comm: Comm, request: Out<Request>) -> Result<()> {
    request.track(comm.core.send_buffer().flush(), Some(comm))
}

#[mpi(Session_attach_buffer)]
fn session_attach(session: Session, buffer: Address, size: Stride) -> Result<()> {
    attach(&session.core.buffer, buffer, size)
}

#[mpi(Session_detach_buffer)]
fn session_detach(session: Session, buffer_addr: AddressOut, size: CountOut) -> Result<()> {
    detach(&session.core.buffer, &buffer_addr, &size)
}

#[mpi(Session_flush_buffer)]
fn session_flush(session: Session) -> Result<()> {
    flush(&session.core.buffer)
}

#[mpi(Session_iflush_buffer)]
fn session_iflush(session: Session, request: Out<Request>) -> Result<()> {
    request.track(session.core.buffer.flush(), None)
}
