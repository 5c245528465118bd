//! The exact sum of an array, and the dot product of two, with vector instructions.
//!
//! Adding a large power of two to each term of a block rounds them all to one grid, on which they add up as integers. What
//! is left of each is exact, and goes through the same with a finer grid (Rump, Ogita and Oishi's extraction). Most
//! data takes two rounds.

use bytemuck::Zeroable;
use multiversion::multiversion;

use super::mode::with_defaults;
use super::{Format, OfProducts};

/// Terms in a block. It stays in the first cache, and its integers of 51 bits add up within 63.
const BLOCK: usize = 1024;
/// After so many rounds, it is quicker to add what is left one by one.
const MOST_ROUNDS: usize = 6;
const BLOCKS_PER_CARRY: usize = 1 << 10;
const MAGNITUDE: i64 = i64::MAX;
/// A product below this may have bits that no double can hold.
const LEAST_PRODUCT: f64 = f64::from_bits(60 << 52);

/// Orders numbers by magnitude, with the infinities and NaNs last.
#[inline(always)]
fn magnitude(term: f64) -> i64 {
    term.to_bits() as i64 & MAGNITUDE
}

/// Adds finite `terms`, of which `largest` is the greatest magnitude. Leaves the signs of zeros to the caller.
#[inline(always)]
fn add_block(sum: &mut OfProducts, terms: &mut [f64], mut largest: i64) {
    for _ in 0..MOST_ROUNDS {
        // The anchor is from 6 to 12 times the largest, so a term keeps it within its power of two.
        let exponent = (largest >> 52) + 3;
        if largest == 0 || exponent >= 0x7ff {
            break;
        }
        let (anchor, mut total) = (f64::from_bits((exponent << 52 | 1 << 51) as u64), 0_u64);
        largest = 0;
        for term in terms.iter_mut() {
            let on_grid = *term + anchor;
            *term -= on_grid - anchor;
            (total, largest) = (total.wrapping_add(on_grid.to_bits()), largest.max(magnitude(*term)));
        }
        sum.add_scaled(
            total.wrapping_sub(anchor.to_bits().wrapping_mul(terms.len() as u64)) as i64,
            exponent as i32 - 1075,
        );
    }
    if largest != 0 {
        terms.iter().filter(|&&term| term != 0.0).for_each(|&term| sum.add(term));
    }
}

/// Calls `add` with the indices of each block of `count` items.
#[inline(always)]
fn in_blocks(sum: &mut OfProducts, count: usize, each: usize, mut add: impl FnMut(&mut OfProducts, usize, usize)) {
    for (number, start) in (0..count).step_by(each).enumerate() {
        add(sum, start, each.min(count - start));
        if number % BLOCKS_PER_CARRY == 0 {
            sum.carry();
        }
    }
    sum.carry();
}

#[inline(always)]
fn add_terms(sum: &mut OfProducts, count: usize, term: impl Fn(usize) -> f64) {
    let mut block = [0.0; BLOCK];
    in_blocks(
        sum,
        count,
        BLOCK,
        #[inline(always)]
        |sum, start, len| {
            let (terms, mut largest) = (&mut block[..len], 0);
            for (index, place) in terms.iter_mut().enumerate() {
                *place = term(start + index);
                largest = largest.max(magnitude(*place));
            }
            if largest >= magnitude(f64::INFINITY) {
                return terms.iter().for_each(|&term| sum.add(term));
            }
            sum.note_terms(largest == 0 && terms.iter().all(|term| term.is_sign_negative()));
            add_block(sum, terms, largest);
        },
    );
}

