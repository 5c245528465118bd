//! The layouts of Open MPI's ABI, which are the same in versions 4.1 and 5.0.

mod handles;
mod symbols;

pub use handles::*;
use tutti_datatype::StructBounds;

/// What `MPI_Abi_get_version` gives in a library that does not have the standard ABI.
pub const ABI_VERSION: i32 = -1;
pub const ABI_SUBVERSION: i32 = -1;

/// `MPI_Status`, which is also the layout of both Fortran statuses.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    cancelled: i32,
    /// A `size_t`, which Fortran need not align.
    bytes: [u8; 8],
}

impl Status {
    /// The bytes, and whether the operation was cancelled.
    #[inline]
    pub fn outcome(&self) -> (u64, bool) {
        (u64::from_ne_bytes(self.bytes), self.cancelled != 0)
    }

    #[inline]
    pub fn set_outcome(&mut self, bytes: u64, cancelled: bool) {
        (self.bytes, self.cancelled) = (bytes.to_ne_bytes(), cancelled.into());
    }
}

pub const STRUCT_BOUNDS: StructBounds = StructBounds::Standard;

/// Whether a communicator that has never had or reported an error handler uses that of `MPI_COMM_WORLD`.
pub const WORLD_LENDS_ITS_HANDLER: bool = false;

/// Whether an error's code is always its class. Programs that are built for Open MPI compare the two.
pub const CODES_ARE_CLASSES: bool = true;

/// How much greater a predefined attribute's key is in Fortran.
pub const FORTRAN_KEY_OFFSET: i32 = 0;

/// The value of `MPI_COMM_DUP_FN` and its kin, if it is not a function to call.
pub const DUP_FN_SENTINEL: Option<isize> = None;

/// The type of split that groups ranks by a folder which they share, if the ABI has one.
pub const COMM_TYPE_NEIGHBORHOOD: Option<i32> = None;

/// The types of split that stand for a resource, with its name: `OMPI_COMM_TYPE_HWTHREAD` to `OMPI_COMM_TYPE_HOST`.
pub const HARDWARE_SPLITS: &[(i32, &str)] = &[
    (1, "HWThread"),
    (2, "Core"),
    (3, "L1Cache"),
    (4, "L2Cache"),
    (5, "L3Cache"),
    (6, "Socket"),
    (7, "NUMA"),
    (8, "Machine"),
    (9, "Machine"),
];

/// The classes and meanings of a rank's death, of a receive that it interrupts, and of a revocation.
pub const FAULT_CLASSES: [(i32, &str); 3] = [
    (super::MPIX_ERR_PROC_FAILED, "a process has failed"),
    (super::MPIX_ERR_PROC_FAILED_PENDING, "a process has failed, and the request is pending"),
    (super::MPIX_ERR_REVOKED, "the communicator has been revoked"),
];
