//! The operations of reductions.
//!
//! ```
//! use tutti_mpi::op::{self, Located, Max, Sum};
//!
//! tutti_mpi::testing::run(3, |world| {
//!     let rank = world.rank() as i32;
//!     assert_eq!(world.all_reduce([1, rank], Sum)?, [3, 3]);
//!     assert_eq!(world.all_reduce(Located { value: -rank, index: rank }, Max)?.index, 0);
//!     assert_eq!(world.all_reduce(rank + 1, op::ordered(|first: i32, _| first))?, 1);
//!     Ok(())
//! });
//! ```

use std::rc::Rc;

use tutti_core::coll::Reduction;
use tutti_datatype::{Basic, Datatype, Op as Kind};

use crate::data::{Layout, datatype};
use crate::job::Job;
use crate::{Complex, Data};
use sealed::{Built, Code, Maker};

/// The core leaves only so much room for the padding of an operand.
const MAX_ALIGNMENT: usize = 1024;

pub(crate) mod sealed {
    use super::*;

    pub struct Maker<'a>(pub(crate) &'a Rc<Job>, pub(crate) &'a tutti_core::Comm);
    pub struct Built(pub(crate) tutti_core::Result<Reduction>);
    pub struct Code(pub(crate) Kind);

    pub trait Number {}

    pub trait Float {}

    pub trait Op<T> {
        fn build(self, maker: Maker) -> Built;
    }

    pub trait Predefined<T> {
        const CODE: Code;
    }
}

/// An integer, a float, or an array of them, which is combined element by element.
///
/// ```
/// use tutti_mpi::{Comm, Result, op};
///
/// fn combine<T: op::Number>(world: &Comm, value: T) -> Result<T> {
///     world.all_reduce(value, op::Max)
/// }
///
/// tutti_mpi::testing::run(2, |world| Ok(assert_eq!(combine(world, [1.5, 2.5])?, [1.5, 2.5])));
/// ```
pub trait Number: Data + sealed::Number {}

/// An integer, or an array of them.
///
/// ```
/// use tutti_mpi::{Comm, Result, op};
///
/// fn combine<T: op::Integer>(world: &Comm, value: T) -> Result<T> {
///     world.all_reduce(value, op::BitXor)
/// }
///
/// tutti_mpi::testing::run(2, |world| Ok(assert_eq!(combine(world, 5)?, 0)));
/// ```
pub trait Integer: Number {}

/// A real or complex number of single or double precision.
///
/// ```
/// use tutti_mpi::{Comm, Result, op};
///
/// fn combine<T: op::Float>(world: &Comm, value: T) -> Result<T> {
///     world.sum_exact(&[value])
/// }
///
/// tutti_mpi::testing::run(2, |world| Ok(assert_eq!(combine(world, 0.25)?, 0.5)));
/// ```
pub trait Float: Data + sealed::Float {}

/// An operation on values of `T`: one of this module's, or a function given to [`commutative`] or [`ordered`].
///
/// ```
/// use tutti_mpi::{Comm, Result, op};
///
/// fn of_ranks(world: &Comm, op: impl op::Op<usize>) -> Result<usize> {
///     world.all_reduce(world.rank(), op)
/// }
///
/// tutti_mpi::testing::run(3, |world| Ok(assert_eq!(of_ranks(world, op::Max)?, 2)));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operation on `{T}`",
    note = "`op::commutative` and `op::ordered` make an operation of a function"
)]
pub trait Op<T>: Copy + sealed::Op<T> {}

/// An operation that is not a user's function, as a window needs.
///
/// ```
/// use tutti_mpi::{Result, Window, op};
///
/// fn update(window: &mut Window<u32>, op: impl op::Predefined<u32>) -> Result<u32> {
///     window.fence(|epoch| epoch.accumulate(&[4], op, 0, 0))?;
///     window.with_local(|items| items[0])
/// }
///
/// tutti_mpi::testing::run(1, |world| Ok(assert_eq!(update(&mut Window::allocate(world, 1)?, op::Sum)?, 4)));
/// ```
pub trait Predefined<T>: Op<T> + sealed::Predefined<T> {}

macro_rules! numbers {
    (floats $($float:ty),*; integers $($integer:ty),*) => {
        $(impl sealed::Number for $float {} impl Number for $float {})*
        $(impl sealed::Number for $integer {} impl Number for $integer {} impl Integer for $integer {})*
    };
}

