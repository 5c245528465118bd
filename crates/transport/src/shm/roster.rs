//! How a node's members share its processors.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tutti_sys::cpu::{self, MAX_CPUS};

#[repr(C)]
pub struct Roster {
    attached: AtomicU32,
    /// The members add to this the time that they have kept their cores.
    pub work: AtomicU32,
    /// The processors that at least one member may run on.
    cpus: [AtomicU64; MAX_CPUS / 64],
}

impl Roster {
    /// Adds the calling process.
    pub(super) fn enrol(&self) {
        for cpu in cpu::allowed() {
            self.cpus[cpu / 64].fetch_or(1 << (cpu % 64), Relaxed);
        }
        // Pairs with the acquire in `rivals`.
        self.attached.fetch_add(1, Release);
    }

    /// How many others share a processor with each of `members`, once they have all enrolled.
    #[cold]
    pub(super) fn rivals(&self, members: usize) -> Option<u32> {
        (self.attached.load(Acquire) as usize >= members).then(|| {
            let cpus: u32 = self.cpus.iter().map(|word| word.load(Relaxed).count_ones()).sum();
            let cpus = cpu::quota().unwrap_or(usize::MAX).min(cpus as usize).max(1);
            members.div_ceil(cpus) as u32 - 1
        })
    }
}
