//! Telling threads apart, fencing them and counting them.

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

/// How many threads this process has.
pub fn count() -> Option<usize> {
    Some(std::fs::read_dir("/proc/self/task").ok()?.count())
}

/// Runs `start` with all signals blocked, so that the threads which it starts leave them to the program's own.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid set, and the calls only read and write these two.
    unsafe {
        let [mut all, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}
