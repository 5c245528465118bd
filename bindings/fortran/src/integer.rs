//! Integers that C counts from 0, or holds in more bits.

use crate::{Ref, abi};

/// An index that the call gives, unless it gives `MPI_UNDEFINED`.
pub struct Index<'a>(&'a mut i32);

impl Index<'_> {
    #[inline]
    pub unsafe fn new(index: Ref) -> Self {
        // SAFETY: the caller's promise.
        let index = unsafe { &mut index.slice(1)[0] };
        *index = abi::UNDEFINED;
        Self(index)
    }

    #[inline]
    pub fn place(&mut self) -> Ref {
        self.0.into()
    }
}

impl Drop for Index<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.0 += i32::from(*self.0 >= 0);
    }
}

/// The indices that the call gives, and the place where it says how many.
pub struct Indices {
    array: Ref,
    outcount: Ref,
}

impl Indices {
    pub unsafe fn new(array: Ref, outcount: Ref) -> Self {
        // SAFETY: the caller's promise. A call that fails early leaves this count.
        unsafe { outcount.write(0) };
        Self { array, outcount }
    }

    pub fn place(&self) -> Ref {
        self.array
    }
}

impl Drop for Indices {
    fn drop(&mut self) {
        // SAFETY: the call has written this many, or `MPI_UNDEFINED` for none.
        let indices = unsafe { self.array.slice::<i32>(self.outcount.read::<i32>().max(0) as usize) };
        indices.iter_mut().for_each(|index| *index += 1);
    }
}

/// An `INTEGER` that C reads or writes as 64 bits.
pub struct Widened {
    narrow: Ref,
    wide: u64,
}

impl Widened {
    pub unsafe fn new(narrow: Ref) -> Self {
        // SAFETY: the caller's promise.
        Self { narrow, wide: unsafe { narrow.read::<u32>() }.into() }
    }

    pub fn place(&mut self) -> Ref {
        (&mut self.wide).into()
    }
}

impl Drop for Widened {
    fn drop(&mut self) {
        // SAFETY: it was read from there.
        unsafe { self.narrow.write(self.wide as u32) }
    }
}

/// An array of `count` default integers as addresses.
pub unsafe fn widened(array: Ref, count: Ref) -> Vec<i64> {
    // SAFETY: the caller's promise.
    unsafe { array.slice::<i32>(count.read::<i32>().max(0) as usize) }.iter().map(|&each| each.into()).collect()
}

/// Without `mpi_f08`, the argument that would take a detached buffer's address need not have room for one.
pub fn unused(_buffer_addr: Ref, spare: &mut usize) -> Ref {
    spare.into()
}
