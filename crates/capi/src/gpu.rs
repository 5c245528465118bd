//! Buffers in a GPU's memory, and the extensions by which programs ask about them.
//!
//! On a machine with no CUDA driver, none of this runs. On any other, each call looks whether the program has loaded the driver.
//! From then on there is no fast path, each buffer is classified, and each call ends by settling the copies.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tutti_core::{Buffer, Settings};
use tutti_cuda::Kind;
use tutti_export::mpi;

use crate::abi;
use crate::comm::Comm;
use crate::datatype::Type;
use crate::failure::{Failure, Result, fail};
use crate::kind::{ArrayMut, Count, Out, RecvBuf, SendBuf, StatusesOut};
use crate::request::Request;
use crate::state::{Phase, rank};

static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// Parts of the names of the calls that tell a program that its data has come. The first is for all the receives.
const COMPLETING: [&str; 7] = ["ecv", "_Wait", "_Test", "_get_status", "_Parrived", "_Win_", "_end"];

/// Looks out for device memory from now on, if there can be any.
pub fn watch(settings: &Settings) {
    IS_WATCHED.store(settings.takes_gpu_memory(), Relaxed);
}

#[inline(always)]
pub fn is_watched() -> bool {
    IS_WATCHED.load(Relaxed)
}

fn failure(cause: &tutti_cuda::Error) -> Failure {
    Failure::new(abi::ERR_OTHER, cause.to_string())
}

pub fn kind_of(address: usize) -> Result<Kind> {
    if is_watched() { tutti_cuda::kind_of(address).map_err(|cause| failure(&cause)) } else { Ok(Kind::Host) }
}

/// Marks `buffer` if it is on a device. Its first and last byte tell, unless its datatype holds addresses, which can be anywhere.
pub fn place(buffer: Buffer) -> Result<Buffer> {
    if !is_watched() || buffer.is_empty() || !tutti_cuda::is_loaded() {
        return Ok(buffer);
    }
    let last = buffer.slice(buffer.len() - 1, usize::from(buffer.contiguous().is_none()));
    let (runs, mut is_on_device) = (if buffer.layout().0 == 0 { usize::MAX } else { 1 }, false);
    for [address, _] in buffer.runs().take(runs).chain(last.runs()).filter(|[_, len]| *len > 0) {
        if kind_of(address)? != Kind::Host {
            tutti_cuda::on_failed_read(|cause| {
                rank().abort(format_args!("cannot read a buffer on the GPU: {cause}"), 1)
            });
            tutti_cuda::prepare(address).map_err(|cause| failure(&cause))?;
            is_on_device = true;
        }
    }
    // SAFETY: it has been prepared, and every call settles before it returns.
    Ok(if is_on_device { unsafe { buffer.on_device() } } else { buffer })
}

/// Completes the copies of a `call` that has this `outcome`. A write that is lost may be any operation's, so it fails the call
/// that finds it, and each later one that could complete that operation.
#[inline(never)]
pub fn settle(call: &str, outcome: Result<()>) -> Result<()> {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    tutti_cuda::settle();
    let Some(cause) = tutti_cuda::failure() else { return outcome };
    let is_concerned = !IS_REPORTED.swap(true, Relaxed) || COMPLETING.iter().any(|part| call.contains(part));
    outcome.and_then(|()| if is_concerned { Err(failure(cause)) } else { Ok(()) })
}

/// Any thread may ask at any time.
pub fn is_supported() -> bool {
    is_watched() || Phase::Unstarted.is_now() && Settings::from_env().is_ok_and(|settings| settings.takes_gpu_memory())
}

#[mpi(native(MPIX_Query_cuda_support))]
fn query_cuda() -> i32 {
    is_supported().into()
}

#[mpi(mpich_only(MPIX_Query_hip_support), mpich_only(MPIX_Query_ze_support), open_mpi_only(MPIX_Query_rocm_support))]
fn query_another() -> i32 {
    0
}

fn no_stream() -> Result<()> {
    fail!(ERR_OTHER, "there is no GPU stream to enqueue on, since Tutti has no stream communicators")
}

#[mpi(mpich_only(MPIX_Isend_enqueue))]
fn enqueue_send(
    _buf: SendBuf,
    _count: Count,
    _datatype: Type,
    _dest: i32,
    _tag: i32,
    _comm: Comm,
    _request: Out<Request>,
) -> Result<()> {
    no_stream()
}

#[mpi(mpich_only(MPIX_Irecv_enqueue))]
fn enqueue_receive(
    _buf: RecvBuf,
    _count: Count,
    _datatype: Type,
    _source: i32,
    _tag: i32,
    _comm: Comm,
    _request: Out<Request>,
) -> Result<()> {
    no_stream()
}

#[mpi(mpich_only(MPIX_Waitall_enqueue))]
fn enqueue_wait(_count: usize, _array_of_requests: ArrayMut<Request>, _array_of_statuses: StatusesOut) -> Result<()> {
    no_stream()
}
