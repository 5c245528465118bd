//! What is particular to Open MPI's ABI. A handle is a pointer in C and a number in Fortran, so each passes through a copy.

use std::ffi::CStr;

use smallvec::SmallVec;

use crate::entry::*;
use crate::sentinel::{self, Sentinel};
pub use crate::text::programs;
use crate::{NULL, Ref, abi};

pub type Handle = usize;

pub fn comm_in_c(comm: i32) -> Handle {
    PMPI_Comm_f2c(comm)
}

pub fn datatype_in_fortran(datatype: Handle) -> i32 {
    PMPI_Type_c2f(datatype)
}

type InC = extern "C-unwind" fn(i32) -> Handle;
type InFortran = extern "C-unwind" fn(Handle) -> i32;

/// Handles that C may read and change. Those that it leaves alone are not written, since they may be constants.
pub struct Handles {
    numbers: Ref,
    in_c: SmallVec<[Handle; 16]>,
    from_fortran: InC,
    to_fortran: InFortran,
}

impl Handles {
    #[inline(always)]
    pub unsafe fn new(numbers: Ref, len: usize, from_fortran: InC, to_fortran: InFortran) -> Self {
        // SAFETY: the caller's promise.
        let in_c = unsafe { numbers.slice::<i32>(len) }.iter().map(|&number| from_fortran(number)).collect();
        Self { numbers, in_c, from_fortran, to_fortran }
    }

    #[inline(always)]
    pub fn place(&mut self) -> Ref {
        self.in_c.as_mut_slice().into()
    }
}

impl Drop for Handles {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: they were read from there.
        for (number, &handle) in unsafe { self.numbers.slice::<i32>(self.in_c.len()) }.iter_mut().zip(&self.in_c) {
            if (self.from_fortran)(*number) != handle {
                *number = (self.to_fortran)(handle);
            }
        }
    }
}

/// The length of an array. C reports one that is negative.
pub unsafe fn length(count: Ref) -> usize {
    // SAFETY: the caller's promise.
    unsafe { count.read::<i32>() }.max(0) as usize
}

pub fn is_in_place(buffer: Ref) -> bool {
    sentinel::in_c(buffer) == Ref::at(abi::IN_PLACE)
}

/// The number that a C procedure gives of a communicator, or 0 if it fails.
unsafe fn ask(comm: Ref, procedure: unsafe extern "C-unwind" fn(Handle, Ref) -> i32) -> i32 {
    let mut answer = 0;
    // SAFETY: the caller's promise.
    unsafe { procedure(comm_in_c(comm.read()), (&mut answer).into()) };
    answer
}

/// How many ranks an alltoall exchanges with.
pub unsafe fn peers(comm: Ref) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        ask(comm, if ask(comm, PMPI_Comm_test_inter) == 0 { PMPI_Comm_size } else { PMPI_Comm_remote_size }) as usize
    }
}

/// How many neighbours this rank receives from, and how many it sends to.
pub unsafe fn degrees(comm: Ref) -> (usize, usize) {
    let (mut sources, mut destinations) = (0, 0);
    // SAFETY: the caller's promise.
    unsafe {
        let in_c = comm_in_c(comm.read());
        match ask(comm, PMPI_Topo_test) {
            abi::CART => sources = 2 * ask(comm, PMPI_Cartdim_get),
            abi::GRAPH => _ = PMPI_Graph_neighbors_count(in_c, ask(comm, PMPI_Comm_rank), (&mut sources).into()),
            abi::DIST_GRAPH => {
                PMPI_Dist_graph_neighbors_count(
                    in_c,
                    (&mut sources).into(),
                    (&mut destinations).into(),
                    (&mut 0).into(),
                );
                return (sources as usize, destinations as usize);
            }
            _ => {}
        }
    }
    (sources as usize, sources as usize)
}

pub const LIBRARY: &CStr = c"libmpi_mpifh.so.40";
pub const COMMONS: &CStr = c"libtutti_open_mpi_commons.so";

std::arch::global_asm!(".set OPEN_MPI, 1", include_str!("commons.s"), options(raw));

/// Each has a common block of its own, which `mpi_f08` uses too.
macro_rules! block {
    ($name:literal) => {
        Sentinel(concat!("mpi_fortran_", $name), 0, concat!("mpi_fortran_", $name, "_"))
    };
}

pub const STATUS: Sentinel = block!("status_ignore");
pub const STATUSES: Sentinel = block!("statuses_ignore");

/// Each sentinel, and what C takes for it.
pub fn sentinels() -> [(Sentinel, Ref); 9] {
    [
        (block!("bottom"), Ref::at(abi::BOTTOM)),
        (block!("in_place"), Ref::at(abi::IN_PLACE)),
        (STATUS, Ref::at(abi::STATUS_IGNORE)),
        (STATUSES, Ref::at(abi::STATUSES_IGNORE)),
        (block!("errcodes_ignore"), NULL),
        (block!("argvs_null"), NULL),
        (block!("argv_null"), NULL),
        (block!("unweighted"), Ref::at(abi::UNWEIGHTED)),
        (block!("weights_empty"), Ref::at(abi::WEIGHTS_EMPTY)),
    ]
}
