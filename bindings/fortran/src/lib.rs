//! The Fortran library. Each entry point converts its arguments and calls the C library. It is built once for
//! MPICH's ABI and once for Open MPI's, and `layout` has what differs.
//!
//! `tutti_gen::fortran` writes the entry points, and the modules here are what they convert with. Everything rests on
//! the caller's word that an argument is what the standard says, which is the promise behind each `unsafe fn`.

#![allow(clippy::missing_safety_doc, reason = "one promise covers the crate")]

mod address_map;
mod callback;
mod integer;
#[cfg_attr(abi = "mpich", path = "mpich/mod.rs")]
#[cfg_attr(abi = "open_mpi", path = "open_mpi.rs")]
mod layout;
mod module;
mod sentinel;
mod text;

use std::ffi::c_void;

use layout::Handle;

#[allow(dead_code, reason = "the header has constants that the library never looks at")]
mod abi {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

#[allow(non_upper_case_globals, clippy::undocumented_unsafe_blocks)]
mod entry {
    use crate::integer::{Index, Indices, Widened, unused, widened};
    use crate::layout::*;
    use crate::module::derived_type;
    use crate::text::{Room, Text, TextOut, WordLists, Words};
    use crate::{NULL, Ref, callback, report, sentinel};

    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}

/// An argument, which Fortran passes by reference.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Ref(*mut c_void);

const NULL: Ref = Ref::at(0);

impl Ref {
    /// One of C's special addresses.
    const fn at(address: isize) -> Self {
        Self(address as *mut c_void)
    }

    #[inline(always)]
    unsafe fn read<T>(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.cast::<T>().read() }
    }

    #[inline(always)]
    unsafe fn write<T>(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.0.cast::<T>().write(value) }
    }

    unsafe fn slice<'a, T>(self, len: usize) -> &'a mut [T] {
        // SAFETY: the caller's promise, which says nothing of the address of an empty array.
        if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.0.cast(), len) } }
    }
}

impl<T: ?Sized> From<&mut T> for Ref {
    fn from(place: &mut T) -> Self {
        Self(std::ptr::from_mut(place).cast())
    }
}

/// Sets `ierror`, which is optional in `mpi_f08`.
#[inline(always)]
unsafe fn report(ierror: Ref, code: i32) {
    if ierror != NULL {
        // SAFETY: the caller's promise.
        unsafe { ierror.write(code) }
    }
}
