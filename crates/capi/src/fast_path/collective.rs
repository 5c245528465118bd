//! The fast path of the blocking collectives. These wait, and so can fail once they have begun.
//!
//! The arguments are the standard's, and the caller vouches for their pointers as for those of the procedure.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "the standard fixes the names and the parameters")]

use std::ffi::c_void;

use tutti_core::Buffer;
use tutti_core::coll::{self, Collective, FastPath, Reduction};

use super::{PLAIN_TYPES, address, natural};
use crate::abi::{self, Handle};
use crate::comm::Comm;
use crate::errhandler;
use crate::op::{Op, predefined};
use crate::state::{GATE, any_state};

type Done = Option<tutti_core::Result<()>>;
type Raw = *mut c_void;

/// An entry of an array of counts or displacements.
pub trait Integer: Copy + Into<i64> {}

impl Integer for i32 {}
impl Integer for i64 {}

/// Runs `body` for the procedure named `call`, and gives its error code unless the general form is needed.
#[inline(always)]
pub fn attempt(call: &'static str, handle: Handle, body: impl FnOnce(FastPath) -> Done) -> Option<i32> {
    let _held = GATE.enter();
    // Another thread may free the communicator during a wait.
    let comm = Comm::clone(&*any_state().filter(|state| state.fast_path.is_given())?.comm(handle)?);
    let path = FastPath::of(&comm.core)?;
    GATE.name_call(call);
    Some(body(path)?.map_or_else(|error| errhandler::raise(call, error.into(), Some(handle)), |()| abi::SUCCESS))
}

/// `len` bytes, at `offset` from a buffer argument.
#[inline(always)]
fn bytes(base: *mut u8, offset: isize, len: usize) -> Buffer {
    // SAFETY: the caller of a procedure vouches for its buffers until the operation is complete.
    unsafe { Buffer::bytes(base.wrapping_offset(offset), len) }
}

#[inline(always)]
fn block(buf: Raw, count: i64, datatype: Handle) -> Option<Buffer> {
    Some(bytes(address(buf)?, 0, PLAIN_TYPES.measure(count, datatype)?.1))
}

/// The same where it may be `MPI_IN_PLACE`, which is the inner `None`.
#[inline(always)]
fn own_block(buf: Raw, count: i64, datatype: Handle) -> Option<Option<Buffer>> {
    if buf as isize == abi::IN_PLACE { Some(None) } else { block(buf, count, datatype).map(Some) }
}

/// A block of `count` elements for each rank, unless they are empty.
#[inline(always)]
fn regular(buf: Raw, count: i64, datatype: Handle) -> Option<impl Fn(u32) -> Buffer> {
    let (base, (_, len)) = (address(buf)?, PLAIN_TYPES.measure(count, datatype)?);
    (len > 0).then_some(
        #[inline(always)]
        move |rank| bytes(base, (rank as usize * len) as isize, len),
    )
}

/// Reads an array that has an entry for each rank.
#[inline(always)]
unsafe fn entries(array: *mut impl Integer) -> Option<impl Fn(u32) -> i64> {
    // SAFETY: passed on to the caller, who asks only about the communicator's ranks.
    (!array.is_null()).then_some(move |rank| unsafe { array.add(rank as usize).read() }.into())
}

/// The bytes in each of `counts`. A negative count gives more than the fast path takes.
#[inline(always)]
unsafe fn lens(counts: *mut impl Integer, datatype: Handle) -> Option<impl Fn(u32) -> usize> {
    // SAFETY: passed on to the caller.
    let (count, (_, size)) = (unsafe { entries(counts) }?, PLAIN_TYPES.find(datatype)?);
    Some(move |rank| (count(rank) as usize).min(u32::MAX as usize) * usize::from(size))
}

/// The blocks of a `v` call.
#[inline(always)]
unsafe fn varying(
    buf: Raw,
    counts: *mut impl Integer,
    displs: *mut impl Integer,
    datatype: Handle,
) -> Option<impl Fn(u32) -> Buffer> {
    // SAFETY: passed on to the caller.
    let (len, displ) = unsafe { (lens(counts, datatype)?, entries(displs)?) };
    let (base, (_, size)) = (address(buf)?, PLAIN_TYPES.find(datatype)?);
    Some(
        #[inline(always)]
        move |rank| bytes(base, (displ(rank) as isize).wrapping_mul(size.into()), len(rank)),
    )
}

#[inline(always)]
fn root_of(path: &FastPath, root: i32) -> Option<u32> {
    natural(root).filter(|&root| root < path.size())
}

