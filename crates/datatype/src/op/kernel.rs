//! The loops that apply a rule to arrays. All have the contract of [`Kernel`](super::Kernel).

use multiversion::multiversion;

use super::rule::Rule;

/// Applies the rule to groups of `LANES` elements, and gives the bytes done. A group is read whole before
/// it is written, which lets the compiler use vectors although `out` may be an input.
#[inline(always)]
unsafe fn groups<T: Copy, R: Rule<T>, const LANES: usize>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    bytes: usize,
) -> usize {
    let (a, b, out) = (a.cast::<[T; LANES]>(), b.cast::<[T; LANES]>(), out.cast::<[T; LANES]>());
    let count = bytes / size_of::<[T; LANES]>();
    for i in 0..count {
        // SAFETY: the group lies within `bytes`, and any bits are a valid element.
        let (mut left, right) = unsafe { (a.add(i).read_unaligned(), b.add(i).read_unaligned()) };
        for lane in 0..LANES {
            left[lane] = R::apply(left[lane], right[lane]);
        }
        // SAFETY: as above.
        unsafe { out.add(i).write_unaligned(left) };
        if LANES > 1 {
            // Left to itself, the compiler may make vectors across groups instead, and load them by slow gathers.
            // SAFETY: it is empty.
            unsafe { std::arch::asm!("", options(nostack, preserves_flags)) };
        }
    }
    count * size_of::<[T; LANES]>()
}

/// The same, with the widest vectors that the processor runs at full speed.
#[multiversion(targets("x86_64+avx512bw+avx512dq", "x86_64+avx2"))]
unsafe fn wide_groups<T: Copy, R: Rule<T>, const LANES: usize>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    bytes: usize,
) -> usize {
    // SAFETY: the same contract.
    unsafe { groups::<T, R, LANES>(a, b, out, bytes) }
}

#[inline(never)]
pub unsafe fn scalar<T: Copy, R: Rule<T>>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { groups::<T, R, 1>(a, b, out, bytes) };
}

/// Uses vectors. `LANES` elements fill a cache line.
pub unsafe fn vector<T: Copy, R: Rule<T>, const LANES: usize>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract, and the tail is what the groups left.
    unsafe {
        if bytes == size_of::<T>() {
            groups::<T, R, 1>(a, b, out, size_of::<T>());
            return;
        }
        let done = if bytes < size_of::<[T; LANES]>() { 0 } else { wide_groups::<T, R, LANES>(a, b, out, bytes) };
        scalar::<T, R>(a.add(done), b.add(done), out.add(done), bytes - done);
    }
}

/// The result is one of the operands.
pub unsafe fn keep<const FIRST: bool>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    let kept = if FIRST { a } else { b };
    if kept != out.cast_const() {
        // SAFETY: an operand that is not `out` is apart from it.
        unsafe { out.copy_from_nonoverlapping(kept, bytes) };
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::super::number::Complex;
    use super::super::rule::{Land, Max, Prod, Sum};
    use super::*;

    #[target_feature(enable = "avx2")]
    unsafe fn groups_avx2<T: Copy, R: Rule<T>, const LANES: usize>(
        a: *const u8,
        b: *const u8,
        out: *mut u8,
        bytes: usize,
    ) -> usize {
        // SAFETY: the same contract.
        unsafe { groups::<T, R, LANES>(a, b, out, bytes) }
    }

    /// The public kernels reach only the widest loop that the processor has.
    fn check<T: Copy, R: Rule<T>, const LANES: usize>() {
        const BYTES: usize = 1 << 16;
        // Bytes of all ones make NaNs with many payloads.
        let mut rng = fastrand::Rng::with_seed(3);
        let [a, b] =
            [(); 2].map(|()| (0..BYTES).map(|_| if rng.bool() { 0xff } else { rng.u8(..) }).collect::<Vec<_>>());
        let run = |groups: unsafe fn(*const u8, *const u8, *mut u8, usize) -> usize| {
            let mut out = vec![0; BYTES];
            // SAFETY: the three arrays have that length, and only loops that the processor has are run.
            assert_eq!(unsafe { groups(a.as_ptr(), b.as_ptr(), out.as_mut_ptr(), BYTES) }, BYTES);
            out
        };
        let expected = run(groups::<T, R, 1>);
        assert!(run(groups::<T, R, LANES>) == expected);
        assert!(!is_x86_feature_detected!("avx2") || run(groups_avx2::<T, R, LANES>) == expected);
    }

    #[test]
    fn narrower_instruction_sets_give_the_same_bits() {
        check::<u8, Prod, 64>();
        check::<u16, Land, 32>();
        check::<u64, Max, 8>();
        check::<f32, Max, 16>();
        check::<f64, Sum, 8>();
        check::<Complex<f32>, Prod, 8>();
    }
}
