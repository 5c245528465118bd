//! Copying cache lines that another core has just used.
//!
//! A string instruction writes whole lines without fetching them first, which is up to 1.6 times as fast as a vector loop.
//! On Zen 4 it reads such lines only a few at a time, and a loop that asks for them ahead is a tenth to a fifth faster.
//! The C library's choice between the two depends on its version.

/// How far ahead of a copy its lines are asked for.
#[cfg(target_arch = "x86_64")]
pub(crate) const LEAD: usize = 1536;

/// A shorter copy does not make up for the start of a string instruction.
#[cfg(target_arch = "x86_64")]
const STRING_BYTES: usize = 2048;

#[cfg(target_arch = "x86_64")]
static HAS_FAST_STRINGS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
    use std::arch::x86_64::__cpuid;
    const ZEN_5: u32 = 0x1a;
    let signature = __cpuid(1).eax;
    let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    is_x86_feature_detected!("ermsb") && (__cpuid(0).ebx.to_le_bytes() != *b"Auth" || family >= ZEN_5)
});

/// Asks for the line at `at`, which need not be valid.
#[inline(always)]
pub fn prefetch(at: *const u8) {
    // SAFETY: a prefetch has no effect on memory, and every x86-64 processor has this one.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(at.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = at;
}

/// The same, with the right to write it.
#[inline(always)]
pub fn prefetch_to_write(at: *const u8) {
    // SAFETY: a prefetch has no effect on memory, and a processor that lacks this one ignores it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) at, options(nostack, preserves_flags, readonly));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = at;
}

/// Whether [`copy`] writes lines without fetching them.
#[inline(always)]
pub(crate) fn has_fast_strings() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *HAS_FAST_STRINGS;
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Copies `len` bytes, which are at least 64.
///
/// # Safety
/// Both ranges must be valid and apart.
#[inline]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if *HAS_FAST_STRINGS {
        // SAFETY: passed on to the caller.
        return unsafe {
            if len < STRING_BYTES { to.copy_from_nonoverlapping(from, len) } else { copy_string(from, to, len) }
        };
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: passed on to the caller.
        return unsafe { copy_ahead(from, to, len) };
    }
    // SAFETY: passed on to the caller.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}

/// Its own stores may land in any order, but all before any later store.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn copy_string(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller gives `len` bytes on both sides, and Rust keeps the direction flag clear.
    unsafe {
        std::arch::asm!(
            "rep movsb",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _,
            options(nostack, preserves_flags),
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn copy_ahead(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::__m256i;
    type Line = [__m256i; 2];
    // SAFETY: each line lies in both ranges.
    let copy_line =
        |at| unsafe { to.add(at).cast::<Line>().write_unaligned(from.add(at).cast::<Line>().read_unaligned()) };
    let last = len - size_of::<Line>();
    (0..LEAD.min(len)).step_by(size_of::<Line>()).for_each(|at| prefetch(from.wrapping_add(at)));
    copy_line(0);
    let mut at = to.align_offset(size_of::<Line>());
    while at < last {
        // The source's next lines may not have been written yet, and reading them would hold up their writer.
        prefetch(from.wrapping_add(last.min(at + LEAD)));
        prefetch_to_write(to.wrapping_add(at + LEAD));
        copy_line(at);
        at += size_of::<Line>();
    }
    copy_line(last);
}

#[cfg(test)]
mod tests {
    fn copies_exactly_the_range_at_any_alignment(copy: unsafe fn(*const u8, *mut u8, usize)) {
        let from: Vec<u8> = (1..=255).collect();
        for (start, len) in (0..70).flat_map(|start| (64..250).map(move |len| (start, len))) {
            let mut to = [0; 330];
            // SAFETY: both ranges lie in their arrays.
            unsafe { copy(from.as_ptr().add(3), to.as_mut_ptr().add(start), len) };
            assert_eq!(to[start..start + len], from[3..3 + len]);
            assert_eq!(to.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }

    #[test]
    fn each_way_copies() {
        copies_exactly_the_range_at_any_alignment(super::copy);
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            copies_exactly_the_range_at_any_alignment(super::copy_string);
            copies_exactly_the_range_at_any_alignment(super::copy_ahead);
        }
    }
}
