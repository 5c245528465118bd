//! What a nonblocking operation can hold.

use std::sync::Arc;

use crate::Data;

/// Each buffer keeps its items in place when it is moved, and dropping it runs no user's code.
pub trait Sealed {}

/// Items that a nonblocking operation can read: a `Vec` or an `Arc<[T]>`, or in a scope, a reference to a slice, an
/// array or a `Vec`.
pub trait Buffer: AsRef<[Self::Item]> + Send + Sealed {
    /// The type of the items.
    type Item: Data;
}

/// Items that a nonblocking operation can write: a `Vec`, or in a scope, a mutable reference to a slice, an array or
/// a `Vec`.
pub trait BufferMut: Buffer + AsMut<[Self::Item]> {}

impl<B: Buffer + AsMut<[B::Item]>> BufferMut for B {}

macro_rules! buffers {
    ($($type:ty $(where $len:ident)?),*) => {$(
        impl<T: Data $(, const $len: usize)?> Sealed for $type {}

        impl<T: Data $(, const $len: usize)?> Buffer for $type {
            type Item = T;
        }
    )*};
}

buffers!(Vec<T>, Arc<[T]>, &[T], &mut [T], &Vec<T>, &mut Vec<T>, &[T; N] where N, &mut [T; N] where N);
