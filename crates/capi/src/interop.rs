//! Handles as integers, which is how Fortran sees them, and the identity of the ABI.

use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::failure::{Result, fail};
use crate::info::{self, Hints, Info};
use crate::kind::{Address, Data, Out};
use crate::state::state;
use crate::table::Kind;

/// The Fortran types whose sizes depend on the compiler. Tutti's datatypes are those of gfortran.
const FORTRAN_DEFAULTS: [(&str, Handle); 4] = [
    ("logical", abi::LOGICAL),
    ("integer", abi::INTEGER),
    ("real", abi::REAL),
    ("double_precision", abi::DOUBLE_PRECISION),
];
/// The optional Fortran types, for all of which there is a datatype.
const FORTRAN_SIZED: [(&str, &[usize]); 4] = [
    ("logical", &LOGICAL_SIZES),
    ("integer", &[1, 2, 4, 8, 16]),
    ("real", &[2, 4, 8, 16]),
    ("complex", &[4, 8, 16, 32]),
];
const LOGICAL_SIZES: [usize; 5] = [1, 2, 4, 8, 16];

#[mpi(Handle_toint, native(Handle_c2f))]
fn to_int(handle: Handle) -> i32 {
    abi::to_fortran(handle)
}

#[mpi(Handle_fromint(Kind::Handle), native(Handle_f2c(Kind::Handle)))]
fn from_int(kind: Kind, handle: i32) -> Handle {
    abi::export(abi::from_fortran(kind.null(), handle))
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

/// Only the standard ABI has an answer. Which optional types exist in the others depends on the caller's header.
#[mpi(Abi_get_fortran_info, anytime)]
fn fortran_info(info: Out<Info>) -> Result<()> {
    if abi::ABI_VERSION < 0 {
        return info.give(abi::INFO_NULL);
    }
    let mut facts = tutti_core::Info::new();
    for (name, datatype) in FORTRAN_DEFAULTS {
        facts.set(&format!("mpi_{name}_size"), &state().types.get(datatype, name)?.core.size().to_string());
    }
    for (name, sizes) in FORTRAN_SIZED {
        sizes.iter().for_each(|size| facts.set(&format!("mpi_{name}{size}_supported"), "true"));
    }
    facts.set("mpi_double_complex_supported", "true");
    info.give(info::insert(facts)?)
}

#[mpi(Abi_get_fortran_booleans, anytime)]
fn fortran_booleans(logical_size: i32, logical_true: Data, logical_false: Data, is_set: Out<bool>) -> Result<()> {
    let Some(size) = LOGICAL_SIZES.into_iter().find(|&size| size as i32 == logical_size) else {
        fail!(ERR_ARG, "logical_size is {logical_size}, which is the size of no LOGICAL");
    };
    logical_true.write(&1_u128.to_le_bytes()[..size]);
    logical_false.write(&0_u128.to_le_bytes()[..size]);
    is_set.give(true)
}

fn fortran_is_known() -> Result<()> {
    fail!(ERR_ABI, "the properties of Fortran are set already, to those of gfortran")
}

#[mpi(Abi_set_fortran_info, anytime)]
fn set_fortran_info(_info: Hints) -> Result<()> {
    fortran_is_known()
}

#[mpi(Abi_set_fortran_booleans, anytime)]
fn set_fortran_booleans(_logical_size: i32, _logical_true: Address, _logical_false: Address) -> Result<()> {
    fortran_is_known()
}
