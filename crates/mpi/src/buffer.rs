//! What a nonblocking operation can hold.

use std::sync::Arc;

use crate::Data;

/// Each buffer keeps its items in place when it is moved, and dropping it runs no user's code.
pub trait Sealed {}

/// Items that a nonblocking operation can read: a `Vec` or an `Arc<[T]>`, or in a scope, a reference to a slice, an
/// array or a `Vec`.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let (shared, other) = (std::sync::Arc::<[u8]>::from([1, 2]), 1 - world.rank());
///     let request = world.start().send(shared.clone(), other, 0)?;
///     assert_eq!(world.receive::<u8>(other, 0)?.0, *shared);
///     request.wait()?;
///     Ok(())
/// });
/// ```
pub trait Buffer: AsRef<[Self::Item]> + Send + Sealed {
    /// The type of the items.
    type Item: Data;
}

/// Items that a nonblocking operation can write: a `Vec`, or in a scope, a mutable reference to a slice, an array or
/// a `Vec`.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let mut items = [world.rank(); 2];
///     world.scope(|start| start.broadcast_in_place(&mut items, 1).map(drop))?;
///     assert_eq!(items, [1, 1]);
///     Ok(())
/// });
/// ```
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
