//! The value of an attribute as each language sees it, and the functions that copy and delete it.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::transmute;
use std::ptr;
use std::rc::Rc;

use crate::abi::{self, Handle, Language};
use crate::failure::{Failure, Result};
use crate::kind::{Address, Callback};
use crate::state::GATE;

type CopyFn = unsafe extern "C-unwind" fn(usize, i32, *mut c_void, *mut c_void, *mut *mut c_void, *mut i32) -> i32;
type DeleteFn = unsafe extern "C-unwind" fn(usize, i32, *mut c_void, *mut c_void) -> i32;

/// Fortran passes everything by reference, and the error code last. An `INTEGER` is the low end of a wider integer.
type FortranCopyFn =
    unsafe extern "C-unwind" fn(&mut usize, &mut i32, &mut isize, &mut isize, &mut isize, &mut i32, &mut i32);
type FortranDeleteFn = unsafe extern "C-unwind" fn(&mut usize, &mut i32, &mut isize, &mut isize, &mut i32);

pub type CommCopyFn = Callback<CopyFn>;
pub type CommDeleteFn = Callback<DeleteFn>;
pub type TypeCopyFn = Callback<CopyFn>;
pub type TypeDeleteFn = Callback<DeleteFn>;
pub type WinCopyFn = Callback<CopyFn>;
pub type WinDeleteFn = Callback<DeleteFn>;

#[derive(Clone)]
pub enum Stored {
    /// Set from C. Fortran sees the address as a number.
    Address(Address),
    /// Set from Fortran. C sees where the number is, and reads an `int` or an `MPI_Aint` there.
    Number(Rc<Cell<isize>>),
}

impl Stored {
    pub fn number(value: isize) -> Self {
        Self::Number(Rc::new(value.into()))
    }

    pub fn in_c(&self) -> *mut c_void {
        match self {
            Self::Address(address) => address.0,
            Self::Number(number) => number.as_ptr().cast(),
        }
    }

    pub fn in_fortran(&self) -> isize {
        match self {
            Self::Address(address) => address.0 as isize,
            Self::Number(number) => number.get(),
        }
    }

    /// A value of the same sort.
    fn with(&self, value: isize) -> Self {
        match self {
            Self::Address(_) => Self::Address(Address(value as *mut c_void)),
            Self::Number(_) => Self::number(value),
        }
    }
}

pub struct Callbacks {
    pub language: Language,
    pub copy: Callback<CopyFn>,
    pub delete: Callback<DeleteFn>,
    /// In Fortran, a number.
    pub extra_state: Address,
}

impl Callbacks {
    /// The value that a duplicate of `owner` gets, if any.
    pub fn copy(&self, owner: Handle, mut key: i32, value: &Stored) -> Result<Option<Stored>> {
        let Some(copy) = self.copy.optional() else { return Ok(None) };
        if Some(self.copy.address) == abi::DUP_FN_SENTINEL {
            return Ok(Some(value.clone()));
        }
        let mut owner = self.language.handle(owner);
        let (extra, mut flag, mut code) = (self.extra_state.0, 0, abi::SUCCESS);
        let new = if self.language == Language::C {
            let (old, mut new) = (value.in_c(), ptr::null_mut());
            // SAFETY: the user gave this function for attributes under this key.
            code = GATE.outside(|| unsafe { copy(owner, key, extra, old, &mut new, &mut flag) });
            if new == old { value.with(value.in_fortran()) } else { Stored::Address(Address(new)) }
        } else {
            let (mut extra, mut old, mut new) = (extra as isize, value.in_fortran(), 0);
            // SAFETY: the same, and it is a Fortran subroutine.
            GATE.outside(|| unsafe {
                let copy = transmute::<CopyFn, FortranCopyFn>(copy);
                copy(&mut owner, &mut key, &mut extra, &mut old, &mut new, &mut flag, &mut code);
            });
            match (self.language, new as i32) {
                // The function saw only the low end of the old value.
                (Language::OldFortran, new) if new == old as i32 => value.with(old),
                (Language::OldFortran, new) => value.with(new as isize),
                _ => value.with(new),
            }
        };
        Failure::from_callback(code, "an attribute's copy function")?;
        Ok((flag != 0).then_some(new))
    }

    pub fn delete(&self, owner: Handle, mut key: i32, value: &Stored) -> Result<()> {
        let Some(delete) = self.delete.optional() else { return Ok(()) };
        let (extra, in_c, mut in_fortran) = (self.extra_state.0, value.in_c(), value.in_fortran());
        let (mut owner, mut code) = (self.language.handle(owner), abi::SUCCESS);
        // SAFETY: the user gave this function, in this language, for attributes under this key.
        GATE.outside(|| unsafe {
            if self.language == Language::C {
                code = delete(owner, key, in_c, extra);
            } else {
                let delete = transmute::<DeleteFn, FortranDeleteFn>(delete);
                delete(&mut owner, &mut key, &mut in_fortran, &mut (extra as isize), &mut code);
            }
        });
        Failure::from_callback(code, "an attribute's delete function")
    }
}
