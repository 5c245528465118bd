//! What is particular to MPICH's ABI. Its handles are the same numbers in both languages.

mod section;

use std::ffi::CStr;

pub use section::{Call, Descriptor, Staged};

use crate::sentinel::{Sentinel, look_up};
use crate::{NULL, Ref, abi, report};

pub type Handle = u32;

pub fn comm_in_c(comm: i32) -> i32 {
    comm
}

pub fn datatype_in_fortran(datatype: Handle) -> i32 {
    datatype as i32
}

/// Ends the call if a step before the C procedure has raised an error.
macro_rules! attempt {
    ($ierror:ident, $step:expr) => {
        match $step {
            Ok(done) => done,
            Err(code) => return $crate::report($ierror, code),
        }
    };
}
pub(crate) use attempt;

#[unsafe(no_mangle)]
unsafe extern "C" fn tutti_sizeof(x: &Descriptor, size: &mut i32, ierror: Ref) {
    *size = x.element_bytes() as i32;
    // SAFETY: the caller's promise.
    unsafe { report(ierror, abi::SUCCESS) }
}

pub const LIBRARY: &CStr = c"libmpifort.so.12";
pub const COMMONS: &CStr = c"libtutti_commons.so";

std::arch::global_asm!(include_str!("../commons.s"), options(raw));

/// Defines variables of `mpi_f08`. The linker may move them to the program, so they too are looked up by name.
macro_rules! module_variables {
    ($($name:ident: $type:ty,)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__mpi_f08_link_constants_MOD_", stringify!($name)))]
            static mut VARIABLE: $type = 0;
        };
    )*};
}

module_variables! {
    mpi_argv_null: u8,
    mpi_argvs_null: u8,
    mpi_buffer_automatic: i32,
    mpi_errcodes_ignore: i32,
    mpi_unweighted: i32,
    mpi_weights_empty: i32,
}

// The C library has these.
unsafe extern "C" {
    safe static MPI_UNWEIGHTED: Ref;
    safe static MPI_WEIGHTS_EMPTY: Ref;
}

const BOTTOM: Sentinel = Sentinel("mpipriv1", 0, "MPIR_F08_MPI_BOTTOM");
const IN_PLACE: Sentinel = Sentinel("mpipriv1", 4, "MPIR_F08_MPI_IN_PLACE");
const AUTOMATIC: Sentinel = Sentinel("mpifcmba", 0, "__mpi_f08_link_constants_MOD_mpi_buffer_automatic");
pub const STATUS: Sentinel = Sentinel("mpipriv1", 8, "MPIR_F08_MPI_STATUS_IGNORE_OBJ");
pub const STATUSES: Sentinel = Sentinel("mpipriv2", 0, "MPIR_F08_MPI_STATUSES_IGNORE_OBJ");
const ERRCODES: Sentinel = Sentinel("mpipriv2", 20, "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore");
const ARGVS: Sentinel = Sentinel("mpiprivc", 0, "__mpi_f08_link_constants_MOD_mpi_argvs_null");
const ARGV: Sentinel = Sentinel("mpiprivc", 1, "__mpi_f08_link_constants_MOD_mpi_argv_null");
const UNWEIGHTED: Sentinel = Sentinel("mpifcmb5", 0, "__mpi_f08_link_constants_MOD_mpi_unweighted");
const WEIGHTS_EMPTY: Sentinel = Sentinel("mpifcmb9", 0, "__mpi_f08_link_constants_MOD_mpi_weights_empty");

/// Each sentinel, and what C takes for it.
pub fn sentinels() -> [(Sentinel, Ref); 10] {
    [
        (BOTTOM, Ref::at(abi::BOTTOM)),
        (IN_PLACE, Ref::at(abi::IN_PLACE)),
        (AUTOMATIC, Ref::at(abi::BUFFER_AUTOMATIC)),
        (STATUS, Ref::at(abi::STATUS_IGNORE)),
        (STATUSES, Ref::at(abi::STATUS_IGNORE)),
        (ERRCODES, NULL),
        (ARGVS, NULL),
        (ARGV, NULL),
        (UNWEIGHTED, MPI_UNWEIGHTED),
        (WEIGHTS_EMPTY, MPI_WEIGHTS_EMPTY),
    ]
}

/// The place for the address of a detached buffer, which may be that of `MPI_BUFFER_AUTOMATIC`.
pub struct Detached(pub Ref);

impl Detached {
    pub fn place(&self) -> Ref {
        self.0
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        // SAFETY: the caller of the procedure passed a `c_ptr`.
        unsafe {
            if self.0.read::<Ref>() == Ref::at(abi::BUFFER_AUTOMATIC) {
                self.0.write(look_up(libc::RTLD_DEFAULT, AUTOMATIC.2));
            }
        }
    }
}
