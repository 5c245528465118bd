//! The loops that apply a rule to arrays. All have the contract of [`Kernel`](super::Kernel).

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
    }
    count * size_of::<[T; LANES]>()
}

#[cfg(target_arch = "x86_64")]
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

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512dq")]
unsafe fn groups_avx512<T: Copy, R: Rule<T>, const LANES: usize>(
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

/// Uses the widest vectors that the processor has. `LANES` elements fill a cache line.
pub unsafe fn vector<T: Copy, R: Rule<T>, const LANES: usize>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: each instruction set is used only where it is found, and the tail is what the groups left.
    unsafe {
        let done = match () {
            () if bytes < size_of::<[T; LANES]>() => 0,
            #[cfg(target_arch = "x86_64")]
            () if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq") => {
                groups_avx512::<T, R, LANES>(a, b, out, bytes)
            }
            #[cfg(target_arch = "x86_64")]
            () if is_x86_feature_detected!("avx2") => groups_avx2::<T, R, LANES>(a, b, out, bytes),
            () => groups::<T, R, LANES>(a, b, out, bytes),
        };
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
