//! What programs that were built against Open MPI import beside the standard's procedures and the handles.

use std::ffi::c_void;

use tutti_export::mpi;

use super::Handle;
use crate::abi::SUCCESS;
use crate::failure::Result;
use crate::info::Hints;
use crate::session::Session;

type Pointer = *mut c_void;

/// Defines the predefined callbacks for the attributes of one kind of object.
macro_rules! callbacks {
    ($($dup:ident $null_copy:ident $null_delete:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $dup(_: Handle, _: i32, _: Pointer, value: Pointer, copy: &mut Pointer, flag: &mut i32) -> i32 {
            (*copy, *flag) = (value, 1);
            SUCCESS
        }

        #[unsafe(no_mangle)]
        extern "C" fn $null_copy(_: Handle, _: i32, _: Pointer, _: Pointer, _: Pointer, flag: &mut i32) -> i32 {
            *flag = 0;
            SUCCESS
        }

        #[unsafe(no_mangle)]
        extern "C" fn $null_delete(_: Handle, _: i32, _: Pointer, _: Pointer) -> i32 {
            SUCCESS
        }
    )*};
}

callbacks! {
    OMPI_C_MPI_DUP_FN OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_NULL_DELETE_FN;
    OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_DELETE_FN;
    OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN;
    OMPI_C_MPI_WIN_DUP_FN OMPI_C_MPI_WIN_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_DELETE_FN;
}

macro_rules! variables {
    ($($($name:ident),+: $type:ty = $value:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        static mut $name: $type = $value;
    )+)*};
}

variables! {
    // Fortran code may ask for these common blocks and not for the Fortran library.
    mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_: i32 = 0;
    mpi_fortran_unweighted_, mpi_fortran_weights_empty_: i32 = 0;
    mpi_fortran_argv_null_, mpi_fortran_argvs_null_: u8 = 0;
    mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_: [i32; 6] = [0; 6];
    MPI_F_STATUS_IGNORE, MPI_F08_STATUS_IGNORE: *mut [i32; 6] = &raw mut mpi_fortran_status_ignore_;
    MPI_F_STATUSES_IGNORE, MPI_F08_STATUSES_IGNORE: *mut [i32; 6] = &raw mut mpi_fortran_statuses_ignore_;
    // Datatypes that Tutti lacks. A call that is given one says so.
    ompi_mpi_c_complex, ompi_mpi_ldblcplex, ompi_mpi_c_short_float_complex, ompi_mpi_cxx_sfltcplex: [u64; 64] = [0; 64];
}

/// Open MPI 4's header gives every C++ file classes that name these, whether or not it uses them.
macro_rules! removed_bindings {
    ($($symbol:literal),*) => {$(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn refuse() -> ! {
                crate::environment::abort("this program uses the C++ bindings, which MPI 3.0 removed", 1)
            }
        };
    )*};
}

removed_bindings!(
    "_ZN3MPI4CommC2Ev",
    "_ZN3MPI3Win4FreeEv",
    "_ZN3MPI8Datatype4FreeEv",
    "ompi_mpi_cxx_op_intercept",
    "ompi_op_set_cxx_callback"
);

/// Open MPI 5 has this beside the standard's calls. A session's hints are settled when it starts.
#[mpi(open_mpi_only(Session_set_info))]
fn session_set_info(_session: Session, _info: Hints) -> Result<()> {
    Ok(())
}
