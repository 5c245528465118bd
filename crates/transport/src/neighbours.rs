//! The other processes of this host, as the layers above see them: who they are, and copies to and from their memory.

use std::sync::atomic::AtomicU32;

use tutti_sys::cross::{Direction, Run};

use crate::shm::Shm;
use crate::{Header, Member, ProcessId};

/// One of a process's counters, from which it and a neighbour claim the chunks of a copy that they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim(pub u8);

pub struct Neighbours(pub(crate) Shm);

impl Neighbours {
    #[inline(always)]
    pub(crate) fn poll(&mut self, mut receive: impl FnMut(u32, &Header, &[u8]) -> bool) -> bool {
        self.0.poll(&mut receive)
    }

    #[inline]
    pub fn me(&self) -> Member {
        Member(self.0.me())
    }

    /// The member that `process` is, if it is on this host.
    pub fn member_of(&self, process: ProcessId) -> Option<Member> {
        self.0.member_of(process.0).map(Member)
    }

    /// Whether the members outnumber their processors.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.0.is_crowded()
    }

    /// How many other members share a processor with one.
    #[inline]
    pub fn others_per_cpu(&self) -> u32 {
        self.0.others_per_cpu()
    }

    /// Whether the next frame to `to` would carry all of `len` bytes.
    #[inline]
    pub fn has_block_for(&self, to: Member, len: usize) -> bool {
        self.0.has_block_for(to.0, len)
    }

    /// What it costs to rewrite memory that `reader` has read, in nanoseconds a KiB; 0 if that is not known yet.
    pub fn rewrite_cost(&self, reader: Member) -> u16 {
        self.0.rewrite_cost(reader.0)
    }

    /// Whether the kernel allows copies to and from a member that has been heard from.
    pub fn can_copy(&self, member: Member) -> bool {
        self.0.can_copy(member.0)
    }

    /// Copies `len` bytes from `remote` in `member` to `local`. Returns false if the kernel refuses.
    ///
    /// # Safety
    /// `local` must be valid for writing `len` bytes.
    pub unsafe fn read_from(&self, member: Member, remote: usize, local: *mut u8, len: usize) -> bool {
        // SAFETY: passed on to the caller.
        unsafe { self.0.read_from(member.0, remote, local, len) }
    }

    /// Copies `len` bytes from `local` to `remote` in `member`. Returns false if the kernel refuses.
    ///
    /// # Safety
    /// The member must have offered the range for writing.
    pub unsafe fn write_to(&self, member: Member, remote: usize, local: *const u8, len: usize) -> bool {
        // SAFETY: passed on to the caller.
        unsafe { self.0.write_to(member.0, remote, local, len) }
    }

    /// Copies between `runs` in `member` and as many contiguous bytes at `local`. Returns false if the kernel refuses.
    ///
    /// # Safety
    /// As for [`Self::read_from`] or [`Self::write_to`].
    pub unsafe fn copy_runs(&self, member: Member, direction: Direction, runs: &[Run], local: *mut u8) -> bool {
        // SAFETY: passed on to the caller.
        unsafe { self.0.copy_runs(member.0, direction, runs, local) }
    }

    /// Reserves a counter, at zero, unless all are in use.
    pub fn open_claim(&mut self) -> Option<Claim> {
        self.0.open_claim().map(Claim)
    }

    pub fn close_claim(&mut self, claim: Claim) {
        self.0.close_claim(claim.0);
    }

    pub fn has_open_claims(&self) -> bool {
        self.0.has_open_claims()
    }

    pub fn counter(&self, owner: Member, claim: Claim) -> &AtomicU32 {
        self.0.claim(owner.0, claim.0)
    }
}
