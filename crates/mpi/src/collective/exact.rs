//! Sums over an array that is divided among the ranks.

use tutti_core::coll::Subtotal;
use tutti_core::fail;

use crate::data::{datatype, lend_mut, zero};
use crate::op::Float;
use crate::{Comm, Result};

/// # Exact sums
///
/// Each gives the exact result rounded once, so its bits do not depend on how the array is divided. Collective.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let part: &[f64] = [&[1e100, 1.0][..], &[-1e100]][world.rank()];
///     assert_eq!(world.sum_exact(part)?, 1.0);
///     Ok(())
/// });
/// ```
impl Comm {
    /// The sum of all the ranks' `values` (`MPIX_Sum_exact`).
    pub fn sum_exact<T: Float>(&self, values: &[T]) -> Result<T> {
        self.total("sum_exact", values, None)
    }

    /// The sum of the products of `x`, conjugated if it is complex, and `y` (`MPIX_Dot_exact`).
    pub fn dot_exact<T: Float>(&self, x: &[T], y: &[T]) -> Result<T> {
        self.total("dot_exact", x, Some(y))
    }

    fn total<T: Float>(&self, name: &'static str, x: &[T], y: Option<&[T]>) -> Result<T> {
        let subtotal = || match y {
            Some(y) if y.len() != x.len() => fail!(Count, "x has {} items, and y has {}", x.len(), y.len()),
            // SAFETY: both slices have that many items.
            _ => unsafe { Subtotal::of(x.as_ptr().cast(), y.map(|y| y.as_ptr().cast()), x.len(), &datatype::<T>()) },
        };
        let (subtotal, mut result) = (subtotal(), [zero()]);
        self.take_turn(name, |core, _| {
            // SAFETY: the operation ends within this call.
            subtotal.inspect_err(|error| core.refuse(error))?.total(core, &unsafe { lend_mut(&mut result) })
        })?;
        Ok(result[0])
    }
}
