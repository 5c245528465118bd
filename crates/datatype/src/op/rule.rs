//! What each operation does to one pair of elements.

use std::ops::{BitAnd, BitOr, BitXor};

use super::number::{Arithmetic, Complex};

pub trait Rule<T> {
    fn apply(a: T, b: T) -> T;
}

macro_rules! rules {
    ($($name:ident [$($bounds:tt)*] |$a:ident, $b:ident| $result:expr;)*) => {$(
        pub struct $name;

        impl<T: $($bounds)*> Rule<T> for $name {
            #[inline(always)]
            fn apply($a: T, $b: T) -> T {
                $result
            }
        }
    )*};
}

rules! {
    Max [PartialOrd] |a, b| if a > b { a } else { b };
    Min [PartialOrd] |a, b| if a < b { a } else { b };
    Sum [Arithmetic] |a, b| a.add(b);
    Prod [Arithmetic] |a, b| a.mul(b);
    Land [PartialEq + From<bool>] |a, b| (truth(a) & truth(b)).into();
    Lor [PartialEq + From<bool>] |a, b| (truth(a) | truth(b)).into();
    Lxor [PartialEq + From<bool>] |a, b| (truth(a) ^ truth(b)).into();
    Band [BitAnd<Output = T>] |a, b| a & b;
    Bor [BitOr<Output = T>] |a, b| a | b;
    Bxor [BitXor<Output = T>] |a, b| a ^ b;
}

#[inline(always)]
fn truth<T: PartialEq + From<bool>>(value: T) -> bool {
    value != false.into()
}

impl<T: Arithmetic> Rule<Complex<T>> for Prod {
    #[inline(always)]
    fn apply(a: Complex<T>, b: Complex<T>) -> Complex<T> {
        Complex { re: a.re.mul(b.re).sub(a.im.mul(b.im)), im: a.re.mul(b.im).add(a.im.mul(b.re)) }
    }
}

/// An element of a pair type, as it is packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Located<V, I> {
    value: V,
    index: I,
}

/// Keeps the greater or the lesser value, and between equal values the lower index.
pub struct Locate<const GREATEST: bool>;
pub type MaxLoc = Locate<true>;
pub type MinLoc = Locate<false>;

impl<V: Copy + PartialOrd, I: Copy + PartialOrd, const GREATEST: bool> Rule<Located<V, I>> for Locate<GREATEST> {
    #[inline(always)]
    fn apply(a: Located<V, I>, b: Located<V, I>) -> Located<V, I> {
        let (u, i, v, j) = (a.value, a.index, b.value, b.index);
        let better = if GREATEST { u > v } else { u < v };
        if better || (u == v && i < j) { a } else { b }
    }
}
