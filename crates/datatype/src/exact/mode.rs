//! The processor's floating-point mode. A program may flush subnormals, round another way or trap on infinities.

use std::arch::asm;

#[cfg(target_arch = "x86_64")]
const DEFAULT: u64 = 0x1f80;
#[cfg(target_arch = "aarch64")]
const DEFAULT: u64 = 0;

/// Sets the mode, and gives the one that there was.
#[inline(always)]
fn replace(mode: u64) -> u64 {
    let mut old = 0_u64;
    // SAFETY: it is only ever set to the default, which Rust assumes, or to what it was.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            /// These bits only say what has happened.
            const FLAGS: u64 = 0x3f;
            asm!("stmxcsr [{}]", in(reg) &raw mut old, options(nostack));
            if (old ^ mode) & !FLAGS != 0 {
                asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack));
            }
        }
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {0}, fpcr", "msr fpcr, {1}", inout(reg) old, in(reg) mode, options(nostack));
    }
    old
}

/// Runs `work` in the default mode. It must take its numbers from memory and leave them there, so that the compiler
/// keeps its arithmetic between the two switches.
#[inline(always)]
pub(super) fn with_defaults(work: impl FnOnce()) {
    let old = replace(DEFAULT);
    work();
    replace(old);
}
