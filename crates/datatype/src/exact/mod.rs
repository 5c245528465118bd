//! Sums of floating-point numbers that are exact until they are rounded once, to nearest.
//!
//! A [`pair`] holds most partial sums in two doubles, and knows when it does not. An [`Accumulator`] holds any.
//! Every NaN that results is the same one, and a sum is -0 only if all its terms are.

mod accumulator;
mod array;
mod mode;
pub mod pair;

pub use accumulator::{Accumulator, OfNumbers, OfProducts};
pub use array::{dot, sum};

use crate::Basic;
use crate::basic::{Class, Number};

/// The format of a number, or of each part of a complex one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Single,
    Double,
}

impl Format {
    /// The format of `basic`, and how many numbers it is.
    pub fn of(basic: Basic) -> Option<(Self, usize)> {
        let (number, parts) = match basic.class() {
            Class::Real(number) => (number, 1),
            Class::Complex(number) => (number, 2),
            _ => return None,
        };
        [(Number::F32, Self::Single), (Number::F64, Self::Double)]
            .into_iter()
            .find(|it| it.0 == number)
            .map(|it| (it.1, parts))
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        if self == Self::Single { 4 } else { 8 }
    }

    /// Number `index` of an array, as a double.
    ///
    /// # Safety
    /// The array must have it. Nothing needs to be aligned.
    #[inline(always)]
    unsafe fn read(self, array: *const u8, index: usize) -> f64 {
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                Self::Single => array.cast::<f32>().add(index).read_unaligned().into(),
                Self::Double => array.cast::<f64>().add(index).read_unaligned(),
            }
        }
    }

    /// Stores `value`, rounded if need be.
    ///
    /// # Safety
    /// As for [`Self::read`].
    #[inline(always)]
    unsafe fn write(self, array: *mut u8, index: usize, value: f64) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                Self::Single => array.cast::<f32>().add(index).write_unaligned(value as f32),
                Self::Double => array.cast::<f64>().add(index).write_unaligned(value),
            }
        }
    }
}
