//! Arithmetic in each number format.

use std::cmp::Ordering;

use half::{bf16, f16};
use rustc_apfloat::{Float, ieee};

pub trait Arithmetic: Copy {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
}

/// Implements [`Arithmetic`] from a macro that takes the operands and three spellings of the operation.
macro_rules! arithmetic {
    ($apply:ident: $($type:ty),*) => {$(
        impl Arithmetic for $type {
            #[inline(always)]
            fn add(self, other: Self) -> Self {
                $apply!(self, other, +, "faddp")
            }

            #[inline(always)]
            fn sub(self, other: Self) -> Self {
                $apply!(self, other, -, "fsubp")
            }

            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                $apply!(self, other, *, "fmulp")
            }
        }
    )*};
}

macro_rules! wrapping {
    ($a:ident, $b:ident, $op:tt, $x87:literal) => { (std::num::Wrapping($a) $op std::num::Wrapping($b)).0 };
}
arithmetic!(wrapping: u8, u16, u32, u64, u128);

/// Of two NaNs the processor keeps the first, and the compiler may swap the operands differently in each
/// loop. Choosing here makes the bits the same in all of them.
macro_rules! ordered {
    ($a:ident, $b:ident, $op:tt, $x87:literal) => {{
        let result = $a $op $b;
        if $a.is_nan() { $a } else { result }
    }};
}
arithmetic!(ordered: f32, f64, f16, bf16);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<T> {
    pub re: T,
    pub im: T,
}

/// Gives order and truth values to the bits of a format that Rust has no type for.
macro_rules! interpret_as {
    ($type:ty, $format:ty) => {
        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                <$format>::from_bits(self.0).partial_cmp(&<$format>::from_bits(other.0))
            }
        }

        impl From<bool> for $type {
            fn from(truth: bool) -> Self {
                Self(<$format>::from_u128(truth.into()).value.to_bits())
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.partial_cmp(other) == Some(Ordering::Equal)
            }
        }
    };
}

/// IEEE binary128.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Quad(u128);

macro_rules! software {
    ($a:ident, $b:ident, $op:tt, $x87:literal) => {
        Quad((ieee::Quad::from_bits($a.0) $op ieee::Quad::from_bits($b.0)).value.to_bits())
    };
}
arithmetic!(software: Quad);
interpret_as!(Quad, ieee::Quad);

#[cfg(not(target_arch = "x86_64"))]
pub use Quad as LongDouble;
#[cfg(target_arch = "x86_64")]
pub use x87::{X87, X87 as LongDouble};

#[cfg(target_arch = "x86_64")]
mod x87 {
    use super::*;

    /// The 80-bit extended format, in the low bytes of a 16-byte slot.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub struct X87(u128);

    macro_rules! hardware {
        ($a:ident, $b:ident, $op:tt, $x87:literal) => {{
            let mut result = X87(0);
            // SAFETY: reads and writes ten bytes of three locals, and leaves the x87 stack empty, as it found it.
            unsafe {
                std::arch::asm!(
                    "fld tbyte ptr [{}]", "fld tbyte ptr [{}]", $x87, "fstp tbyte ptr [{}]",
                    in(reg) &$a, in(reg) &$b, in(reg) &mut result,
                    out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                    out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    options(nostack),
                );
            }
            result
        }};
    }
    arithmetic!(hardware: X87);
    interpret_as!(X87, ieee::X87DoubleExtended);
}
