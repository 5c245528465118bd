//! Synchronisation in which the target takes no part: locks and flushes.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use super::control::{Lock, LockKind};
use super::orders::Signal;
use super::{Epoch, Hold, Window};
use crate::task::until;
use crate::{Peer, Result, fail};

/// How many polls a rank stands back for when others already wait for a lock, so that a loop cannot starve them.
const HANDOVER_POLLS: u32 = 50;

/// Where operations are to be complete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    Origin,
    Target,
}

impl Window {
    /// `is_unchallenged` is `MPI_MODE_NOCHECK`.
    pub async fn lock(&self, kind: LockKind, rank: Peer, is_unchallenged: bool) -> Result<()> {
        let Some(rank) = self.check_rank(rank)? else { return Ok(()) };
        let held = match self.epoch.get() {
            Epoch::Locked(_) if self.target(rank).hold.get() != Hold::None => {
                fail!(RmaSync, "rank {rank} is locked already")
            }
            Epoch::Locked(held) => held,
            _ => self.check_no_access().map(|()| 0)?,
        };
        self.epoch.set(Epoch::Locked(held + 1));
        self.take(rank, (!is_unchallenged).then_some(kind)).await;
        self.drain(Some(rank)).await;
        Ok(())
    }

    pub async fn lock_all(&self, is_unchallenged: bool) -> Result<()> {
        self.check_no_access()?;
        let kind = (!is_unchallenged).then_some(LockKind::Shared);
        self.epoch.set(Epoch::LockedAll(kind));
        // The program may load and store mapped memory with no call, and the fast path checks nothing.
        for (rank, _) in
            self.targets.all_near().filter(|(_, target)| target.control.is_some() || target.mapped.is_some())
        {
            self.take_in_epoch_on_all(rank, kind).await;
        }
        self.drain(None).await;
        Ok(())
    }

    /// A target carries out one origin's orders in turn, so operations need not wait for the answer to this.
    pub(super) async fn take_in_epoch_on_all(&self, rank: u32, kind: Option<LockKind>) {
        self.started.borrow_mut().push(rank);
        self.take(rank, kind).await;
    }

    /// Takes the lock of a neighbour, or asks for that of any other rank.
    async fn take(&self, rank: u32, kind: Option<LockKind>) {
        let target = self.target(rank);
        target.hold.set(Hold::Locked(kind));
        match (kind, &target.control) {
            (None, _) => {}
            (Some(kind), Some(control)) => self.acquire_in_turn(control.epoch(), kind).await,
            (Some(LockKind::Shared), None) => self.ask(rank, Signal::LockShared),
            (Some(LockKind::Exclusive), None) => self.ask(rank, Signal::LockExclusive),
        }
    }

    pub(super) async fn acquire_in_turn(&self, lock: &Lock, kind: LockKind) {
        self.linger(HANDOVER_POLLS, || !lock.is_wanted()).await;
        self.acquire(lock, kind).await;
    }

    pub async fn unlock(&self, rank: Peer) -> Result<()> {
        let Some(rank) = self.check_rank(rank)? else { return Ok(()) };
        if !matches!((self.epoch.get(), self.target(rank).hold.get()), (Epoch::Locked(_), Hold::Locked(_))) {
            fail!(RmaSync, "rank {rank} has not been locked with MPI_Win_lock");
        }
        let completed = self.give_back(&[rank], Some(rank)).await;
        self.epoch
            .update(|epoch| if let Epoch::Locked(held @ 2..) = epoch { Epoch::Locked(held - 1) } else { Epoch::None });
        completed
    }

    pub async fn unlock_all(&self) -> Result<()> {
        if !matches!(self.epoch.get(), Epoch::LockedAll(_)) {
            fail!(RmaSync, "the window has not been locked with MPI_Win_lock_all");
        }
        let completed = self.give_back(&self.started.take(), None).await;
        self.epoch.set(Epoch::None);
        completed
    }

    /// Completes the operations on `ranks`, which are one or all as `scope` says, and releases their locks.
    async fn give_back(&self, ranks: &[u32], scope: Option<u32>) -> Result<()> {
        let verdict = self.review(scope, Completion::Target);
        for &rank in ranks.iter().filter(|&&rank| self.target(rank).control.is_none()) {
            // An order could overtake them.
            until(|| !self.outbox.has_copies(rank)).await;
            match self.target(rank).hold.get() {
                Hold::Locked(Some(LockKind::Shared)) => self.ask(rank, Signal::UnlockShared),
                Hold::Locked(Some(LockKind::Exclusive)) => self.ask(rank, Signal::UnlockExclusive),
                _ => {}
            }
        }
        let completed = self.complete_orders(scope).await;
        fence(SeqCst);
        for target in ranks.iter().map(|&rank| self.target(rank)) {
            if let (Hold::Locked(Some(kind)), Some(control)) = (target.hold.replace(Hold::None), &target.control) {
                self.release(control.epoch(), kind);
            }
        }
        completed.and(verdict)
    }

    /// Completes the operations on `rank`, or on all ranks.
    pub async fn flush(&self, rank: Option<Peer>, completion: Completion) -> Result<()> {
        self.check_flush(rank)?;
        let scope = match rank {
            Some(Peer::Rank(rank)) => Some(rank),
            Some(_) => return Ok(()),
            None => None,
        };
        self.review(scope, completion).and(match completion {
            Completion::Origin => self.settle(scope).await.inspect(|()| fence(Acquire)),
            Completion::Target => self.complete_orders(scope).await.inspect(|()| fence(SeqCst)),
        })
    }

    /// The blocking form of [`Self::flush`], which has no future to set up if no order is under way.
    #[inline(always)]
    pub fn flush_now(&self, rank: Option<Peer>, completion: Completion) -> Result<()> {
        if self.audit.is_some() || !self.is_all_mapped && !self.outbox.is_empty() {
            return self.flush_and_wait(rank, completion);
        }
        self.check_flush(rank)?;
        match completion {
            // A get from mapped memory is plain loads, which Arm would let later ones overtake.
            Completion::Origin => fence(Acquire),
            Completion::Target => fence(SeqCst),
        }
        if !self.is_all_mapped {
            self.rank_state().progress();
        }
        self.poll_now_and_then();
        Ok(())
    }

    #[inline(never)]
    fn flush_and_wait(&self, rank: Option<Peer>, completion: Completion) -> Result<()> {
        self.rank_state().poll();
        self.rank_state().block_on(self.flush(rank, completion))
    }

    #[inline(always)]
    fn check_flush(&self, rank: Option<Peer>) -> Result<()> {
        let is_null = rank.map(|rank| self.check_rank(rank)).transpose()? == Some(None);
        if !matches!(self.epoch.get(), Epoch::Locked(_) | Epoch::LockedAll(_)) && !is_null {
            fail!(RmaSync, "no lock is held: call MPI_Win_lock or MPI_Win_lock_all first");
        }
        Ok(())
    }

    /// Orders this rank's loads and stores with other ranks' operations, and lets those move.
    pub fn sync(&self) {
        self.rank_state().poll();
        fence(SeqCst);
    }
}
