//! Pointers to integers that have 32 bits in a procedure and 64 in its `_c` twin.

use super::{Array, Decode, Out, Place};
use crate::abi;
use crate::failure::{Result, fail};

/// Whether a procedure was called through its `_c` twin.
#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Narrow,
    Wide,
}

/// A place for a count.
pub enum CountOut {
    Narrow(Out<i32>),
    Wide(Out<i64>),
}

/// A position in a buffer of packed data, which a call moves on.
pub type Position = CountOut;
/// The same, as an `MPI_Aint` in the ordinary procedure.
pub type BytePosition = CountOut;

/// An array of integers of either width.
pub enum Integers {
    Narrow(Array<i32>),
    Wide(Array<i64>),
}

/// Numbers of elements.
pub type Counts = Integers;
/// Signed numbers of elements.
pub type Strides = Integers;
/// Displacements of blocks, which are `MPI_Aint` in the `_c` twin.
pub type Displs = Integers;
/// Displacements of blocks that are `MPI_Aint` in both twins.
pub type ByteDispls = Integers;
/// Displacements in bytes, which are `MPI_Count` in the `_c` twin.
pub type Extents = Array<isize>;

macro_rules! either_width {
    ($($kind:ident::$variant:ident($c:ty);)*) => {$(
        impl Decode<*mut $c> for $kind {
            #[inline(always)]
            unsafe fn decode(raw: *mut $c, name: &'static str) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { Decode::decode(raw, name) }.map(Self::$variant)
            }
        }
    )*};
}

either_width! {
    CountOut::Narrow(i32);
    CountOut::Wide(i64);
    Integers::Narrow(i32);
    Integers::Wide(i64);
}

impl CountOut {
    pub fn get(&self) -> i64 {
        match self {
            Self::Narrow(place) => place.raw().into(),
            Self::Wide(place) => place.raw(),
        }
    }

    /// Gives `count`, or fails if it does not fit.
    pub fn give(&self, count: usize) -> Result<()> {
        match (self, i32::try_from(count), i64::try_from(count)) {
            (Self::Narrow(place), Ok(count), _) => place.give(count),
            (Self::Wide(place), _, Ok(count)) => place.give(count),
            _ => fail!(ERR_VALUE_TOO_LARGE, "the result, {count}, needs the large-count form of this procedure"),
        }
    }

    /// Gives `count`, or `MPI_UNDEFINED` if there is none or it does not fit.
    #[inline]
    pub fn give_or_undefined(&self, count: Option<u64>) -> Result<()> {
        match self {
            Self::Narrow(place) => place.give(count.and_then(|n| i32::try_from(n).ok()).unwrap_or(abi::UNDEFINED)),
            Self::Wide(place) => place.give(count.and_then(|n| i64::try_from(n).ok()).unwrap_or(abi::UNDEFINED.into())),
        }
    }
}

/// The entries of [`Integers`], where the caller has them.
#[derive(Clone, Copy)]
enum Entries<'a> {
    Narrow(&'a [Place<i32>]),
    Wide(&'a [Place<i64>]),
}

impl Integers {
    /// The first `len` entries.
    #[inline(always)]
    pub fn entries(&self, len: usize) -> Result<impl ExactSizeIterator<Item = i64> + Clone> {
        let entries = match self {
            Self::Narrow(array) => Entries::Narrow(array.places(len)?),
            Self::Wide(array) => Entries::Wide(array.places(len)?),
        };
        Ok((0..len).map(move |index| match entries {
            Entries::Narrow(places) => places[index].get().into(),
            Entries::Wide(places) => places[index].get(),
        }))
    }

    /// The same, where none may be negative.
    #[inline(always)]
    pub fn counts(&self, len: usize) -> Result<impl ExactSizeIterator<Item = usize> + Clone> {
        let (Self::Narrow(Array { name, .. }) | Self::Wide(Array { name, .. })) = self;
        let entries = self.entries(len)?;
        match entries.clone().enumerate().find(|&(_, count)| count < 0) {
            Some((index, count)) => fail!(ERR_COUNT, "{name}[{index}] is {count}, which is negative"),
            None => Ok(entries.map(|count| count as usize)),
        }
    }

    pub fn read_counts(&self, len: usize) -> Result<Vec<usize>> {
        self.counts(len).map(Iterator::collect)
    }

    pub fn read(&self, len: usize) -> Result<Vec<i64>> {
        self.entries(len).map(Iterator::collect)
    }
}
