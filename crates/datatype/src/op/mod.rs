//! The predefined reduction operations, and which types each applies to.

mod kernel;
mod number;
mod rule;

use half::{bf16, f16};

use crate::basic::{Basic, Class, Number};
use kernel::{keep, scalar, vector};
use number::{Complex, Quad};

/// Sets `out[i] = a[i] op b[i]` over `bytes` bytes of packed elements, so pair types have no padding.
///
/// The result's bits depend on neither the length, the alignment nor the processor's instruction set.
/// Integers wrap. As with a user's function, `a` is the incoming operand and `b` the one accumulated into:
/// [`Op::Replace`] gives `a` and [`Op::NoOp`] gives `b`.
///
/// # Safety
/// `bytes` is a multiple of the element's size, and each pointer is valid for that many. `out` is exactly
/// `a`, exactly `b`, or apart from both. Nothing needs to be aligned.
pub type Kernel = unsafe fn(a: *const u8, b: *const u8, out: *mut u8, bytes: usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Band,
    Lor,
    Bor,
    Lxor,
    Bxor,
    MinLoc,
    MaxLoc,
    Replace,
    NoOp,
}

use Op::*;

static KERNELS: [[Option<Kernel>; Op::ALL.len()]; Basic::ALL.len()] = {
    let mut kernels = [[None; Op::ALL.len()]; Basic::ALL.len()];
    let mut i = 0;
    while i < Basic::ALL.len() * Op::ALL.len() {
        let (basic, op) = (i / Op::ALL.len(), i % Op::ALL.len());
        kernels[basic][op] = choose(Op::ALL[op], Basic::ALL[basic]);
        i += 1;
    }
    kernels
};

impl Op {
    /// Every operation, in the order of `op as usize`.
    pub const ALL: &[Op] = &[Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, MinLoc, MaxLoc, Replace, NoOp];

    pub const fn name(self) -> &'static str {
        match self {
            Max => "MPI_MAX",
            Min => "MPI_MIN",
            Sum => "MPI_SUM",
            Prod => "MPI_PROD",
            Land => "MPI_LAND",
            Band => "MPI_BAND",
            Lor => "MPI_LOR",
            Bor => "MPI_BOR",
            Lxor => "MPI_LXOR",
            Bxor => "MPI_BXOR",
            MinLoc => "MPI_MINLOC",
            MaxLoc => "MPI_MAXLOC",
            Replace => "MPI_REPLACE",
            NoOp => "MPI_NO_OP",
        }
    }

    /// Whether this has a kernel for `basic` only as other libraries do, and the standard does not allow it.
    pub fn is_extension_on(self, basic: Basic) -> bool {
        let is_truth_of_float = matches!((self, basic.class()), (Land | Lor | Lxor, Class::Real(_)));
        is_truth_of_float || matches!(basic, Basic::Char | Basic::Character) && !matches!(self, Replace | NoOp)
    }

    /// The kernel for elements of `basic`, or `None` if the operation does not apply to them.
    #[inline]
    pub fn kernel(self, basic: Basic) -> Option<Kernel> {
        KERNELS[basic as usize][self as usize]
    }
}

/// The kernel of a rule for an integer format, with the types to use for signed integers of each width.
macro_rules! integer {
    ($number:expr, $rule:ident, $($signed:ty),*) => {
        integer!(@ $number, $rule, $(Signed $signed,)* Unsigned u8, Unsigned u16, Unsigned u32, Unsigned u64, Unsigned u128,)
    };
    // Where the sign makes no difference, signed integers share the unsigned kernels.
    ($number:expr, $rule:ident) => { integer!($number, $rule, u8, u16, u32, u64, u128) };
    (@ $number:expr, $rule:ident, $($sign:ident $type:ty,)*) => {
        match $number {
            $(Number::$sign(size) if size == size_of::<$type>() => vector::<$type, rule::$rule, { 64 / size_of::<$type>() }>,)*
            _ => return None,
        }
    };
}

