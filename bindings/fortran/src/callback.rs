//! The C functions that call a Fortran program's, for generalized requests and data representations, and the
//! predefined callbacks. The C library itself calls operations and error handlers in either language.

use std::mem::transmute;

use crate::layout::datatype_in_fortran;
use crate::{Handle, NULL, Ref, abi};

/// Calls a subroutine with references to the arguments and then to an error code, which it returns.
macro_rules! call {
    ($subroutine:expr, $($argument:expr),*) => {{
        let mut code = abi::SUCCESS;
        // SAFETY: the user gave a subroutine with these arguments.
        unsafe {
            let subroutine: unsafe extern "C-unwind" fn($(call!(@type $argument),)* &mut i32) = transmute($subroutine);
            subroutine($(Ref::from($argument),)* &mut code);
        }
        code
    }};
    (@type $argument:expr) => { Ref };
}

pub struct Request {
    query: Ref,
    free: Ref,
    cancel: Ref,
    /// The user's own variable: programs count on seeing what the callbacks do to it, as they can in other libraries.
    extra_state: Ref,
}

pub fn request(query: Ref, free: Ref, cancel: Ref, extra_state: Ref) -> Ref {
    Box::leak(Box::new(Request { query, free, cancel, extra_state })).into()
}

pub extern "C-unwind" fn query_fn(request: &Request, status: Ref) -> i32 {
    call!(request.query, request.extra_state, status)
}

pub extern "C-unwind" fn free_fn(request: Box<Request>) -> i32 {
    call!(request.free, request.extra_state)
}

pub extern "C-unwind" fn cancel_fn(request: &Request, mut complete: i32) -> i32 {
    call!(request.cancel, request.extra_state, &mut complete)
}

pub struct Representation {
    read: Ref,
    write: Ref,
    extent: Ref,
    extra_state: isize,
}

/// A representation lasts as long as the process.
pub unsafe fn representation(read: Ref, write: Ref, extent: Ref, extra_state: Ref) -> Ref {
    // SAFETY: the caller's promise.
    Box::leak(Box::new(Representation { read, write, extent, extra_state: unsafe { extra_state.read() } })).into()
}

/// The C library passes a count in 64 bits, of which the subroutine may read the low half.
type Conversion = extern "C-unwind" fn(Ref, Handle, i64, Ref, i64, &Representation) -> i32;

macro_rules! conversions {
    ($($name:ident calls $field:ident;)*) => {$(
        pub extern "C-unwind" fn $name(
            user: Ref, datatype: Handle, mut count: i64, file: Ref, mut position: i64, of: &Representation,
        ) -> i32 {
            call!(of.$field, user, &mut datatype_in_fortran(datatype), &mut count, file, &mut position, &mut { of.extra_state })
        }
    )*};
}

conversions! {
    read_conversion_fn calls read;
    write_conversion_fn calls write;
}

pub extern "C-unwind" fn dtype_file_extent_fn(datatype: Handle, extent: Ref, of: &Representation) -> i32 {
    call!(of.extent, &mut datatype_in_fortran(datatype), extent, &mut { of.extra_state })
}

/// `caller`, or null if `subroutine` is `MPI_CONVERSION_FN_NULL`.
pub fn conversion(subroutine: Ref, caller: Conversion) -> Ref {
    // A program that is not position-independent has an address of its own for each name.
    unsafe extern "C" {
        fn mpi_conversion_fn_null_();
        fn mpi_conversion_fn_null_c_();
        fn __mpi_f08_callbacks_MOD_mpi_conversion_fn_null();
        fn __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c();
    }
    let nulls = [
        mpi_conversion_fn_null_,
        mpi_conversion_fn_null_c_,
        __mpi_f08_callbacks_MOD_mpi_conversion_fn_null,
        __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c,
    ];
    if nulls.iter().any(|&null| Ref(null as _) == subroutine) { NULL } else { Ref(caller as _) }
}

/// Only its address has a meaning.
#[unsafe(no_mangle)]
extern "C" fn tutti_null_conversion(_: Ref, _: Ref, _: Ref, _: Ref, _: Ref, _: Ref, ierror: &mut i32) {
    *ierror = abi::ERR_CONVERSION;
}

#[unsafe(no_mangle)]
extern "C" fn tutti_dup(_: Ref, _: Ref, _: Ref, old: &isize, new: &mut isize, flag: &mut i32, ierror: &mut i32) {
    (*new, *flag, *ierror) = (*old, 1, abi::SUCCESS);
}

#[unsafe(no_mangle)]
extern "C" fn tutti_dup_integer(_: Ref, _: Ref, _: Ref, old: &i32, new: &mut i32, flag: &mut i32, ierror: &mut i32) {
    (*new, *flag, *ierror) = (*old, 1, abi::SUCCESS);
}

#[unsafe(no_mangle)]
extern "C" fn tutti_null_copy(_: Ref, _: Ref, _: Ref, _: Ref, _: Ref, flag: &mut i32, ierror: &mut i32) {
    (*flag, *ierror) = (0, abi::SUCCESS);
}

#[unsafe(no_mangle)]
extern "C" fn tutti_null_delete(_: Ref, _: Ref, _: Ref, _: Ref, ierror: &mut i32) {
    *ierror = abi::SUCCESS;
}
