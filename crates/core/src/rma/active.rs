//! Synchronisation in which the target takes part: fences, and post, start, complete and wait.

use super::control::Control;
use super::orders::Signal;
use super::{Completion, Epoch, Hold, Window};
use crate::coll::Barrier;
use crate::task::boxed;
use crate::{Group, Result, fail};

/// The assertions of a fence, by their names after `MPI_MODE_`.
#[derive(Clone, Copy, Default)]
pub struct Promises {
    pub no_precede: bool,
    pub no_succeed: bool,
    pub no_put: bool,
}

impl Window {
    pub(super) fn check_no_access(&self) -> Result<()> {
        self.check_no_fenced_work()?;
        self.check_only_fences()
    }

    fn check_only_fences(&self) -> Result<()> {
        match self.epoch.get() {
            // A fence only opens an epoch if operations follow it.
            Epoch::None | Epoch::Fence => Ok(()),
            Epoch::Started => fail!(RmaSync, "an access epoch is open: call MPI_Win_complete first"),
            Epoch::Locked(_) => fail!(RmaSync, "a lock is held: call MPI_Win_unlock first"),
            Epoch::LockedAll(_) => fail!(RmaSync, "all ranks are locked: call MPI_Win_unlock_all first"),
        }
    }

    pub(super) fn check_no_exposure(&self) -> Result<()> {
        if self.exposure.get().is_some() {
            fail!(RmaSync, "an exposure epoch is open: call MPI_Win_wait first");
        }
        Ok(())
    }

    pub async fn fence(&self, promises: Promises) -> Result<()> {
        self.check_only_fences()?;
        self.check_no_exposure()?;
        let reviewed = self.review_own_part(promises);
        let completed = self.complete_orders(None).await;
        self.comm.collective(Barrier).await?;
        self.epoch.set(if promises.no_succeed { Epoch::None } else { Epoch::Fence });
        let Some((verdict, work)) = reviewed else { return completed };
        completed.and(verdict).and(boxed(|| self.review_together(work, promises)).await)
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<u32>> {
        let find = |(index, address)| match self.group().rank_of(address) {
            Some(rank) => Ok(rank),
            None => fail!(Group, "rank {index} of group is not in the window"),
        };
        group.addresses().enumerate().map(find).collect()
    }

    /// Changes a word of `rank`, or has its server do so.
    fn notify(&self, rank: u32, signal: Signal, note: impl FnOnce(&Control)) {
        match &self.target(rank).control {
            Some(control) => {
                note(control);
                self.ring(control.member);
            }
            None => self.tell(rank, signal),
        }
    }

    pub fn post(&self, origins: &Group) -> Result<()> {
        self.check_no_exposure()?;
        for origin in self.ranks_of(origins)? {
            self.notify(origin, Signal::Posted, |control| control.note_post(self.comm.rank()));
        }
        self.exposure.set(Some(origins.size()));
        Ok(())
    }

    /// Waits until all the `targets` have posted.
    pub async fn start(&self, targets: &Group) -> Result<()> {
        self.check_no_access()?;
        let ranks = self.ranks_of(targets)?;
        self.epoch.set(Epoch::Started);
        for &rank in &ranks {
            self.watch(|| self.own().control().take_post(rank)).await;
            self.target(rank).hold.set(Hold::Started);
        }
        self.started.replace(ranks);
        Ok(())
    }

    pub async fn complete(&self) -> Result<()> {
        if self.epoch.get() != Epoch::Started {
            fail!(RmaSync, "no access epoch is open: call MPI_Win_start first");
        }
        let completed = self.review(None, Completion::Target).and(self.complete_orders(None).await);
        for rank in self.started.take() {
            self.target(rank).hold.set(Hold::None);
            self.notify(rank, Signal::Completed, Control::note_complete);
        }
        self.epoch.set(Epoch::None);
        // A target must not wait for this rank's next call to hear of it.
        self.drain(None).await;
        completed
    }

    /// Ends the exposure epoch if all its origins have completed. It makes no progress.
    pub fn test(&self) -> Result<bool> {
        let Some(origins) = self.exposure.get() else {
            fail!(RmaSync, "no exposure epoch is open: call MPI_Win_post first");
        };
        let has_ended = self.own().control().take_completes(origins);
        if has_ended {
            self.exposure.set(None);
        }
        Ok(has_ended)
    }

    pub async fn wait(&self) -> Result<()> {
        let mut outcome = Ok(false);
        self.watch(|| {
            outcome = self.test();
            outcome != Ok(false)
        })
        .await;
        outcome.map(drop)
    }
}
