//! How a node's members share its processors.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tutti_sys::machine::{Locality, MAX_CPUS, Machine};

use super::Arena;

#[repr(C)]
pub struct Occupancy {
    attached: AtomicU32,
    /// The members add to this the time that they have kept their cores.
    pub work: AtomicU32,
    /// The processors that at least one member may run on.
    cpus: [AtomicU64; MAX_CPUS / 64],
}

impl Occupancy {
    /// How many others share a processor with each of `members`, once they have all attached.
    #[cold]
    pub(super) fn others_per_cpu(&self, members: usize, machine: &Machine) -> Option<u32> {
        (self.attached.load(Acquire) as usize >= members).then(|| {
            let cpus: u32 = self.cpus.iter().map(|word| word.load(Relaxed).count_ones()).sum();
            let cpus = machine.quota().unwrap_or(usize::MAX).min(cpus as usize).max(1);
            members.div_ceil(cpus) as u32 - 1
        })
    }
}

impl Arena {
    /// Tells the other members where on the machine `member` runs. The last to do so wakes them all.
    pub(super) fn publish_placement(&self, member: u32, machine: &Machine) {
        let occupancy = self.occupancy();
        for cpu in machine.allowed() {
            occupancy.cpus[cpu / 64].fetch_or(1 << (cpu % 64), Relaxed);
        }
        // The fourth part tells a published word from an empty one.
        let Locality([socket, numa_node, cache]) = machine.locality();
        self.mailbox(member).locality.store(bytemuck::cast([socket, numa_node, cache, 1]), Release);
        // Pairs with the acquire in `others_per_cpu`, and hands the earlier members' words on to those that are rung.
        if occupancy.attached.fetch_add(1, AcqRel) + 1 == self.members() {
            (0..self.members()).for_each(|member| self.bell(member).ring());
        }
    }

    /// Where on the machine `member` runs; `None` until it has attached.
    pub fn locality_of(&self, member: u32) -> Option<Locality> {
        let [socket, numa_node, cache, is_published] = bytemuck::cast(self.mailbox(member).locality.load(Acquire));
        (is_published != 0u16).then_some(Locality([socket, numa_node, cache]))
    }
}
