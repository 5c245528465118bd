//! Outputs, arrays, addresses and callbacks.

use std::cell::Cell;
use std::ffi::{CStr, OsString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::NonNull;
use std::{mem, slice};

use super::{Decode, Value};
use crate::failure::{Result, null_pointer};

/// Checks that the argument `name` points somewhere.
#[inline(always)]
pub fn non_null<T, C>(raw: *mut C, name: &str) -> Result<NonNull<T>> {
    NonNull::new(raw.cast()).ok_or_else(|| null_pointer(name))
}

/// A value in the caller's memory. It is a cell, since C may pass one variable as input and as output.
#[repr(transparent)]
pub struct Place<T: Value>(Cell<T::C>);

impl<T: Value> Place<T> {
    pub fn new(value: T::C) -> Self {
        Self(Cell::new(T::export(value)))
    }

    #[inline(always)]
    pub fn get(&self) -> T::C {
        T::import(self.0.get())
    }

    #[inline(always)]
    pub fn set(&self, value: T::C) {
        self.0.set(T::export(value));
    }
}

/// A place for one result.
pub struct Out<T: Value> {
    place: NonNull<T::C>,
    name: &'static str,
}

/// A place that holds an argument and takes a result.
pub type InOut<T> = Out<T>;

impl<T: Value, C> Decode<*mut C> for Out<T> {
    #[inline(always)]
    unsafe fn decode(raw: *mut C, name: &'static str) -> Result<Self> {
        Ok(Self { place: non_null(raw, name)?, name })
    }
}

impl<T: Value> Out<T> {
    #[inline]
    pub fn place(&self) -> &Place<T> {
        // SAFETY: decoding promised a place for the value, and a cell has the layout of its value.
        unsafe { self.place.cast().as_ref() }
    }

    #[inline]
    pub fn set(&self, value: impl Into<T::C>) {
        self.place().set(value.into());
    }

    /// Sets the result as the last step of a body.
    #[inline]
    pub fn give(&self, value: impl Into<T::C>) -> Result<()> {
        self.set(value);
        Ok(())
    }

    #[inline]
    pub fn raw(&self) -> T::C {
        self.place().get()
    }

    #[inline]
    pub fn get(&self) -> Result<T> {
        T::from_c(self.raw(), self.name)
    }
}

/// A place for a result that the caller may decline, by passing null.
pub struct Optional<T: Value>(pub Option<Out<T>>);

impl<T: Value, C> Decode<*mut C> for Optional<T> {
    unsafe fn decode(raw: *mut C, name: &'static str) -> Result<Self> {
        Ok(Self(NonNull::new(raw.cast()).map(|place| Out { place, name })))
    }
}

impl<T: Value> Optional<T> {
    pub fn set(&self, value: impl Into<T::C>) {
        self.0.as_ref().inspect(|place| place.set(value));
    }
}

/// An array, whose length the body knows. It may be null if it is empty or not significant.
pub struct Array<T: Value> {
    start: *mut T::C,
    pub name: &'static str,
}

/// An array that takes results.
pub type ArrayMut<T> = Array<T>;
/// Triplets of first rank, last rank and stride.
pub type Ranges = Array<[i32; 3]>;

super::value!([i32; 3]: [i32; 3] = |raw, _| Ok(raw));

impl<T: Value, C> Decode<*mut C> for Array<T> {
    #[inline(always)]
    unsafe fn decode(raw: *mut C, name: &'static str) -> Result<Self> {
        Ok(Self { start: raw.cast(), name })
    }
}

impl<T: Value> Array<T> {
    /// The first `len` entries.
    #[inline]
    pub fn places(&self, len: usize) -> Result<&[Place<T>]> {
        if len == 0 {
            return Ok(&[]);
        }
        // SAFETY: decoding promised an array as long as the standard says, and a cell has the layout of its value.
        Ok(unsafe { slice::from_raw_parts(non_null(self.start, self.name)?.as_ptr(), len) })
    }

    /// For comparing with the constants that stand in for an array.
    pub fn address(&self) -> isize {
        self.start as isize
    }

    /// Decodes the first `len` entries.
    pub fn read(&self, len: usize) -> Result<Vec<T>> {
        self.places(len)?.iter().map(|raw| T::from_c(raw.get(), self.name)).collect()
    }

    pub fn write(&self, values: &[T::C]) -> Result<()> {
        self.places(values.len())?.iter().zip(values).for_each(|(place, &value)| place.set(value));
        Ok(())
    }
}

/// A `void *` that the library keeps or compares but does not follow.
#[derive(Clone, Copy)]
pub struct Address(pub *mut c_void);

/// A `void *` that really is a `void **`, and takes an address.
pub type AddressOut = Out<Address>;

super::value!(Address: *mut c_void = |raw, _| Ok(Address(raw)));

/// A `void *` to a value whose type the body knows.
pub struct Data {
    start: NonNull<u8>,
}

pub type DataIn = Data;

impl Decode<*mut c_void> for Data {
    unsafe fn decode(raw: *mut c_void, name: &'static str) -> Result<Self> {
        Ok(Self { start: non_null(raw, name)? })
    }
}

impl Data {
    pub fn read<const N: usize>(&self) -> [u8; N] {
        // SAFETY: decoding promised a value of the type that the standard gives.
        unsafe { self.start.cast().read() }
    }

    pub fn read_text(&self) -> OsString {
        // SAFETY: the same, where that is a string that ends with a zero.
        OsString::from_vec(unsafe { CStr::from_ptr(self.start.as_ptr().cast()) }.to_bytes().into())
    }

    pub fn write(&self, bytes: &[u8]) {
        // SAFETY: decoding promised room for a value of the type that the standard gives.
        unsafe { self.start.as_ptr().copy_from(bytes.as_ptr(), bytes.len()) }
    }
}

/// The address of a user's function of type `F`, or one of the values that stand for a predefined one.
#[derive(Clone, Copy)]
pub struct Callback<F> {
    function: Option<F>,
    pub address: isize,
    name: &'static str,
}

impl<F: Copy> Decode<*mut c_void> for Callback<F> {
    unsafe fn decode(raw: *mut c_void, name: &'static str) -> Result<Self> {
        const { assert!(size_of::<Option<F>>() == size_of::<*mut c_void>()) };
        // SAFETY: `F` is the type of function pointer that the standard gives for this parameter.
        Ok(Self { function: unsafe { mem::transmute_copy(&raw) }, address: raw as isize, name })
    }
}

impl<F: Copy> Callback<F> {
    pub fn optional(self) -> Option<F> {
        self.function
    }

    pub fn required(self) -> Result<F> {
        self.function.ok_or_else(|| null_pointer(self.name))
    }
}
