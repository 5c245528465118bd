//! Other libraries' extensions for GPUs, which programs bind when they load. Tutti uses no GPU, and says so.

use tutti_export::mpi;

use crate::comm::Comm;
use crate::datatype::Type;
use crate::failure::{Result, fail};
use crate::kind::{ArrayMut, Count, Out, RecvBuf, SendBuf, StatusesOut};
use crate::request::Request;

#[mpi(
    native(MPIX_Query_cuda_support),
    mpich_only(MPIX_Query_hip_support),
    mpich_only(MPIX_Query_ze_support),
    open_mpi_only(MPIX_Query_rocm_support)
)]
fn is_supported() -> i32 {
    0
}

fn no_stream() -> Result<()> {
    fail!(ERR_OTHER, "there is no GPU stream to enqueue on, since Tutti does not use GPUs")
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
