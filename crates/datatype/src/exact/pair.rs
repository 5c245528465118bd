//! A partial sum as two doubles whose sum it is exactly. If it needs more, the second is a NaN.
//!
//! That is enough while the terms span fewer than some 100 bits, and for two clusters of terms however far apart.

use bytemuck::Zeroable;
use multiversion::multiversion;

use super::mode::with_defaults;
use super::{Format, OfNumbers};
use crate::Kernel;

pub const BYTES: usize = size_of::<Pair>();

type Pair = [f64; 2];

/// The rounded sum, and its error (Knuth's TwoSum). That is a NaN if anything is not finite.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let of_b = sum - a;
    (sum, (a - (sum - of_b)) + (b - of_b))
}

#[inline(always)]
fn add(a: Pair, b: Pair) -> Pair {
    let ((high, carried), (lows, lost)) = (two_sum(a[0], b[0]), two_sum(a[1], b[1]));
    let (low, also_lost) = two_sum(carried, lows);
    [high, if (lost == 0.0) & (also_lost == 0.0) { low } else { f64::NAN }]
}

/// Applies `rule` to `count` items in groups, each of which is read before any of it is written.
///
/// # Safety
/// As for a [`Kernel`].
#[inline(always)]
unsafe fn combine<T: Copy>([a, b]: [*const u8; 2], out: *mut u8, count: usize, rule: impl Fn(T, T) -> T) {
    const LANES: usize = 8;
    let (a, b, out) = (a.cast::<T>(), b.cast::<T>(), out.cast::<T>());
    // SAFETY: passed on to the caller.
    unsafe {
        for start in (0..count / LANES).map(|group| group * LANES) {
            let [mut left, right] = [a, b].map(|array| array.add(start).cast::<[T; LANES]>().read_unaligned());
            // The loops here are plain ones, since a method of an iterator may be left outside the vector instructions' reach.
            for lane in 0..LANES {
                left[lane] = rule(left[lane], right[lane]);
            }
            out.add(start).cast::<[T; LANES]>().write_unaligned(left);
            // As in the other kernels, this keeps the compiler's vectors within a group.
            std::arch::asm!("", options(nostack, preserves_flags));
        }
        for index in count / LANES * LANES..count {
            out.add(index).write_unaligned(rule(a.add(index).read_unaligned(), b.add(index).read_unaligned()));
        }
    }
}

#[multiversion(targets("x86_64+avx512bw+avx512dq", "x86_64+avx2"))]
unsafe fn add_pairs(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { combine([a, b], out, bytes / BYTES, add) }
}

#[multiversion(targets("x86_64+avx512bw+avx512dq", "x86_64+avx2"))]
unsafe fn add_numbers(format: Format, a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe {
        match format {
            Format::Single => {
                combine(
                    [a, b],
                    out,
                    bytes / 4,
                    |a: f32, b| if (a + b).is_nan() { f32::from_bits(0x7fc << 20) } else { a + b },
                )
            }
            Format::Double => {
                combine(
                    [a, b],
                    out,
                    bytes / 8,
                    |a: f64, b| if (a + b).is_nan() { f64::from_bits(0x7ff8 << 48) } else { a + b },
                )
            }
        }
    }
}

/// The kernel that adds pairs.
// SAFETY: the same contract.
pub const ADD: Kernel = |a, b, out, bytes| with_defaults(|| unsafe { add_pairs(a, b, out, bytes) });

impl Format {
    /// The kernel for sums of only two terms, which need no pairs.
    pub fn kernel(self) -> Kernel {
        match self {
            // SAFETY: the same contract.
            Self::Single => |a, b, out, bytes| with_defaults(|| unsafe { add_numbers(Self::Single, a, b, out, bytes) }),
            // SAFETY: the same contract.
            Self::Double => |a, b, out, bytes| with_defaults(|| unsafe { add_numbers(Self::Double, a, b, out, bytes) }),
        }
    }
}

