//! Copying with stores that bypass the caches.

const LINE: usize = 64;

/// Whether [`copy`] differs from a plain copy on this processor.
pub const IS_AVAILABLE: bool = cfg!(target_arch = "x86_64");

/// Copies `len` bytes. No other core is sure to see them before [`finish`].
///
/// # Safety
/// Both ranges must be valid and apart, and `to` must not be touched again before [`finish`].
#[inline]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // Only whole lines gain from it.
    let head = to.align_offset(LINE).min(len);
    let tail = head + (len - head) / LINE * LINE;
    // SAFETY: the three parts divide the range, and the middle one is aligned.
    unsafe {
        if head > 0 {
            to.copy_from_nonoverlapping(from, head);
        }
        for at in (head..tail).step_by(LINE) {
            copy_line(from.add(at), to.add(at));
        }
        if tail < len {
            to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn copy_line(from: *const u8, to: *mut u8) {
    use std::arch::x86_64::{__m128i, _mm_stream_si128};
    // SAFETY: the caller gives one line on each side, and `to` is aligned.
    unsafe {
        crate::lines::prefetch(from.wrapping_add(crate::lines::LEAD));
        for (index, part) in from.cast::<[__m128i; 4]>().read_unaligned().into_iter().enumerate() {
            _mm_stream_si128(to.cast::<__m128i>().add(index), part);
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn copy_line(from: *const u8, to: *mut u8) {
    // SAFETY: the caller gives one line on each side.
    unsafe { to.copy_from_nonoverlapping(from, LINE) }
}

/// Orders the copies so far before any later store.
#[inline(always)]
pub fn finish() {
    // SAFETY: every x86-64 processor has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_exactly_the_range_at_any_alignment() {
        let from: Vec<u8> = (1..=255).collect();
        for (start, len) in (0..70).flat_map(|start| (0..200).map(move |len| (start, len))) {
            let mut to = [0; 300];
            // SAFETY: both ranges lie in their arrays.
            unsafe { super::copy(from.as_ptr().add(3), to.as_mut_ptr().add(start), len) };
            super::finish();
            assert_eq!(to[start..start + len], from[3..3 + len]);
            assert_eq!(to.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }
}
