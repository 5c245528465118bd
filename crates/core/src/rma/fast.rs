//! The commonest operations with the least work: contiguous bytes on both sides, and mapped memory.
//!
//! Each returns false, with nothing done, for anything else, errors included. [`Window::issue`] then takes over.
//! For each, the origin's pointers must be valid for the span's length.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use tutti_datatype::Kernel;

use super::control::Lock;
use super::{Epoch, Hold, LockKind, Path, Target, Window};
use crate::engine::copy_near;

/// This much of both operands fits the first cache.
const CACHED_BYTES: usize = 12 << 10;
/// The size of every unpadded element divides it.
const LINE: usize = 64;

/// Contiguous bytes of a target.
#[derive(Clone, Copy)]
pub struct Span {
    pub rank: u32,
    /// In the target's units.
    pub displacement: isize,
    pub len: usize,
}

impl Window {
    /// A dynamic window has no size, so nothing is found in it.
    #[inline(always)]
    fn find(&self, span: Span) -> Option<(&Target, *mut u8)> {
        let target = self.targets.near(span.rank)?;
        let offset = usize::try_from(span.displacement).ok()?.checked_mul(target.unit)?;
        let is_inside = offset.checked_add(span.len)? <= target.size;
        (target.path.get() == Path::Mapped && self.is_open(target) && is_inside)
            .then(|| (target, target.base.wrapping_add(offset)))
    }

    /// # Safety
    /// See the module.
    #[inline(always)]
    pub unsafe fn try_put(&self, span: Span, origin: *const u8) -> bool {
        // SAFETY: the span lies in the window.
        self.find(span).map(|(_, memory)| unsafe { copy_near(origin, memory, span.len) }).is_some()
    }

    /// # Safety
    /// See the module.
    #[inline(always)]
    pub unsafe fn try_get(&self, span: Span, origin: *mut u8) -> bool {
        let Some((_, memory)) = self.find(span) else { return false };
        // SAFETY: the span lies in the window.
        unsafe { copy_near(memory, origin, span.len) };
        self.poll_now_and_then();
        true
    }

    /// # Safety
    /// See the module. The span must hold whole elements of `kernel`.
    #[inline(always)]
    pub unsafe fn try_accumulate(
        &self,
        span: Span,
        origin: *const u8,
        result: Option<*mut u8>,
        kernel: Kernel,
    ) -> bool {
        let Some((target, memory)) = self.find(span) else { return false };
        let Some(lock) = target.control().atomics().try_take(LockKind::Exclusive) else { return false };
        // SAFETY: the span lies in the window.
        unsafe {
            if let Some(result) = result {
                copy_near(memory, result, span.len);
            }
            let (first, rest) = self.starting_point(span.len);
            kernel(origin.add(first), memory.add(first), memory.add(first), rest);
            if first > 0 {
                kernel(origin, memory, memory, first);
            }
        }
        self.release(lock, LockKind::Exclusive);
        self.poll_now_and_then();
        true
    }

    /// Where to start on a span of `len` bytes, going round, and how much lies beyond that. Programs add to the same
    /// memory again and again, so a long one starts with what the one before left in the first cache.
    #[inline(always)]
    fn starting_point(&self, len: usize) -> (usize, usize) {
        if len <= 2 * CACHED_BYTES {
            return (0, len);
        }
        let end = Some(self.turn.get()).filter(|end| (CACHED_BYTES..len).contains(end)).unwrap_or(len);
        self.turn.set(end - end % LINE - CACHED_BYTES);
        (self.turn.get(), len - self.turn.get())
    }

    /// The target `rank`, if its lock is in shared memory and no order is under way.
    #[inline(always)]
    fn lockable(&self, rank: u32) -> Option<(&Target, &Lock)> {
        let target = self.targets.near(rank).filter(|_| self.is_all_mapped || self.outbox.is_empty())?;
        Some((target, target.control.as_ref()?.epoch()))
    }

    /// `MPI_Win_lock`, if no rank holds this one up or waits for the lock. `MPI_MODE_NOCHECK` has no `kind`.
    #[inline(always)]
    pub fn try_lock(&self, kind: Option<LockKind>, rank: u32) -> bool {
        let Some((target, lock)) = self.lockable(rank) else { return false };
        let held = match self.epoch.get() {
            Epoch::None => 0,
            Epoch::Locked(held) if target.hold.get() == Hold::None => held,
            _ => return false,
        };
        if kind.is_some_and(|kind| lock.is_wanted() || lock.try_take(kind).is_none()) {
            return false;
        }
        target.hold.set(Hold::Locked(kind));
        self.epoch.set(Epoch::Locked(held + 1));
        true
    }

    /// `MPI_Win_unlock`.
    #[inline(always)]
    pub fn try_unlock(&self, rank: u32) -> bool {
        let Some((target, lock)) = self.lockable(rank) else { return false };
        let (Epoch::Locked(held), Hold::Locked(kind)) = (self.epoch.get(), target.hold.get()) else { return false };
        fence(SeqCst);
        kind.inspect(|&kind| self.release(lock, kind));
        target.hold.set(Hold::None);
        self.epoch.set(if held > 1 { Epoch::Locked(held - 1) } else { Epoch::None });
        if !self.is_all_mapped {
            self.rank_state().progress();
        }
        self.poll_now_and_then();
        true
    }

    /// `MPI_Win_flush`.
    #[inline(always)]
    pub fn try_flush(&self, rank: u32) -> bool {
        let is_locked = matches!(self.epoch.get(), Epoch::Locked(_) | Epoch::LockedAll(_));
        if !(self.is_all_mapped && is_locked && rank < self.comm.size()) {
            return false;
        }
        fence(SeqCst);
        self.poll_now_and_then();
        true
    }
}