/// It gives nothing where a sum may have to be exact.
#[inline(always)]
fn reduction(path: &FastPath, op: Handle, datatype: Handle) -> Option<Reduction> {
    Reduction::of_elements(predefined(op).filter(|_| !path.is_reproducible())?, PLAIN_TYPES.find(datatype)?.0)
}

/// Where the input of a reduction is.
#[inline(always)]
fn operand(sendbuf: Raw, recvbuf: Raw) -> Option<*mut u8> {
    address(if sendbuf as isize == abi::IN_PLACE { recvbuf } else { sendbuf }).filter(|_| sendbuf != recvbuf)
}

#[inline(always)]
pub fn Barrier(path: FastPath) -> Done {
    path.barrier()
}

#[inline(always)]
pub fn Bcast(path: FastPath, buffer: Raw, count: i64, datatype: Handle, root: i32) -> Done {
    let root = root_of(&path, root)?;
    path.bcast(&block(buffer, count, datatype)?, root)
}

#[inline(always)]
pub fn Reduce(path: FastPath, sendbuf: Raw, recvbuf: Raw, count: i64, datatype: Handle, op: Handle, root: i32) -> Done {
    let (root, reduction) = (root_of(&path, root)?, reduction(&path, op, datatype)?);
    if root != path.rank() {
        return path.reduce(&block(sendbuf, count, datatype)?, &Buffer::EMPTY, &reduction, Some(root));
    }
    let output = block(recvbuf, count, datatype)?;
    path.reduce(&bytes(operand(sendbuf, recvbuf)?, 0, output.len()), &output, &reduction, Some(root))
}

#[inline(always)]
pub fn Allreduce(path: FastPath, sendbuf: Raw, recvbuf: Raw, count: i64, datatype: Handle, op: Handle) -> Done {
    let output = block(recvbuf, count, datatype)?;
    let input = operand(sendbuf, recvbuf)?;
    let Some(reduction) = reduction(&path, op, datatype) else {
        return exact_allreduce(path.comm(), input, recvbuf, output.len(), datatype, op);
    };
    path.reduce(&bytes(input, 0, output.len()), &output, &reduction, None)
}

/// For `MPIX_SUM_EXACT`, and for any predefined operation under `TUTTI_REPRODUCIBLE`.
#[cold]
#[inline(never)]
fn exact_allreduce(
    comm: &tutti_core::Comm,
    input: *mut u8,
    output: Raw,
    len: usize,
    datatype: Handle,
    op: Handle,
) -> Done {
    let datatype = PLAIN_TYPES.find(datatype)?.0.into();
    let reduction = match crate::op::builtin(op)? {
        Op::Predefined(op) => Reduction::on(comm, op, &datatype),
        _ => Reduction::exact_sum(comm, &datatype),
    };
    coll::Allreduce { send: bytes(input, 0, len), recv: bytes(output.cast(), 0, len), reduction: reduction.ok()? }
        .fast_path(comm)
}

#[inline(always)]
fn reduce_scatter(
    path: FastPath,
    [sendbuf, recvbuf]: [Raw; 2],
    len_of: impl Fn(u32) -> usize,
    reduction: Reduction,
) -> Done {
    let (input, output) = (operand(sendbuf, recvbuf)?, bytes(address(recvbuf)?, 0, len_of(path.rank())));
    path.reduce_scatter(|len| bytes(input, 0, len), len_of, &output, &reduction)
}

#[inline(always)]
pub fn Reduce_scatter_block(
    path: FastPath,
    sendbuf: Raw,
    recvbuf: Raw,
    count: i64,
    datatype: Handle,
    op: Handle,
) -> Done {
    let (_, len) = PLAIN_TYPES.measure(count, datatype)?;
    let reduction = reduction(&path, op, datatype)?;
    reduce_scatter(path, [sendbuf, recvbuf], |_| len, reduction)
}

#[inline(always)]
pub unsafe fn Reduce_scatter(
    path: FastPath,
    sendbuf: Raw,
    recvbuf: Raw,
    counts: *mut impl Integer,
    datatype: Handle,
    op: Handle,
) -> Done {
    let reduction = reduction(&path, op, datatype)?;
    // SAFETY: passed on to the caller.
    reduce_scatter(path, [sendbuf, recvbuf], unsafe { lens(counts, datatype) }?, reduction)
}

