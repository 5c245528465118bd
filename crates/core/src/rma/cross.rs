//! Operations on a neighbour's own memory, by cross-memory copy. The neighbour need not be in MPI.

use tutti_sys::cross::{Direction, Run};
use tutti_transport::Member;

use super::action::Action;
use super::delegate::{Delegated, MAX_BYTES, MAX_RUNS};
use super::{Path, Window};
use crate::{Buffer, Result};

/// Operations that need a stage go in pieces of this size, which stay in the cache.
const STAGE_BYTES: usize = 128 << 10;
/// Up to this length, one run moves faster through the mailbox than through a system call.
const SHORT_BYTES: usize = 4096;
/// From this length on, it pays to have the target copy half of a run.
const LONG_BYTES: usize = 48 << 10;

impl Window {
    fn can_copy(&self, rank: u32) -> bool {
        self.rank_state().engine.borrow().neighbours().can_copy(Member(self.target(rank).control().member))
    }

    /// Applies `action` to `memory` of `rank`. Returns false, with nothing done, if that has to go by frames.
    pub(super) async fn try_cross(&self, rank: u32, action: &Action, memory: &Buffer) -> Result<bool> {
        if !action.is_atomic() {
            let (direction, local) = action.as_copy();
            return match local.contiguous() {
                _ if !self.can_copy(rank) => Ok(false),
                Some(local) => self.copy(rank, direction, memory, local).await.map(|()| true),
                None => self.apply_in_stages(rank, action, memory).await.map(|()| true),
            };
        }
        // The path changes only under the lock. So atomic operations stay in order, and no order that needs the lock
        // is queued ahead of one that `copy` sends while holding it.
        let path = &self.target(rank).path;
        self.atomically(rank, async {
            if path.get() == Path::Cross && self.can_copy(rank) {
                return self.apply_in_stages(rank, action, memory).await.map(|()| true);
            }
            path.set(Path::Frames);
            Ok(false)
        })
        .await
    }

    async fn apply_in_stages(&self, rank: u32, action: &Action, memory: &Buffer) -> Result<()> {
        let mut stage = Vec::<u8>::with_capacity(memory.len().min(STAGE_BYTES));
        let local = stage.as_mut_ptr();
        for (offset, len) in action.rule.pieces(memory.len(), STAGE_BYTES) {
            let piece = action.piece(offset, len);
            if piece.reads() {
                self.copy(rank, Direction::Read, &memory.slice(offset, len), local).await?;
            }
            // SAFETY: the stage has room for a piece, and has been filled if the action reads it.
            piece.apply(&unsafe { Buffer::bytes(local, len) });
            if !piece.operand.is_empty() {
                self.copy(rank, Direction::Write, &memory.slice(offset, piece.operand.len()), local).await?;
            }
        }
        Ok(())
    }

    /// Copies between `memory` of `rank` and as many bytes at `local`, by frames if the kernel refuses.
    async fn copy(&self, rank: u32, direction: Direction, memory: &Buffer, local: *mut u8) -> Result<()> {
        let is_copied = match memory.contiguous() {
            Some(first) => self.copy_run(rank, direction, [first as usize, memory.len()], local).await,
            None => self.copy_scattered(rank, direction, memory, local).await,
        };
        if is_copied {
            return Ok(());
        }
        // SAFETY: the caller has these bytes, and the order is complete before this returns.
        let local = unsafe { Buffer::bytes(local, memory.len()) };
        let action = if direction == Direction::Write { Action::put(local) } else { Action::get(local) };
        self.order(rank, &action, memory).await;
        self.complete_orders(Some(rank)).await
    }

    async fn copy_run(&self, rank: u32, direction: Direction, run: Run, local: *mut u8) -> bool {
        let [address, len] = run;
        if len <= SHORT_BYTES {
            return self.copy_batch(rank, direction, &[run], local).await;
        }
        let half = len / 2;
        let (front, back, local_back) = ([address, half], [address + half, len - half], local.wrapping_add(half));
        if len < LONG_BYTES || !self.offer(rank, direction, Delegated::Share(back, local_back)) {
            return self.copy_alone(rank, direction, &[run], local);
        }
        let is_copied = self.copy_alone(rank, direction, &[front], local);
        (self.finish_delegated(rank).await || self.copy_alone(rank, direction, &[back], local_back)) && is_copied
    }

    async fn copy_scattered(&self, rank: u32, direction: Direction, memory: &Buffer, local: *mut u8) -> bool {
        let (mut done, mut runs) = (0, Vec::new());
        while done < memory.len() {
            runs.clear();
            runs.extend(memory.slice(done, MAX_BYTES.min(memory.len() - done)).runs().take(MAX_RUNS));
            if !self.copy_batch(rank, direction, &runs, local.wrapping_add(done)).await {
                return false;
            }
            // Only progress brings the news that the target is back.
            self.linger(1, || self.target(rank).is_listening.get()).await;
            done += runs.iter().map(|[_, len]| len).sum::<usize>();
        }
        true
    }

    /// Copies runs that fit in the mailbox.
    async fn copy_batch(&self, rank: u32, direction: Direction, runs: &[Run], local: *mut u8) -> bool {
        self.delegate(rank, direction, runs, local).await || self.copy_alone(rank, direction, runs, local)
    }

    /// Copies with a system call. Returns false if the kernel refuses.
    pub(super) fn copy_alone(&self, rank: u32, direction: Direction, runs: &[Run], local: *mut u8) -> bool {
        let (engine, member) = (self.rank_state().engine.borrow(), Member(self.target(rank).control().member));
        // SAFETY: one side is in a window, and the other is a buffer of the operation on it.
        unsafe { engine.neighbours().copy_runs(member, direction, runs, local) }
    }
}