/// The kernel of a rule for a floating-point format, or for complex numbers made of it.
macro_rules! float {
    ($number:expr, $rule:ident, $wrap:ident) => {
        match $number {
            Number::F32 => vector::<$wrap<f32>, rule::$rule, { 64 / size_of::<$wrap<f32>>() }>,
            Number::F64 => vector::<$wrap<f64>, rule::$rule, { 64 / size_of::<$wrap<f64>>() }>,
            Number::F16 => vector::<$wrap<f16>, rule::$rule, { 64 / size_of::<$wrap<f16>>() }>,
            Number::Bf16 => vector::<$wrap<bf16>, rule::$rule, { 64 / size_of::<$wrap<bf16>>() }>,
            #[cfg(target_arch = "x86_64")]
            Number::X87 => scalar::<$wrap<number::X87>, rule::$rule>,
            Number::F128 => scalar::<$wrap<Quad>, rule::$rule>,
            Number::Signed(_) | Number::Unsigned(_) => return None,
        }
    };
}

type Real<T> = T;

/// The kernel of a logical rule for the floating-point types of C.
macro_rules! truth {
    ($basic:expr, $rule:ident) => {
        match $basic {
            Basic::Float => scalar::<f32, rule::$rule>,
            Basic::Double => scalar::<f64, rule::$rule>,
            Basic::LongDouble => scalar::<number::LongDouble, rule::$rule>,
            _ => return None,
        }
    };
}

macro_rules! located {
    ($pair:expr, $rule:ident) => {
        match $pair {
            Basic::FloatInt => scalar::<rule::Located<f32, i32>, rule::$rule>,
            Basic::DoubleInt => scalar::<rule::Located<f64, i32>, rule::$rule>,
            Basic::LongInt => scalar::<rule::Located<i64, i32>, rule::$rule>,
            Basic::ShortInt => scalar::<rule::Located<i16, i32>, rule::$rule>,
            Basic::LongDoubleInt => scalar::<rule::Located<number::LongDouble, i32>, rule::$rule>,
            Basic::TwoInt | Basic::TwoInteger => scalar::<rule::Located<i32, i32>, rule::$rule>,
            Basic::TwoReal => scalar::<rule::Located<f32, f32>, rule::$rule>,
            Basic::TwoDoublePrecision => scalar::<rule::Located<f64, f64>, rule::$rule>,
            _ => return None,
        }
    };
}

/// Beyond the standard's table, characters count as integers, and integers and C's floating-point numbers as
/// truth values. Programs written for MPICH use both.
const fn choose(op: Op, basic: Basic) -> Option<Kernel> {
    use Class::{Bits, Integer, Logical};
    Some(match (op, basic.class()) {
        (_, Class::Marker) => return None,
        (Replace, _) => keep::<true>,
        (NoOp, _) => keep::<false>,
        (Max, Integer(number)) => integer!(number, Max, i8, i16, i32, i64, i128),
        (Min, Integer(number)) => integer!(number, Min, i8, i16, i32, i64, i128),
        (Sum, Integer(number)) => integer!(number, Sum),
        (Prod, Integer(number)) => integer!(number, Prod),
        (Land, Integer(number) | Logical(number)) => integer!(number, Land),
        (Lor, Integer(number) | Logical(number)) => integer!(number, Lor),
        (Lxor, Integer(number) | Logical(number)) => integer!(number, Lxor),
        (Band, Integer(number)) => integer!(number, Band),
        (Bor, Integer(number)) => integer!(number, Bor),
        (Bxor, Integer(number)) => integer!(number, Bxor),
        (Band | Bor | Bxor, Bits) => return choose(op, Basic::Uint8),
        (Max, Class::Real(number)) => float!(number, Max, Real),
        (Min, Class::Real(number)) => float!(number, Min, Real),
        (Sum, Class::Real(number) | Class::Complex(number)) => float!(number, Sum, Real),
        (Prod, Class::Real(number)) => float!(number, Prod, Real),
        (Prod, Class::Complex(number)) => float!(number, Prod, Complex),
        (Land, _) => truth!(basic, Land),
        (Lor, _) => truth!(basic, Lor),
        (Lxor, _) => truth!(basic, Lxor),
        (MinLoc, _) => located!(basic, MinLoc),
        (MaxLoc, _) => located!(basic, MaxLoc),
        _ => return None,
    })
}
