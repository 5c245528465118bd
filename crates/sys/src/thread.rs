//! What a biased lock needs from the system.

use std::arch::asm;

use rustix::thread::{MembarrierCommand, membarrier};

/// A non-zero number that no other live thread has. Unlike a thread-local in a shared library, it costs no call.
#[inline(always)]
pub fn id() -> usize {
    let pointer: usize;
    // SAFETY: the ELF thread-local ABI keeps the thread pointer here, and reading it has no effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
    }
    pointer
}

/// Prepares for [`fence_all`]. Returns false if the kernel does not offer it.
pub fn enable_fence_all() -> bool {
    membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
}

/// Makes every running thread of this process pass a full memory fence.
pub fn fence_all() {
    if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        // A filter installed since `enable_fence_all` forbids it. Timer interrupts fence too, only later.
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