#[inline(always)]
pub fn Gather(
    path: FastPath,
    sendbuf: Raw,
    sendcount: i64,
    sendtype: Handle,
    recvbuf: Raw,
    recvcount: i64,
    recvtype: Handle,
    root: i32,
) -> Done {
    let root = root_of(&path, root)?;
    if root != path.rank() {
        return path.contribute(&block(sendbuf, sendcount, sendtype).filter(|mine| !mine.is_empty())?, root);
    }
    path.collect(own_block(sendbuf, sendcount, sendtype)?.as_ref(), regular(recvbuf, recvcount, recvtype)?)
}

#[inline(always)]
pub unsafe fn Gatherv(
    path: FastPath,
    sendbuf: Raw,
    sendcount: i64,
    sendtype: Handle,
    recvbuf: Raw,
    recvcounts: *mut impl Integer,
    displs: *mut impl Integer,
    recvtype: Handle,
    root: i32,
) -> Done {
    let root = root_of(&path, root)?;
    if root != path.rank() {
        return path.contribute(&block(sendbuf, sendcount, sendtype)?, root);
    }
    // SAFETY: passed on to the caller.
    let slot = unsafe { varying(recvbuf, recvcounts, displs, recvtype) }?;
    path.collect(own_block(sendbuf, sendcount, sendtype)?.as_ref(), slot)
}

#[inline(always)]
pub fn Scatter(
    path: FastPath,
    sendbuf: Raw,
    sendcount: i64,
    sendtype: Handle,
    recvbuf: Raw,
    recvcount: i64,
    recvtype: Handle,
    root: i32,
) -> Done {
    let root = root_of(&path, root)?;
    if root != path.rank() {
        return path.take(&block(recvbuf, recvcount, recvtype)?, root);
    }
    path.deal(regular(sendbuf, sendcount, sendtype)?, own_block(recvbuf, recvcount, recvtype)?.as_ref())
}

#[inline(always)]
pub unsafe fn Scatterv(
    path: FastPath,
    sendbuf: Raw,
    sendcounts: *mut impl Integer,
    displs: *mut impl Integer,
    sendtype: Handle,
    recvbuf: Raw,
    recvcount: i64,
    recvtype: Handle,
    root: i32,
) -> Done {
    let root = root_of(&path, root)?;
    if root != path.rank() {
        return path.take(&block(recvbuf, recvcount, recvtype)?, root);
    }
    // SAFETY: passed on to the caller.
    let block = unsafe { varying(sendbuf, sendcounts, displs, sendtype) }?;
    path.deal(block, own_block(recvbuf, recvcount, recvtype)?.as_ref())
}

#[inline(always)]
pub fn Allgather(
    path: FastPath,
    sendbuf: Raw,
    sendcount: i64,
    sendtype: Handle,
    recvbuf: Raw,
    recvcount: i64,
    recvtype: Handle,
) -> Done {
    path.allgather(own_block(sendbuf, sendcount, sendtype)?.as_ref(), regular(recvbuf, recvcount, recvtype)?)
}

#[inline(always)]
pub unsafe fn Allgatherv(
    path: FastPath,
    sendbuf: Raw,
    sendcount: i64,
    sendtype: Handle,
    recvbuf: Raw,
    recvcounts: *mut impl Integer,
    displs: *mut impl Integer,
    recvtype: Handle,
) -> Done {
    // SAFETY: passed on to the caller.
    let slot = unsafe { varying(recvbuf, recvcounts, displs, recvtype) }?;
    path.allgather(own_block(sendbuf, sendcount, sendtype)?.as_ref(), slot)
}

#[inline(always)]
pub fn Alltoall(
    path: FastPath,
    sendbuf: Raw,
    sendcount: i64,
    sendtype: Handle,
    recvbuf: Raw,
    recvcount: i64,
    recvtype: Handle,
) -> Done {
    path.alltoall(regular(sendbuf, sendcount, sendtype)?, regular(recvbuf, recvcount, recvtype)?)
}

#[inline(always)]
pub unsafe fn Alltoallv(
    path: FastPath,
    sendbuf: Raw,
    sendcounts: *mut impl Integer,
    sdispls: *mut impl Integer,
    sendtype: Handle,
    recvbuf: Raw,
    recvcounts: *mut impl Integer,
    rdispls: *mut impl Integer,
    recvtype: Handle,
) -> Done {
    // SAFETY: passed on to the caller.
    let (block, slot) =
        unsafe { (varying(sendbuf, sendcounts, sdispls, sendtype)?, varying(recvbuf, recvcounts, rdispls, recvtype)?) };
    path.alltoall(block, slot)
}
