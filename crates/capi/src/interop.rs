//! Handles as integers, which is how Fortran sees them, and the identity of the ABI.

use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::failure::Result;
use crate::info::{self, Info};
use crate::kind::Out;

/// Every handle's value fits in 32 bits.
#[mpi(Handle_toint, mpich_only(Handle_c2f))]
fn to_int(handle: Handle) -> i32 {
    handle as i32
}

#[mpi(Handle_fromint, mpich_only(Handle_f2c))]
fn from_int(handle: i32) -> Handle {
    handle as u32 as Handle
}

#[mpi(Abi_get_version, pure)]
fn abi_version(abi_major: Out<i32>, abi_minor: Out<i32>) -> Result<()> {
    abi_major.set(abi::ABI_VERSION);
    abi_minor.give(abi::ABI_SUBVERSION)
}

#[mpi(Abi_get_info, anytime)]
fn abi_info(info: Out<Info>) -> Result<()> {
    let mut sizes = tutti_core::Info::new();
    for key in ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"] {
        sizes.set(key, &size_of::<i64>().to_string());
    }
    info.give(info::insert(sizes)?)
}
