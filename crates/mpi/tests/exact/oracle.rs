//! Exact rational arithmetic. Each number is an integer over one power of two, which any product of two doubles allows.

use num_bigint::{BigInt, Sign};

const DENOMINATOR_BITS: i64 = 2 * 1074;

/// A format, by the bits of its fraction and of its exponent.
#[derive(Clone, Copy)]
pub struct Format(u32, u32);

pub const SINGLE: Format = Format(23, 8);
pub const DOUBLE: Format = Format(52, 11);

impl Format {
    fn sign(self) -> u64 {
        1 << (self.0 + self.1)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.0)
    }

    /// The numerator of a positive number. Infinity counts as the power of two that follows the largest number.
    fn numerator(self, bits: u64) -> BigInt {
        let (exponent, fraction) = ((bits >> self.0) as i64, bits % (1 << self.0));
        let power = exponent.max(1) - ((1 << (self.1 - 1)) - 1) - i64::from(self.0);
        BigInt::from(fraction + (u64::from(exponent > 0) << self.0)) << (power + DENOMINATOR_BITS)
    }

    /// Whether `bits` are the sum of the `products`, rounded to nearest with ties to even.
    pub fn is_sum(self, bits: u64, products: &[[f64; 2]]) -> bool {
        let (is_negative, magnitude) = (bits & self.sign() != 0, bits & !self.sign());
        let special: f64 = products.iter().filter(|pair| pair.iter().any(|x| !x.is_finite())).map(|[a, b]| a * b).sum();
        if special.is_nan() {
            return bits == self.infinity() | 1 << (self.0 - 1);
        } else if special != 0.0 {
            return magnitude == self.infinity() && is_negative == (special < 0.0);
        }
        let exact = |x: f64| DOUBLE.numerator(x.abs().to_bits()) * x.signum() as i32;
        let product = |&[a, b]: &[f64; 2]| if b == 1.0 { exact(a) } else { (exact(a) * exact(b)) >> DENOMINATOR_BITS };
        let sum: BigInt = products.iter().map(product).sum();
        if sum.sign() == Sign::NoSign {
            let is_negative_zero = |&[a, b]: &[f64; 2]| (a == 0.0 || b == 0.0) && (a * b).is_sign_negative();
            return magnitude == 0 && is_negative == (!products.is_empty() && products.iter().all(is_negative_zero));
        }
        let twice = BigInt::from(sum.magnitude().clone()) * 2;
        let is_nearer_than = |other: u64| {
            let middle = self.numerator(magnitude) + self.numerator(other);
            if twice == middle { magnitude % 2 == 0 } else { (twice < middle) == (magnitude < other) }
        };
        is_negative == (sum.sign() == Sign::Minus)
            && magnitude <= self.infinity()
            && (magnitude == 0 || is_nearer_than(magnitude - 1))
            && (magnitude == self.infinity() || is_nearer_than(magnitude + 1))
    }
}

#[test]
fn it_agrees_with_the_processor_on_one_addition_or_product() {
    for seed in 0..3000 {
        let [a, b] = crate::terms(&mut fastrand::Rng::with_seed(seed), 2, false)[..] else { unreachable!() };
        for (result, products) in [(a + b, &[[a, 1.0], [b, 1.0]][..]), (a * b, &[[a, b]])] {
            let verdicts = [0, 1, 1 << 63].map(|flip| DOUBLE.is_sum(result.to_bits() ^ flip, products));
            assert!(result.is_nan() || verdicts == [true, false, false], "{products:?}");
        }
    }
}
