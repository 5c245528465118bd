//! The regions of a dynamic window.
//!
//! A rank checks the orders that it gets against its own list. A neighbour, which does without its help, checks
//! against a copy, and fetches the list again when that does not allow an access or a region has been detached.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tutti_sys::cross::{Direction, Run};

use super::{Flavor, Path, Window};
use crate::{Buffer, Result, fail};

#[derive(Default)]
pub(super) struct Regions {
    /// In order of address. None overlaps another.
    own: RefCell<Vec<Run>>,
    /// By neighbour: its list, and how many regions it had detached then.
    copies: RefCell<FxHashMap<u32, (Vec<Run>, usize)>>,
}

/// Whether every byte of `memory` is in some region.
fn covers(regions: &[Run], memory: &Buffer) -> bool {
    memory.runs().all(|[mut at, len]| {
        let Some(end) = at.checked_add(len) else { return false };
        let first = regions.partition_point(|[start, len]| start + len <= at);
        for &[start, len] in &regions[first..] {
            if start > at || at >= end {
                break;
            }
            at = at.max(start + len);
        }
        at >= end
    })
}

impl Regions {
    pub fn holds(&self, memory: &Buffer) -> bool {
        covers(&self.own.borrow(), memory)
    }
}

impl Window {
    pub async fn attach(&self, base: *mut u8, size: usize) -> Result<()> {
        let start = base as usize;
        self.change_regions(|regions| {
            let index = regions.partition_point(|&[other, len]| other + len <= start);
            let overlaps = |end| regions.get(index).is_some_and(|&[other, _]| other < end);
            if start.checked_add(size).is_none_or(overlaps) {
                fail!(RmaAttach, "the {size} bytes at {base:p} overlap memory that is attached already");
            }
            regions.insert(index, [start, size]);
            Ok(())
        })
        .await
    }

    pub async fn detach(&self, base: *mut u8) -> Result<()> {
        self.change_regions(|regions| {
            let Ok(index) = regions.binary_search_by_key(&(base as usize), |&[start, _]| start) else {
                fail!(Base, "base is {base:p}, where no attached memory starts");
            };
            regions.remove(index);
            self.own().control().directory().detached.fetch_add(1, Relaxed);
            Ok(())
        })
        .await
    }

    async fn change_regions(&self, change: impl FnOnce(&mut Vec<Run>) -> Result<()>) -> Result<()> {
        if self.flavor != Flavor::Dynamic {
            fail!(RmaFlavor, "win was not made by MPI_Win_create_dynamic");
        }
        self.atomically(self.comm.rank(), async {
            let (mut regions, directory) = (self.regions.own.borrow_mut(), self.own().control().directory());
            change(&mut regions)?;
            directory.address.store(regions.as_ptr() as usize, Relaxed);
            directory.len.store(regions.len(), Relaxed);
            Ok(())
        })
        .await
    }

    /// Fails if `memory` is not attached at `rank`, unless the operation is to go by frames and be checked there.
    pub(super) async fn check_attached(&self, rank: u32, memory: &Buffer) -> Result<()> {
        let path = &self.target(rank).path;
        if path.get() == Path::Cross && !self.copy_allows(rank, memory) {
            self.atomically(rank, async { self.fetch_regions(rank) }).await;
        } else if path.get() == Path::Cross {
            return Ok(());
        }
        let is_allowed = match path.get() {
            Path::Mapped => self.regions.holds(memory),
            Path::Cross => covers(&self.regions.copies.borrow()[&rank].0, memory),
            Path::Frames => true,
        };
        if !is_allowed {
            fail!(RmaRange, "target_disp and target_datatype name memory that rank {rank} has not attached");
        }
        Ok(())
    }

    fn copy_allows(&self, rank: u32, memory: &Buffer) -> bool {
        let detached = self.target(rank).control().directory().detached.load(Relaxed);
        self.regions.copies.borrow().get(&rank).is_some_and(|(copy, then)| *then == detached && covers(copy, memory))
    }

    /// The lock of `rank` is held.
    fn fetch_regions(&self, rank: u32) {
        let (target, directory) = (self.target(rank), self.target(rank).control().directory());
        let mut copy = vec![Run::default(); directory.len.load(Relaxed)];
        let list = [directory.address.load(Relaxed), size_of_val(copy.as_slice())];
        if self.copy_alone(rank, Direction::Read, &[list], copy.as_mut_ptr().cast()) {
            self.regions.copies.borrow_mut().insert(rank, (copy, directory.detached.load(Relaxed)));
        } else {
            target.path.set(Path::Frames);
        }
    }
}