/// Each product is its rounded value and the error of that, unless it is too large or too small for two doubles.
#[inline(always)]
fn add_products(sum: &mut OfProducts, count: usize, factors: impl Fn(usize) -> [f64; 2]) {
    let (mut highs, mut lows) = ([0.0; BLOCK], [0.0; BLOCK]);
    in_blocks(
        sum,
        count,
        BLOCK,
        #[inline(always)]
        |sum, start, len| {
            let (highs, lows, mut largest, mut unfit) = (&mut highs[..len], &mut lows[..len], [0; 2], 0_i64);
            for index in 0..len {
                let [a, b] = factors(start + index);
                (highs[index], lows[index]) = (a * b, a.mul_add(b, -(a * b)));
                largest = [largest[0].max(magnitude(highs[index])), largest[1].max(magnitude(lows[index]))];
                unfit |= i64::from(((a * b).abs() < LEAST_PRODUCT) & (a != 0.0) & (b != 0.0));
            }
            if unfit != 0 || largest[0] >= magnitude(f64::INFINITY) {
                return (start..start + len).map(&factors).for_each(|[a, b]| sum.add_product(a, b));
            }
            sum.note_terms(largest[0] == 0 && highs.iter().all(|term| term.is_sign_negative()));
            add_block(sum, highs, largest[0]);
            add_block(sum, lows, largest[1]);
        },
    );
}

/// Runs `$work` with `$format` and `$parts` as constants, so that each case has a loop of its own.
macro_rules! specialised {
    ($format:ident, $parts:ident, $work:expr) => {
        match ($format, $parts) {
            (Format::Single, 1) => {
                let ($format, $parts) = (Format::Single, 1);
                $work
            }
            (Format::Double, 1) => {
                let ($format, $parts) = (Format::Double, 1);
                $work
            }
            (Format::Single, _) => {
                let ($format, $parts) = (Format::Single, 2);
                $work
            }
            (Format::Double, _) => {
                let ($format, $parts) = (Format::Double, 2);
                $work
            }
        }
    };
}

#[multiversion(targets("x86_64+avx512bw+avx512dq+fma", "x86_64+avx2+fma"))]
unsafe fn add_array(sum: &mut OfProducts, (format, parts): (Format, usize), array: *const u8, count: usize) {
    // SAFETY: passed on to the caller.
    unsafe { specialised!(format, parts, add_terms(sum, count, |index| format.read(array, index * parts))) }
}

#[multiversion(targets("x86_64+avx512bw+avx512dq+fma", "x86_64+avx2+fma"))]
unsafe fn add_arrays(
    sum: &mut OfProducts,
    (format, parts): (Format, usize),
    [x, y]: [*const u8; 2],
    count: usize,
    is_negated: bool,
) {
    let sign = u64::from(is_negated) << 63;
    specialised!(
        format,
        parts,
        add_products(
            sum,
            count,
            #[inline(always)]
            |index| {
                // SAFETY: passed on to the caller.
                let [a, b] = unsafe { [format.read(x, index * parts), format.read(y, index * parts)] };
                [f64::from_bits(a.to_bits() ^ sign), b]
            }
        )
    );
}

/// The sum of `count` items of so many `parts`: one accumulator for each part.
///
/// # Safety
/// The array must have them.
pub unsafe fn sum((format, parts): (Format, usize), array: *const u8, count: usize) -> Vec<OfProducts> {
    let mut sums = vec![OfProducts::zeroed(); parts];
    for (part, sum) in sums.iter_mut().enumerate() {
        // SAFETY: passed on to the caller.
        with_defaults(|| unsafe { add_array(sum, (format, parts), array.wrapping_add(part * format.size()), count) });
    }
    sums
}

/// The same for the products of the items of `x`, conjugated if they are complex, and those of `y`.
///
/// # Safety
/// Both arrays must have them.
pub unsafe fn dot((format, parts): (Format, usize), x: *const u8, y: *const u8, count: usize) -> Vec<OfProducts> {
    let (mut sums, size) = (vec![OfProducts::zeroed(); parts], format.size());
    // SAFETY: passed on to the caller.
    with_defaults(|| unsafe {
        add_arrays(&mut sums[0], (format, 1), [x, y], count * parts, false);
        if let [_, imaginary] = &mut sums[..] {
            add_arrays(imaginary, (format, parts), [x, y.wrapping_add(size)], count, false);
            add_arrays(imaginary, (format, parts), [x.wrapping_add(size), y], count, true);
        }
    });
    sums
}
