//! The words that each rank of a window has in its node's shared memory, and the locks among them.
//!
//! Neighbours change them directly, and the rank's own server does so for everyone else. Whoever changes a word that
//! may be waited for rings the waiter's bell.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

/// Shared holders do not queue behind a waiting exclusive one, because it may be waiting for a holder that needs them.
#[repr(C, align(128))]
pub(super) struct Lock {
    /// How many share it, or [`EXCLUSIVE`].
    holders: AtomicU32,
    waiters: AtomicU32,
}

const EXCLUSIVE: u32 = u32::MAX;

impl Lock {
    #[inline(always)]
    pub fn try_take(&self, kind: LockKind) -> Option<&Self> {
        // Both pair with the releases in `Window::release`.
        let taken = match kind {
            LockKind::Shared => self.holders.fetch_update(Acquire, Relaxed, |holders| holders.checked_add(1)),
            LockKind::Exclusive => self.holders.compare_exchange(0, EXCLUSIVE, Acquire, Relaxed),
        };
        taken.ok().map(|_| self)
    }

    pub fn is_wanted(&self) -> bool {
        self.waiters.load(Relaxed) > 0
    }
}

/// Where the list of a dynamic window's regions is in its rank's own memory. The lock for atomics guards both.
#[repr(C)]
pub(super) struct Directory {
    pub address: AtomicUsize,
    pub len: AtomicUsize,
    /// How many regions have been detached, which is what can make a copy of the list allow too much.
    pub detached: AtomicUsize,
}

/// A bit for each rank of the window follows: whether it has posted for this one. All zeros is the initial state.
#[repr(C)]
struct Words {
    /// That of `MPI_Win_lock`.
    epoch: Lock,
    /// Held for every accumulate, fetch-and-op and compare-and-swap on this rank.
    atomics: Lock,
    /// How many origins have completed in this exposure epoch.
    completed: AtomicU32,
    directory: Directory,
}

/// A rank of this node, and its words.
pub(super) struct Control {
    words: *const Words,
    ranks: u32,
    /// Its process's number on the node.
    pub member: u32,
    /// Its mailbox, in a window over the user's memory.
    pub mailbox: *const u8,
}

impl Control {
    /// The size of one rank's words in a window of `ranks`.
    pub fn bytes(ranks: u32) -> usize {
        (size_of::<Words>() + ranks.div_ceil(u64::BITS) as usize * size_of::<u64>())
            .next_multiple_of(align_of::<Words>())
    }

    /// # Safety
    /// `start` must be aligned as [`Self::bytes`] is, and have that many bytes which outlive the result.
    pub unsafe fn at(start: *mut u8, ranks: u32, member: u32, mailbox: *const u8) -> Self {
        Self { words: start.cast(), ranks, member, mailbox }
    }

    #[inline(always)]
    fn words(&self) -> &Words {
        // SAFETY: `at` was promised the memory, and any bits are valid in atomics.
        unsafe { &*self.words }
    }

    pub fn epoch(&self) -> &Lock {
        &self.words().epoch
    }

    #[inline(always)]
    pub fn atomics(&self) -> &Lock {
        &self.words().atomics
    }

    pub fn directory(&self) -> &Directory {
        &self.words().directory
    }

    fn post_bit(&self, target: u32) -> (&AtomicU64, u64) {
        assert!(target < self.ranks);
        // SAFETY: the bits follow the words.
        let word = unsafe { &*self.words.add(1).cast::<AtomicU64>().add((target / u64::BITS) as usize) };
        (word, 1 << (target % u64::BITS))
    }

    /// A target cannot post again before the origin has taken this post, since its wait needs the origin's complete.
    pub fn note_post(&self, target: u32) {
        let (word, bit) = self.post_bit(target);
        word.fetch_or(bit, Release);
    }

    pub fn take_post(&self, target: u32) -> bool {
        let (word, bit) = self.post_bit(target);
        word.load(Relaxed) & bit != 0 && word.fetch_and(!bit, Acquire) & bit != 0
    }

    pub fn note_complete(&self) {
        self.words().completed.fetch_add(1, Release);
    }

    /// Starts the count again if it has reached `origins`.
    pub fn take_completes(&self, origins: u32) -> bool {
        let completed = &self.words().completed;
        completed.load(Relaxed) == origins && completed.swap(0, Acquire) == origins
    }
}

impl Window {
    pub(super) async fn acquire(&self, lock: &Lock, kind: LockKind) {
        if lock.try_take(kind).is_none() {
            lock.waiters.fetch_add(1, Relaxed);
            let may_be_free = || kind == LockKind::Shared || lock.holders.load(Relaxed) == 0;
            self.watch(|| may_be_free() && lock.try_take(kind).is_some()).await;
            lock.waiters.fetch_sub(1, Relaxed);
        }
    }

    /// There is no fence between the two steps: a waiter that is missed is still polling, and sees the lock free.
    #[inline(always)]
    pub(super) fn release(&self, lock: &Lock, kind: LockKind) {
        match kind {
            LockKind::Shared => _ = lock.holders.fetch_sub(1, Release),
            LockKind::Exclusive => lock.holders.store(0, Release),
        }
        if lock.is_wanted() {
            self.ring_neighbours();
        }
    }

    #[cold]
    fn ring_neighbours(&self) {
        self.neighbours.iter().for_each(|&member| self.ring(member));
    }

    pub(super) fn ring(&self, member: u32) {
        self.rank_state().process().arena().bell(member).ring();
    }

    /// Does `work` under the lock that all atomic operations on `rank` take.
    pub(super) async fn atomically<T>(&self, rank: u32, work: impl Future<Output = T>) -> T {
        let lock = self.target(rank).control().atomics();
        self.acquire(lock, LockKind::Exclusive).await;
        let output = work.await;
        self.release(lock, LockKind::Exclusive);
        output
    }
}
