//! The layouts and data symbols of the MPICH ABI.

mod sections;

use std::ffi::c_void;
use std::ptr;

use tutti_datatype::StructBounds;
use tutti_export::mpi;

pub use super::plain::*;
use crate::failure::{Result, fail};
use crate::kind::Out;

pub type Handle = u32;

/// What `MPI_Abi_get_version` gives in a library that does not have the standard ABI.
pub const ABI_VERSION: i32 = -1;
pub const ABI_SUBVERSION: i32 = -1;

/// A small number that tells the predefined handles of one kind apart. The pair types, which have the top bit set, have
/// the same low bits as other datatypes.
#[inline]
pub const fn predefined_index(handle: Handle) -> usize {
    (handle.rotate_left(1) & 0xff) as usize
}

/// `MPI_Status`, which is also the layout of both Fortran statuses.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub private: [u32; 2],
    pub source: i32,
    pub tag: i32,
    pub error: i32,
}

pub const STRUCT_BOUNDS: StructBounds = StructBounds::Mpich;

/// Whether a communicator that has never had or reported an error handler uses that of `MPI_COMM_WORLD`. Programs that
/// are built for MPICH count on it.
pub const WORLD_LENDS_ITS_HANDLER: bool = true;

/// The value of `MPI_COMM_DUP_FN` and its kin, if it is not a function to call.
pub const DUP_FN_SENTINEL: Option<isize> = None;

/// The type of split that groups ranks by a folder which they share, if the ABI has one.
pub const COMM_TYPE_NEIGHBORHOOD: Option<i32> = Some(super::MPIX_COMM_TYPE_NEIGHBORHOOD);

/// The classes and meanings of a rank's death, of a receive that it interrupts, and of a revocation.
pub const FAULT_CLASSES: [(i32, &str); 3] = [
    (super::MPIX_ERR_PROC_FAILED, "a process has failed"),
    (super::MPIX_ERR_PROC_FAILED_PENDING, "a process has failed, and the request is pending"),
    (super::MPIX_ERR_REVOKED, "the communicator has been revoked"),
];

#[mpi(mpich_only(MPIX_GPU_query_support), pure)]
fn query_gpu_support(gpu_type: i32, is_supported: Out<bool>) -> Result<()> {
    if ![super::MPIX_GPU_SUPPORT_CUDA, super::MPIX_GPU_SUPPORT_ZE, super::MPIX_GPU_SUPPORT_HIP].contains(&gpu_type) {
        fail!(ERR_ARG, "gpu_type is {gpu_type}, which is no MPIX_GPU_SUPPORT constant");
    }
    is_supported.give(gpu_type == super::MPIX_GPU_SUPPORT_CUDA && crate::gpu::is_supported())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Dup_fn(
    _object: Handle,
    _keyval: i32,
    _extra_state: *mut c_void,
    value: *mut c_void,
    copy: *mut *mut c_void,
    flag: *mut i32,
) -> i32 {
    // SAFETY: whoever calls a copy function passes places for the copy and the flag.
    unsafe { (*copy, *flag) = (value, 1) };
    super::SUCCESS
}

// These variables hold addresses that only have to differ from any array's. An executable may have its own copy of a
// variable, which starts with our value, so arguments are compared with the value and never with the variable.
pub const UNWEIGHTED: isize = 10;
pub const WEIGHTS_EMPTY: isize = 11;
pub const T_PVAR_ALL_HANDLES: isize = 1;

macro_rules! variables {
    ($($name:ident = $address:expr;)*) => {$(
        #[unsafe(no_mangle)]
        static mut $name: *mut c_void = ptr::without_provenance_mut($address as usize);
    )*};
}

variables! {
    MPI_UNWEIGHTED = UNWEIGHTED;
    MPI_WEIGHTS_EMPTY = WEIGHTS_EMPTY;
    MPI_T_PVAR_ALL_HANDLES = T_PVAR_ALL_HANDLES;
    // A Fortran library stores the addresses of its own sentinels in these.
    MPI_F_STATUS_IGNORE = super::STATUS_IGNORE;
    MPI_F_STATUSES_IGNORE = super::STATUSES_IGNORE;
    MPIR_C_MPI_UNWEIGHTED = UNWEIGHTED;
    MPIR_C_MPI_WEIGHTS_EMPTY = WEIGHTS_EMPTY;
}

macro_rules! objects {
    ($($name:ident: $type:ty = $value:expr;)*) => {$(
        #[unsafe(no_mangle)]
        static mut $name: $type = $value;
    )*};
}

// Programs that use the module `mpi_f08` pass the addresses of the first four.
objects! {
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: [i32; 5] = [0; 5];
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: [i32; 5] = [0; 5];
    MPIR_F08_MPI_IN_PLACE: i32 = 0;
    MPIR_F08_MPI_BOTTOM: i32 = 0;
    MPI_F08_STATUS_IGNORE: *mut [i32; 5] = &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    MPI_F08_STATUSES_IGNORE: *mut [i32; 5] = &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    MPIR_fortran_true: i32 = 1;
    MPIR_fortran_false: i32 = 0;
}
