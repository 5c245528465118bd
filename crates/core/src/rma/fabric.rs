//! Puts and gets by the network's own RMA. The target need not be in MPI.

use tutti_transport::{Remote, Room};

use super::Window;
use super::action::Action;
use crate::Buffer;
use crate::rank_state::RankState;
use crate::task::until;

/// With this many copies under way to one target, a new one waits.
const MAX_COPIES: usize = 64;

impl RankState {
    /// # Safety
    /// The memory must stay valid until it is withdrawn.
    pub(super) unsafe fn expose(&self, base: *mut u8, size: usize) -> Option<Remote> {
        let mut engine = self.engine.borrow_mut();
        // SAFETY: passed on to the caller.
        engine.networks().fabric().filter(|_| size > 0).and_then(|fabric| unsafe { fabric.expose(base, size) })
    }
}

/// A rank's part of a window, while the fabric has it.
pub(super) struct Registration(pub std::rc::Rc<RankState>, pub Remote);

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.engine.borrow_mut().networks().fabric().into_iter().for_each(|fabric| fabric.withdraw(self.1));
    }
}

impl Window {
    /// Starts `action` on `memory` of `rank`. Returns false, with nothing done, if that has to go by frames.
    pub(super) async fn try_fabric(&self, rank: u32, action: &Action, memory: &Buffer) -> bool {
        let card = &self.targets.cards()[rank as usize];
        let (direction, local) = action.as_copy();
        let (Some(local), Some(remote)) = (local.contiguous(), memory.contiguous()) else { return false };
        // Only an order waits its turn behind the request for a lock.
        if card.is_exposed == 0 || action.is_atomic() || self.outbox.awaits_lock(rank) {
            return false;
        }
        until(|| self.outbox.copies(rank).get() < MAX_COPIES).await;
        let remote = [(remote as usize - if card.is_zero_based == 0 { 0 } else { card.base }) as u64, card.key];
        let (process, local, count) =
            (self.comm.process_of(rank), Room::plain(local, memory.len()), self.outbox.copies(rank));
        let mut engine = self.rank_state().engine.borrow_mut();
        let fabric = engine.networks().fabric().filter(|fabric| fabric.reaches(process));
        // SAFETY: the origin's buffer lasts until the operation is complete, which waits for the count.
        fabric.is_some_and(|fabric| unsafe { fabric.copy(direction, process, remote, local, count) }.is_ok())
    }
}
