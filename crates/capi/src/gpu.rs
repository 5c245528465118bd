//! MPICH's extensions for GPUs, which programs bind when they load. Tutti uses no GPU, and says so.

use tutti_export::mpi;

use crate::abi;
use crate::comm::Comm;
use crate::datatype::Type;
use crate::failure::{Result, fail};
use crate::kind::{ArrayMut, Count, Out, RecvBuf, SendBuf, StatusesOut};
use crate::request::Request;

#[mpi(mpich_only(MPIX_GPU_query_support), pure)]
fn query_support(gpu_type: i32, is_supported: Out<bool>) -> Result<()> {
    if ![abi::MPIX_GPU_SUPPORT_CUDA, abi::MPIX_GPU_SUPPORT_ZE, abi::MPIX_GPU_SUPPORT_HIP].contains(&gpu_type) {
        fail!(ERR_ARG, "gpu_type is {gpu_type}, which is no MPIX_GPU_SUPPORT constant");
    }
    is_supported.give(false)
}

#[mpi(mpich_only(MPIX_Query_cuda_support), mpich_only(MPIX_Query_hip_support), mpich_only(MPIX_Query_ze_support))]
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
