//! A fixed-point number that is wide enough for any sum: a Kulisch accumulator.

use bytemuck::{Pod, Zeroable};

use super::Format;
use super::mode::with_defaults;

/// The bits that a limb has after a carry. The rest of its 64 let two thousand million terms be added in between.
const LIMB_BITS: u32 = 32;
const MASK: i64 = (1 << LIMB_BITS) - 1;

/// For sums of doubles, and of their products.
pub type OfNumbers = Accumulator<72>;
pub type OfProducts = Accumulator<140>;

/// Accumulators that have been [carried](Self::carry) can be added as arrays of `i64`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Accumulator<const LIMBS: usize> {
    limbs: [i64; LIMBS],
    /// These are above zero if there has been such a term.
    nans: i64,
    /// Positive, and negative.
    infinities: [i64; 2],
    negative_zeros: i64,
    others: i64,
}

// SAFETY: it is an array of `i64` in all but name.
unsafe impl<const LIMBS: usize> Zeroable for Accumulator<LIMBS> {}
// SAFETY: as above.
unsafe impl<const LIMBS: usize> Pod for Accumulator<LIMBS> {}

/// A finite number as an integer and a power of two.
#[inline(always)]
fn decompose(number: f64) -> (i64, i32) {
    let (bits, exponent) = (number.to_bits(), (number.to_bits() >> 52 & 0x7ff) as i32);
    let mantissa = (bits & ((1 << 52) - 1) | u64::from(exponent != 0) << 52) as i64;
    (if number.is_sign_negative() { -mantissa } else { mantissa }, exponent.max(1) - 1075)
}

impl<const LIMBS: usize> Accumulator<LIMBS> {
    /// The power of two of the lowest bit.
    const LOWEST: i32 = -((LIMBS as i32 / 2 - 1) * LIMB_BITS as i32);

    /// That of number `index` of an array alone.
    ///
    /// # Safety
    /// The array must have it.
    pub unsafe fn of(format: Format, array: *const u8, index: usize) -> Self {
        let mut sum = Self::zeroed();
        // SAFETY: passed on to the caller.
        with_defaults(|| sum.add(unsafe { format.read(array, index) }));
        sum
    }

    /// Adds `integer` times 2 to the `power`.
    #[inline(always)]
    pub(super) fn add_scaled(&mut self, integer: i64, power: i32) {
        let place = (power - Self::LOWEST) as u32;
        let (limbs, shifted) =
            (&mut self.limbs[(place / LIMB_BITS) as usize..][..3], i128::from(integer) << (place % LIMB_BITS));
        limbs[0] += shifted as i64 & MASK;
        limbs[1] += (shifted >> LIMB_BITS) as i64 & MASK;
        limbs[2] += (shifted >> (2 * LIMB_BITS)) as i64;
    }

    /// Says whether the terms that have been or will be added by [`Self::add_scaled`] are all -0.
    pub(super) fn note_terms(&mut self, are_negative_zeros: bool) {
        *(if are_negative_zeros { &mut self.negative_zeros } else { &mut self.others }) = 1;
    }

    #[inline(always)]
    pub(super) fn add(&mut self, term: f64) {
        self.note_terms(term.to_bits() == (-0.0_f64).to_bits());
        if term.is_finite() {
            let (integer, power) = decompose(term);
            self.add_scaled(integer, power);
        } else if term.is_nan() {
            self.nans = 1;
        } else {
            self.infinities[usize::from(term < 0.0)] = 1;
        }
    }

    /// Leaves each limb but the highest between 0 and [`MASK`].
    pub(super) fn carry(&mut self) {
        for place in 0..LIMBS - 1 {
            self.limbs[place + 1] += self.limbs[place] >> LIMB_BITS;
            self.limbs[place] &= MASK;
        }
    }

    /// The bits of the nearest number in `format`, with ties going to the even one.
    fn bits_in(mut self, format: Format) -> u64 {
        let (precision, least_power, sign) =
            if format == Format::Single { (24, -149, 1 << 31) } else { (53, -1074, 1 << 63) };
        let infinity: u64 = sign - (1 << (precision - 1));
        match self.infinities.map(|count| count > 0) {
            infinities if self.nans > 0 || infinities == [true; 2] => return infinity | 1 << (precision - 2),
            [true, _] => return infinity,
            [_, true] => return sign | infinity,
            _ => self.carry(),
        }
        let is_negative = self.limbs[LIMBS - 1] < 0;
        if is_negative {
            self.limbs = self.limbs.map(|limb| -limb);
            self.carry();
        }
        let Some(top) = self.limbs.iter().rposition(|&limb| limb != 0) else {
            return if self.negative_zeros > 0 && self.others == 0 { sign } else { 0 };
        };
        // Three limbs hold more bits than the format does, unless they start below all of its bits.
        let low = top.saturating_sub(2);
        let window =
            self.limbs[low..=top].iter().rev().fold(0_u128, |window, &limb| window << LIMB_BITS | limb as u128);
        let window = window << 1 | u128::from(self.limbs[..low].iter().any(|&limb| limb != 0));
        let power = Self::LOWEST + (low as u32 * LIMB_BITS) as i32 - 1;
        let last_bit = (power + window.ilog2() as i32 + 1 - precision).max(least_power);
        let dropped = (last_bit - power).min(127);
        let (kept, rest, half) = (window >> dropped, window & ((1 << dropped) - 1), 1 << (dropped - 1));
        let kept = kept + u128::from(rest > half || rest == half && kept & 1 == 1);
        // The leading bit of what is kept counts the exponent up.
        let bits = (((last_bit - least_power) as u128) << (precision - 1)) + kept;
        bits.min(infinity.into()) as u64 | if is_negative { sign } else { 0 }
    }

    /// Rounds the sum, and stores it as number `index` of an array.
    ///
    /// # Safety
    /// The array must have room for it.
    pub unsafe fn round_into(self, format: Format, array: *mut u8, index: usize) {
        let bits = self.bits_in(format);
        // SAFETY: passed on to the caller.
        unsafe {
            match format {
                Format::Single => array.cast::<u32>().add(index).write_unaligned(bits as u32),
                Format::Double => array.cast::<u64>().add(index).write_unaligned(bits),
            }
        }
    }
}

impl OfProducts {
    #[inline(always)]
    pub(super) fn add_product(&mut self, a: f64, b: f64) {
        if !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0 {
            return self.add(a * b);
        }
        let ((a, a_power), (b, b_power)) = (decompose(a), decompose(b));
        let (product, power) = (i128::from(a) * i128::from(b), a_power + b_power);
        self.note_terms(false);
        self.add_scaled(product as i64 & ((1 << 53) - 1), power);
        self.add_scaled((product >> 53) as i64, power + 53);
    }
}
