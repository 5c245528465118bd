//! Copying straight between two members' own memory, where the kernel allows it: cross-memory attach (CMA).

use std::cell::Cell;
use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tutti_sys::cross::{self, Direction, Run};
use tutti_sys::machine::Machine;

use super::Shm;
use super::arena::{CLAIMS, Mailbox};

/// The pid of a member that is not to be copied to or from. The kernel finds no such process.
const NO_PROCESS: u32 = 0;

#[derive(Default)]
pub(super) struct Direct {
    /// What other members read to check that they reach this process.
    proof: Box<u64>,
    /// By member: whether copies work, once that has been tried.
    works: Vec<Cell<Option<bool>>>,
    /// A bit for each claim counter that is not in use.
    free_claims: u64,
}

impl Direct {
    pub fn new(mailbox: &Mailbox, members: usize, machine: &Machine, allowed: bool) -> io::Result<Self> {
        const { assert!(CLAIMS == u64::BITS as usize) };
        let (pid, proof, allowed) = match machine.simulated() {
            Some(simulated) => (cross::THIS_PROCESS, 0, allowed && !simulated.refuses_cross_copy),
            None => (std::process::id(), tutti_sys::random()?, allowed),
        };
        let proof = Box::new(proof);
        if allowed && members > 1 && pid != cross::THIS_PROCESS {
            cross::admit_other_ranks();
        }
        mailbox.proof[0].store(*proof, Relaxed);
        mailbox.proof[1].store(&raw const *proof as u64, Relaxed);
        // Pairs with the acquire in `can_copy`.
        mailbox.pid.store(if allowed { pid } else { NO_PROCESS }, Release);
        Ok(Self { proof, works: vec![Cell::new((!allowed).then_some(false)); members], free_claims: u64::MAX })
    }
}

impl Shm {
    /// Whether [`Self::read_from`] and [`Self::write_to`] may be tried on a member that has been heard from.
    ///
    /// In another pid namespace its pid may name a stranger, so the first call reads a word that only it holds.
    pub fn can_copy(&self, member: u32) -> bool {
        let works = &self.direct.works[member as usize];
        if works.get().is_none() {
            let mailbox = self.arena.mailbox(member);
            let pid = mailbox.pid.load(Acquire);
            let [expected, address] = mailbox.proof.each_ref().map(|word| word.load(Relaxed));
            let mut found = !expected;
            // SAFETY: `found` has room for the word.
            let read = unsafe {
                cross::read(pid, address as usize, (&raw mut found).cast(), size_of_val(&*self.direct.proof))
            };
            works.set(Some(read.is_ok() && found == expected));
        }
        works.get() == Some(true)
    }

    /// Copies `len` bytes from `remote` in `member` to `local`. Returns false if the kernel refuses.
    ///
    /// # Safety
    /// `local` must be valid for writing `len` bytes.
    pub unsafe fn read_from(&self, member: u32, remote: usize, local: *mut u8, len: usize) -> bool {
        // SAFETY: passed on to the caller.
        self.try_copy(member, |pid| unsafe { cross::read(pid, remote, local, len) })
    }

    /// Copies `len` bytes from `local` to `remote` in `member`. Returns false if the kernel refuses.
    ///
    /// # Safety
    /// The member must have offered the range for writing.
    pub unsafe fn write_to(&self, member: u32, remote: usize, local: *const u8, len: usize) -> bool {
        // SAFETY: passed on to the caller.
        self.try_copy(member, |pid| unsafe { cross::write(pid, remote, local, len) })
    }

    /// Copies between `runs` in `member` and as many contiguous bytes at `local`. Returns false if the kernel refuses.
    ///
    /// # Safety
    /// As for [`Self::read_from`] or [`Self::write_to`].
    pub unsafe fn copy_runs(&self, member: u32, direction: Direction, runs: &[Run], local: *mut u8) -> bool {
        // SAFETY: passed on to the caller.
        self.try_copy(member, |pid| unsafe { cross::copy_runs(pid, direction, runs, local) })
    }

    fn try_copy(&self, member: u32, copy: impl FnOnce(u32) -> io::Result<()>) -> bool {
        if !self.can_copy(member) {
            return false;
        }
        let result = copy(self.arena.mailbox(member).pid.load(Relaxed));
        // Other failures are about one range, such as device memory.
        let is_ban =
            |error: &io::Error| matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported);
        if result.as_ref().is_err_and(is_ban) {
            self.direct.works[member as usize].set(Some(false));
        }
        result.is_ok()
    }

    /// What it costs to rewrite memory that `member` has read, in nanoseconds a KiB; 0 if that is not known yet.
    pub fn rewrite_cost(&self, member: u32) -> u16 {
        self.pairs.if_made(member).map_or(0, |pair| pair.writer.rewrite_cost())
    }

    /// Reserves one of this member's counters, at zero, from which two members can claim the chunks of a copy.
    pub fn open_claim(&mut self) -> Option<u8> {
        let free = &mut self.direct.free_claims;
        let index = (*free != 0).then(|| free.trailing_zeros() as u8)?;
        *free &= *free - 1;
        // The frame that names the counter publishes this store.
        self.claim(self.me, index).store(0, Relaxed);
        Some(index)
    }

    pub fn has_open_claims(&self) -> bool {
        self.direct.free_claims != u64::MAX
    }

    pub fn close_claim(&mut self, index: u8) {
        self.direct.free_claims |= 1 << index;
    }

    pub fn claim(&self, owner: u32, index: u8) -> &AtomicU32 {
        &self.arena.mailbox(owner).claims[usize::from(index)].0
    }
}
