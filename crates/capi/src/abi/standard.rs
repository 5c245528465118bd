//! The layouts of the MPI 5.0 standard ABI.

use tutti_datatype::StructBounds;

pub use super::plain::*;

pub type Handle = usize;

/// A small number that tells the predefined handles of one kind apart.
#[inline]
pub const fn predefined_index(handle: Handle) -> usize {
    handle & 0xff
}

/// `MPI_Status`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub private: [u32; 2],
    _unused: [u32; 3],
}

pub const STRUCT_BOUNDS: StructBounds = StructBounds::Standard;

/// Whether a communicator that has never had or reported an error handler uses that of `MPI_COMM_WORLD`.
pub const WORLD_LENDS_ITS_HANDLER: bool = false;

/// The value of `MPI_COMM_DUP_FN` and its kin, if it is not a function to call.
pub const DUP_FN_SENTINEL: Option<isize> = Some(super::DUP_FN);

/// The type of split that groups ranks by a folder which they share, if the ABI has one.
pub const COMM_TYPE_NEIGHBORHOOD: Option<i32> = None;

/// The nearest that this ABI has to the classes of a rank's death, of a receive that it interrupts, and of a revocation.
pub const FAULT_CLASSES: [(i32, &str); 3] =
    [(super::ERR_PROC_ABORTED, ""), (super::ERR_PENDING, ""), (super::ERR_COMM, "")];