numbers!(floats f32, f64; integers i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
impl<T: Number, const N: usize> sealed::Number for [T; N] {}
impl<T: Number, const N: usize> Number for [T; N] {}
impl<T: Integer, const N: usize> Integer for [T; N] {}

/// Makes `$op` the core's `$kind` on `$type`.
macro_rules! applies {
    ($op:ident as $kind:ident to $type:ty $(where $parameter:ident: $bound:ident)?) => {
        impl $(<$parameter: $bound>)? sealed::Op<$type> for $op {
            #[inline(always)]
            fn build(self, Maker(_, comm): Maker) -> Built {
                Built(Reduction::on(comm, Kind::$kind, &Datatype::basic(const { <$type>::LAYOUT.element() })))
            }
        }

        impl $(<$parameter: $bound>)? sealed::Predefined<$type> for $op {
            const CODE: Code = Code(Kind::$kind);
        }

        impl $(<$parameter: $bound>)? Op<$type> for $op {}
        impl $(<$parameter: $bound>)? Predefined<$type> for $op {}
    };
}

macro_rules! operations {
    ($($op:ident $kind:ident $bound:ident $doc:literal $result:literal;)*) => {$(
        #[doc = concat!($doc, "\n\n```\ntutti_mpi::testing::run(2, |world| {")]
        #[doc = concat!("    let combined = world.all_reduce([6, 3][world.rank()], tutti_mpi::op::", stringify!($op), ")?;")]
        #[doc = concat!("    Ok(assert_eq!(combined, ", $result, "))\n});\n```")]
        #[derive(Clone, Copy, Debug)]
        pub struct $op;

        applies!($op as $kind to T where T: $bound);
    )*};
}

operations! {
    Sum Sum Number "The sum of [`Number`]s or [`Complex`] ones. Integers wrap." 9;
    Product Prod Number "The product of [`Number`]s or [`Complex`] ones. Integers wrap." 18;
    Min Min Number "The least of [`Number`]s or of [`Located`] values." 3;
    Max Max Number "The greatest of [`Number`]s or of [`Located`] values." 6;
    BitAnd Band Integer "The bits that all the [`Integer`]s have." 2;
    BitOr Bor Integer "The bits that any of the [`Integer`]s has." 7;
    BitXor Bxor Integer "The bits that an odd number of the [`Integer`]s have." 5;
    And Land Integer "Zero if any of the [`Integer`]s is zero." 1;
    Or Lor Integer "Zero if all the [`Integer`]s are zero." 1;
    Xor Lxor Integer "Zero if an even number of the [`Integer`]s are not zero." 0;
}

/// The sum of [`Float`]s that is exact until it is rounded once (`MPIX_SUM_EXACT`), as [`Sum`] is under
/// `mpiexec --reproducible`.
///
/// ```
/// tutti_mpi::testing::run(3, |world| {
///     assert_eq!(world.all_reduce([1e100, 1.0, -1e100][world.rank()], tutti_mpi::op::ExactSum)?, 1.0);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ExactSum;

impl<T: Float> Op<T> for ExactSum {}

impl<T: Float> sealed::Op<T> for ExactSum {
    fn build(self, Maker(_, comm): Maker) -> Built {
        Built(Reduction::exact_sum(comm, &datatype::<T>()))
    }
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl sealed::Float for $type {}
        impl sealed::Float for Complex<$type> {}
        impl Float for $type {}
        impl Float for Complex<$type> {}
        applies!(Sum as Sum to Complex<$type>);
        applies!(Product as Prod to Complex<$type>);
    )*};
}

floats!(f32, f64);

/// A value and where it is from, for [`Min`] and [`Max`] (`MPI_MINLOC` and `MPI_MAXLOC`). The least index wins a tie.
///
/// ```
/// use tutti_mpi::op::{Located, Max};
///
/// tutti_mpi::testing::run(3, |world| {
///     let own = Located { value: [0.5, 2.5, 1.5][world.rank()], index: world.rank() as i32 };
///     assert_eq!(world.all_reduce(own, Max)?, Located { value: 2.5, index: 1 });
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Located<T> {
    /// An `i32`, `i64`, `f32` or `f64`.
    pub value: T,
    /// Often a rank.
    pub index: i32,
}

macro_rules! located {
    ($($type:ty: $basic:ident),*) => {$(
        // SAFETY: it is two numbers, laid out as the C struct that this predefined type describes.
        unsafe impl Data for Located<$type> {
            const LAYOUT: Layout = Layout::of_basic::<Self>(Basic::$basic, size_of::<$type>() + size_of::<i32>());
        }

        applies!(Min as MinLoc to Located<$type>);
        applies!(Max as MaxLoc to Located<$type>);
    )*};
}

located!(i32: TwoInt, i64: LongInt, f32: FloatInt, f64: DoubleInt);

/// A user's function as an operation. [`commutative`] and [`ordered`] make one.
///
/// ```
/// tutti_mpi::testing::run(3, |world| {
///     let widest = tutti_mpi::op::commutative(|a: i32, b: i32| if a.abs() > b.abs() { a } else { b });
///     assert_eq!(world.all_reduce([1, -5, 3][world.rank()], widest)?, -5);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Custom<F> {
    function: F,
    is_commutative: bool,
}

/// An associative `function` that may be given its operands in any order.
///
/// It runs on whichever thread of the rank is making progress. If it panics, the job ends.
pub fn commutative<T: Data, F: Fn(T, T) -> T + Copy + Send + Sync + 'static>(function: F) -> Custom<F> {
    Custom { function, is_commutative: true }
}

/// The same for a `function` that is only associative. Its first operand comes from the lower ranks.
pub fn ordered<T: Data, F: Fn(T, T) -> T + Copy + Send + Sync + 'static>(function: F) -> Custom<F> {
    Custom { function, is_commutative: false }
}

impl<T: Data, F: Fn(T, T) -> T + Copy + Send + Sync + 'static> Op<T> for Custom<F> {}

// The function is `Copy` so that it has no destructor, which would run inside the gate.
impl<T: Data, F: Fn(T, T) -> T + Copy + Send + Sync + 'static> sealed::Op<T> for Custom<F> {
    fn build(self, Maker(job, _): Maker) -> Built {
        const { assert!(align_of::<T>() <= MAX_ALIGNMENT, "an operand may be aligned to at most 1024 bytes") };
        let (gate, job) = (job.gate, job.clone());
        let combine = move |low: *const u8, high: *mut u8, count| {
            job.protect(|| {
                for index in 0..count {
                    // SAFETY: the core gives `count` operands at each place, though maybe not aligned.
                    unsafe {
                        let (low, high) = (low.cast::<T>().add(index), high.cast::<T>().add(index));
                        high.write_unaligned((self.function)(low.read_unaligned(), high.read_unaligned()));
                    }
                }
            });
        };
        Built(Ok(Reduction::user(Box::new(combine), &datatype::<T>(), self.is_commutative, usize::MAX, gate)))
    }
}
