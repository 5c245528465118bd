//! The Linux calls that Tutti needs, made safe. Nothing here knows MPI.

pub mod bypass;
mod cgroup;
mod context;
pub mod cross;
pub mod doorbell;
pub mod futex;
mod globals;
pub mod handover;
pub mod huge;
pub mod image;
pub mod limits;
pub mod lines;
pub mod machine;
mod mapping;
pub mod marks;
pub mod memory;
pub mod runtime;
pub mod sanitizers;
mod segment;
pub mod sites;
mod stacks;
pub mod tcp;
pub mod thread;
pub mod timers;
pub mod unwind;

pub use context::Context;
pub use globals::Globals;
pub use mapping::{Mapping, SharedMemory};
pub use stacks::Stacks;

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Eight bytes from the kernel's random source.
pub fn random() -> std::io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))?;
    Ok(u64::from_ne_bytes(bytes))
}

/// The processor's own counter of time, which costs half of a reading of the clock. It has no known unit.
#[inline(always)]
pub fn cycles() -> u64 {
    let count;
    // SAFETY: reading the counter has no effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            count = std::arch::x86_64::_rdtsc();
        }
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nostack, nomem, preserves_flags));
    }
    count
}