/// Makes a pair of each of `count` numbers.
///
/// # Safety
/// Both arrays must have that many, and be apart. The pairs must be aligned.
pub unsafe fn widen(format: Format, numbers: *const u8, pairs: *mut u8, count: usize) {
    let widen = |format: Format| {
        for index in 0..count {
            // SAFETY: passed on to the caller.
            unsafe { pairs.cast::<Pair>().add(index).write([format.read(numbers, index), 0.0]) };
        }
    };
    with_defaults(|| if format == Format::Single { widen(Format::Single) } else { widen(Format::Double) });
}

/// The places of those among `count` pairs that are not their sums.
///
/// # Safety
/// The array must have them, and be aligned.
#[multiversion(targets("x86_64+avx512bw+avx512dq", "x86_64+avx2"))]
pub unsafe fn inexact(pairs: *const u8, count: usize) -> Vec<usize> {
    // SAFETY: passed on to the caller.
    let words = if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(pairs.cast::<u64>(), 2 * count) } };
    // The sign bit of this is set if the exponent is all ones.
    let mark = |word: &u64| (word & (0x7ff << 52)) + (1 << 52);
    let has_any = |words: &[u64]| words.iter().map(mark).fold(0, |all, mark| all | mark) >> 63 == 1;
    if has_any(words) { (0..count).filter(|index| has_any(&words[2 * index..][..2])).collect() } else { Vec::new() }
}

/// Makes pair number `index` one that rounds as `sum` does.
///
/// # Safety
/// As for [`inexact`].
pub unsafe fn replace(format: Format, pairs: *mut u8, index: usize, sum: OfNumbers) {
    let mut rounded = [0; 8];
    // SAFETY: passed on to the caller, and the bytes have room for a number.
    with_defaults(|| unsafe {
        sum.round_into(format, rounded.as_mut_ptr(), 0);
        pairs.cast::<Pair>().add(index).write([format.read(rounded.as_ptr(), 0), 0.0]);
    });
}

#[multiversion(targets("x86_64+avx512bw+avx512dq", "x86_64+avx2"))]
unsafe fn round_all(format: Format, pairs: &[Pair], numbers: *mut u8) {
    // The sum of -0 and 0 is 0.
    let nearest = |[high, low]: Pair| if low == 0.0 { high } else { high + low };
    // Rounding to a double and then to a single errs, unless the first goes to the odd neighbour.
    let odd = |pair: Pair| {
        let (sum, error) = two_sum(pair[0], pair[1]);
        let towards_zero = sum.to_bits() - u64::from((error < 0.0) != (sum < 0.0) && error != 0.0 && pair[1] != 0.0);
        if pair[1] == 0.0 { pair[0] } else { f64::from_bits(towards_zero | u64::from(error != 0.0)) }
    };
    // SAFETY: passed on to the caller.
    unsafe {
        match format {
            Format::Single => {
                for (index, &pair) in pairs.iter().enumerate() {
                    Format::Single.write(numbers, index, odd(pair))
                }
            }
            Format::Double => {
                for (index, &pair) in pairs.iter().enumerate() {
                    Format::Double.write(numbers, index, nearest(pair))
                }
            }
        }
    }
}

/// Rounds each of `count` pairs to a number.
///
/// # Safety
/// As for [`widen`].
pub unsafe fn round(format: Format, pairs: *const u8, numbers: *mut u8, count: usize) {
    if count > 0 {
        // SAFETY: passed on to the caller.
        with_defaults(|| unsafe { round_all(format, std::slice::from_raw_parts(pairs.cast(), count), numbers) });
    }
}

/// Rounds the sum of each column of a row-major table of so many rows and columns.
///
/// # Safety
/// The table must have them, and `sums` room for a row.
pub unsafe fn add_columns(format: Format, table: *const u8, [rows, columns]: [usize; 2], sums: *mut u8) {
    // SAFETY: passed on to the caller.
    with_defaults(|| unsafe {
        for column in 0..columns {
            let terms = (0..rows).map(|row| format.read(table, row * columns + column));
            match terms.clone().map(|term| [term, 0.0]).reduce(add) {
                Some(pair) if pair.iter().all(|part| part.is_finite()) => {
                    round_all(format, &[pair], sums.add(column * format.size()))
                }
                _ => {
                    let mut sum = OfNumbers::zeroed();
                    terms.for_each(|term| sum.add(term));
                    sum.round_into(format, sums, column);
                }
            }
        }
    });
}
