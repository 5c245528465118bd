//! The kinds of parameter that are not objects: how each is decoded from C and checked.
//!
//! Decoding is the one unsafe step. It takes the caller's word that a pointer is what the standard says, and the kinds'
//! methods rest on that. A body, for its part, passes only lengths that the standard gives for the argument.

mod buffer;
mod pointer;
mod status;
mod text;
mod wide;

pub use buffer::*;
pub use pointer::*;
pub use status::*;
pub use text::*;
pub use wide::*;

use std::marker::PhantomData;

use crate::abi;
use crate::failure::{Result, refuse};

/// A kind that can be made from a C argument of type `C`.
pub trait Decode<C>: Sized {
    /// Checks the argument `name`.
    ///
    /// # Safety
    /// A pointer must be null, one of the standard's special values, or valid for what the procedure does with it.
    unsafe fn decode(raw: C, name: &'static str) -> Result<Self>;
}

/// A kind that C passes by value, and so can be stored in an array or an output.
pub trait Value: Sized {
    type C: Copy;

    fn from_c(raw: Self::C, name: &'static str) -> Result<Self>;

    /// What the library takes a value in the caller's memory for. Only a handle may [differ](abi::import).
    #[inline(always)]
    fn import(stored: Self::C) -> Self::C {
        stored
    }

    /// The other way.
    #[inline(always)]
    fn export(value: Self::C) -> Self::C {
        value
    }
}

impl<T: Value> Decode<T::C> for T {
    #[inline(always)]
    unsafe fn decode(raw: T::C, name: &'static str) -> Result<T> {
        T::from_c(raw, name)
    }
}

/// Implements [`Value`] with an expression of the raw value and the parameter's name.
macro_rules! value {
    (handle $kind:ty: $c:ty = |$raw:ident, $name:pat_param| $decoded:expr) => {
        $crate::kind::value!($kind: $c = |$raw, $name| $decoded, import, export);
    };
    ($kind:ty: $c:ty = |$raw:ident, $name:pat_param| $decoded:expr $(, $translation:ident)*) => {
        impl $crate::kind::Value for $kind {
            type C = $c;

            #[inline(always)]
            fn from_c($raw: $c, $name: &'static str) -> $crate::failure::Result<Self> {
                $decoded
            }

            $(#[inline(always)]
            fn $translation(handle: $c) -> $c {
                $crate::abi::$translation(handle)
            })*
        }
    };
}
pub(crate) use value;

value!(i32: i32 = |raw, _| Ok(raw));
value!(i64: i64 = |raw, _| Ok(raw));
value!(bool: i32 = |raw, _| Ok(raw != 0));
value!(isize: i64 = |raw, _| Ok(raw as isize));
value!(usize: i32 = |raw, name| non_negative(abi::ERR_COUNT, name, raw));

/// A number of elements, which has 64 bits in the `_c` twin. Plain `usize` is a count that stays an `int`.
pub type Count = usize;
/// A signed number of elements, which has 64 bits in the `_c` twin.
pub type Stride = i64;
pub type Aint = isize;
/// An `MPI_Aint` that is an `MPI_Count` in the `_c` twin.
pub type Extent = isize;
/// A position in an array, which Fortran counts from 1.
pub type Index = i32;
/// An `int` that further arguments may follow, which is harmless in the C conventions of our targets.
pub type Variadic = i32;
/// A handle or number that is passed on unchecked.
pub type Raw<T> = <T as Value>::C;

impl Decode<i64> for Count {
    #[inline(always)]
    unsafe fn decode(raw: i64, name: &'static str) -> Result<Self> {
        non_negative(abi::ERR_COUNT, name, raw)
    }
}

impl Decode<i32> for Stride {
    unsafe fn decode(raw: i32, _: &'static str) -> Result<Self> {
        Ok(raw.into())
    }
}

#[inline(always)]
pub fn non_negative(class: i32, name: &str, value: impl Into<i64>) -> Result<usize> {
    let value = value.into();
    usize::try_from(value).map_err(|_| refuse(class, name, value, "which is negative"))
}

/// An argument that is checked only if the body asks for it, such as one that matters only at the root.
pub struct Lazy<T: Value> {
    pub raw: T::C,
    name: &'static str,
    kind: PhantomData<T>,
}

impl<T: Value> Value for Lazy<T> {
    type C = T::C;

    #[inline(always)]
    fn from_c(raw: T::C, name: &'static str) -> Result<Self> {
        Ok(Self { raw, name, kind: PhantomData })
    }

    #[inline(always)]
    fn import(stored: T::C) -> T::C {
        T::import(stored)
    }
}

impl<T: Value> Lazy<T> {
    #[inline]
    pub fn get(&self) -> Result<T> {
        T::from_c(self.raw, self.name)
    }
}

/// A [`Count`] that is checked only if the body asks for it.
#[derive(Clone, Copy)]
pub struct LazyCount {
    raw: i64,
    name: &'static str,
}

impl LazyCount {
    #[inline(always)]
    pub fn get(self) -> Result<Count> {
        non_negative(abi::ERR_COUNT, self.name, self.raw)
    }
}

value!(LazyCount: i64 = |raw, name| Ok(LazyCount { raw, name }));

impl Decode<i32> for LazyCount {
    #[inline(always)]
    unsafe fn decode(raw: i32, name: &'static str) -> Result<Self> {
        Ok(Self { raw: raw.into(), name })
    }
}

/// An argument whose failure the body reports, as a collective on a file must so that the other ranks hear of it.
pub struct Deferred<T>(pub Result<T>);

impl<T: Decode<C>, C> Decode<C> for Deferred<T> {
    unsafe fn decode(raw: C, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(unsafe { T::decode(raw, name) }))
    }
}
