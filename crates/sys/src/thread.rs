//! Telling threads apart, fencing them and counting them.

use std::arch::asm;
use std::fs;
use std::path::Path;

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
    Some(fs::read_dir("/proc/self/task").ok()?.count())
}

/// How many threads of this process may yet do something unprompted by the others, the calling one included.
///
/// The rest sleep with no time limit on a futex that is private to the process. They are looked at twice and must not
/// have run in between, so there was a moment at which they all slept.
pub fn count_live() -> Option<usize> {
    let dormant_since = |task: &Path| {
        let call = fs::read_to_string(task.join("syscall")).ok()?;
        let [number, _, operation, _, limit, ..] = Vec::from_iter(call.split(' '))[..] else { return None };
        let operation = i32::from_str_radix(operation.strip_prefix("0x")?, 16).ok()? & !libc::FUTEX_CLOCK_REALTIME;
        let is_wait = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET]
            .map(|wait| wait | libc::FUTEX_PRIVATE_FLAG)
            .contains(&operation);
        let status = fs::read_to_string(task.join("status"))
            .ok()
            .filter(|_| number.parse() == Ok(libc::SYS_futex) && is_wait && limit == "0x0")?;
        Some(String::from_iter(status.lines().filter(|line| line.contains("ctxt_switches"))))
    };
    let look = || {
        let tasks = fs::read_dir("/proc/self/task").ok()?.map(|task| Some(task.ok()?.path()));
        tasks.map(|task| task.map(|task| (dormant_since(&task), task))).collect::<Option<Vec<_>>>()
    };
    let (first, second) = (look()?, look()?);
    // The end of a child would run a handler, which may wake any of them.
    let are_sure = first == second && !is_handled(libc::SIGCHLD);
    Some(second.iter().filter(|(dormancy, _)| !are_sure || dormancy.is_none()).count())
}

fn is_handled(signal: i32) -> bool {
    // SAFETY: all zeros is a valid action, which the call overwrites.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
    }
}

/// Whether a debugger or another tracer is attached.
pub fn is_traced() -> bool {
    fs::read_to_string("/proc/thread-self/status")
        .is_ok_and(|status| status.contains("TracerPid:") && !status.contains("TracerPid:\t0\n"))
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
