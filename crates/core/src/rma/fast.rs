//! The commonest operations with the least work: contiguous bytes on both sides, and mapped memory.
//!
//! Each returns false, with nothing done, for anything else, errors included. [`Window::issue`] then takes over.
//! For each, the origin's pointers must be valid for the span's length.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use tutti_datatype::Kernel;

use super::{Epoch, LockKind, Path, Target, Window};
use crate::engine::copy;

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
        self.find(span).map(|(_, memory)| unsafe { copy(origin, memory, span.len) }).is_some()
    }

    /// # Safety
    /// See the module.
    #[inline(always)]
    pub unsafe fn try_get(&self, span: Span, origin: *mut u8) -> bool {
        let Some((_, memory)) = self.find(span) else { return false };
        // SAFETY: the span lies in the window.
        unsafe { copy(memory, origin, span.len) };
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
                copy(memory, result, span.len);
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
