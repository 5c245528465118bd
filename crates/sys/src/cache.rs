//! Hints to the processor's caches.

use std::arch::asm;

/// Starts fetching the line of `value`.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetcht0 [{}]", in(reg) value, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, readonly, preserves_flags));
    }
}

/// Starts taking the line of `value` away from other cores.
#[inline(always)]
pub fn prefetch_to_write<T>(value: &T) {
    // SAFETY: as above. Processors that lack the instruction treat it as a no-op.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetchw [{}]", in(reg) value, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pstl1keep, [{}]", in(reg) value, options(nostack, readonly, preserves_flags));
    }
}
