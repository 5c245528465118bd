//! Delegated copies: those that a target on the same host makes for an origin, if it happens to be polling.
//!
//! A cross-memory system call costs more than a round trip through shared memory, and much more for each further
//! run. So the origin describes the copy in its mailbox and calls the target. Either side can claim it: if the target
//! has not done so in about the time of a system call, the origin takes it back, and offers no more until it hears from
//! it. A target watches the mailbox that it served last for a while, so that a run of copies needs no calls.

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use tutti_sys::cross::{Direction, Run};

use super::Window;
use super::orders::Signal;
use crate::Buffer;

/// The most that one copy carries.
pub(super) const MAX_RUNS: usize = 512;
pub(super) const MAX_BYTES: usize = 16 << 10;
/// How many polls an origin waits for the target to claim a delegated copy that it carries.
const PATIENCE: u32 = 60;
/// What each run adds to a system call, and so to the time that an origin waits.
const RUN_COST: Duration = Duration::from_nanos(500);
/// From this many runs on, a delegated copy is worth giving up the core for.
const MANY_RUNS: usize = 32;

/// The states of a mailbox. Those from `OFFERED` on have the rank of the target added.
const EMPTY: u32 = 0;
const CLAIMED: u32 = 1;
const DONE: u32 = 2;
const FAILED: u32 = 3;
const OFFERED: u32 = 4;

/// A copy between runs of the target's memory and contiguous bytes of the origin's.
pub(super) enum Delegated<'a> {
    /// The bytes go by way of the mailbox.
    Carry(&'a [Run], *mut u8),
    /// The target makes the system call, while the origin makes another.
    Share(Run, *mut u8),
}

#[repr(C)]
struct Contents {
    direction: Direction,
    runs: u32,
    /// The origin's address for [`Delegated::Share`], or else 0.
    shared: usize,
    /// The runs and then the bytes, so that a short copy shares the cache line of the state.
    body: [Run; MAX_RUNS + MAX_BYTES / size_of::<Run>()],
}

/// The contents belong to the target while the state is `CLAIMED`, and otherwise to the origin.
#[repr(C, align(128))]
pub(super) struct Mailbox {
    state: AtomicU32,
    /// One more than the rank of a target that is watching, or 0. If it is stale, a copy is only taken back.
    watcher: AtomicU32,
    contents: UnsafeCell<Contents>,
}

impl Contents {
    fn runs_and_bytes(&mut self) -> (&mut [Run], *mut u8) {
        let (runs, bytes) = self.body.split_at_mut(self.runs as usize);
        (runs, bytes.as_mut_ptr().cast())
    }
}

fn total(runs: &[Run]) -> usize {
    runs.iter().map(|[_, len]| len).sum()
}

impl Window {
    /// The mailbox of a neighbour in a window over the user's memory.
    fn mailbox(&self, rank: u32) -> &Mailbox {
        // SAFETY: creation set this place aside, and zeros are a valid mailbox.
        unsafe { &*self.target(rank).control().mailbox.cast() }
    }

    /// Lays out a delegated copy for `rank`, if that is promising. It must then be finished.
    pub(super) fn offer(&self, rank: u32, direction: Direction, copy: Delegated) -> bool {
        let mailbox = self.mailbox(self.comm.rank());
        let pays = self.rank_state().may_spin() || matches!(copy, Delegated::Carry(runs, _) if runs.len() >= MANY_RUNS);
        if !pays || !self.target(rank).is_listening.get() || self.is_mailbox_taken.replace(true) {
            return false;
        }
        // SAFETY: the mailbox was free, so no target looks at the contents.
        let contents = unsafe { &mut *mailbox.contents.get() };
        let (runs, shared) = match &copy {
            Delegated::Carry(runs, _) => (*runs, 0),
            Delegated::Share(run, local) => (std::slice::from_ref(run), *local as usize),
        };
        (contents.direction, contents.runs, contents.shared) = (direction, runs.len() as u32, shared);
        let (listed, bytes) = contents.runs_and_bytes();
        listed.copy_from_slice(runs);
        if let (Delegated::Carry(_, local), Direction::Write) = (&copy, direction) {
            // SAFETY: the origin has these bytes, and the limits leave room for them.
            unsafe { ptr::copy_nonoverlapping(*local, bytes, total(runs)) };
        }
        let is_watched = mailbox.watcher.load(Relaxed) == rank + 1;
        // Pairs with the acquire in `run_delegated`.
        mailbox.state.store(OFFERED + rank, Release);
        if !is_watched {
            self.call(rank);
        }
        true
    }

    /// The target runs the copy, or else answers that it is listening again.
    fn call(&self, rank: u32) {
        self.target(rank).was_called.set(true);
        drop(self.send_order(rank, Signal::Delegated, &Buffer::EMPTY));
    }

    /// Waits for the copy if `rank` has claimed it, and clears the mailbox. Returns whether it was done.
    pub(super) async fn finish_delegated(&self, rank: u32) -> bool {
        let (state, offered) = (&self.mailbox(self.comm.rank()).state, OFFERED + rank);
        // Looking first keeps the cache line from being pulled away from a target that is at work.
        if state.load(Relaxed) == offered && state.compare_exchange(offered, EMPTY, Relaxed, Relaxed).is_ok() {
            self.is_mailbox_taken.set(false);
            self.target(rank).is_listening.set(false);
            if self.mailbox(self.comm.rank()).watcher.swap(0, Relaxed) != 0 {
                self.call(rank);
            }
            return false;
        }
        self.watch(|| state.load(Relaxed) != CLAIMED).await;
        // Pairs with the release in `run_delegated`.
        let is_done = state.load(Acquire) == DONE;
        self.is_mailbox_taken.set(false);
        is_done
    }

    /// Has `rank` copy between its `runs` and the bytes at `local`. Returns false if it did not.
    pub(super) async fn delegate(&self, rank: u32, direction: Direction, runs: &[Run], local: *mut u8) -> bool {
        // Two ranks that work on each other's memory would otherwise both wait in vain.
        self.run_delegated(rank);
        if !self.offer(rank, direction, Delegated::Carry(runs, local)) {
            return false;
        }
        let state = &self.mailbox(self.comm.rank()).state;
        let is_claimed = || state.load(Relaxed) < OFFERED;
        // Progress between the looks would take longer than the copy.
        let is_finished = || matches!(state.load(Relaxed), DONE | FAILED);
        for _ in 0..PATIENCE {
            self.run_delegated(rank);
            std::hint::spin_loop();
            if is_finished() {
                break;
            }
        }
        if !is_finished() {
            self.linger(PATIENCE / 2, is_claimed).await;
        }
        if runs.len() >= MANY_RUNS && !is_claimed() {
            let machine = &self.rank_state().place.machine;
            let deadline = machine.now() + RUN_COST * runs.len() as u32;
            self.linger(u32::MAX, || is_claimed() || machine.now() > deadline).await;
        }
        let is_done = self.finish_delegated(rank).await;
        if is_done && direction == Direction::Read {
            // SAFETY: the contents are this rank's again, and it has room for the bytes that the target left there.
            unsafe {
                let (_, bytes) = (*self.mailbox(self.comm.rank()).contents.get()).runs_and_bytes();
                ptr::copy_nonoverlapping(bytes, local, total(runs));
            }
        }
        is_done
    }

    /// The target's answer to a call.
    pub(super) fn answer_call(&self, origin: u32) {
        if !self.run_delegated(origin) {
            drop(self.send_order(origin, Signal::Listening, &Buffer::EMPTY));
        }
    }

    pub(super) fn set_watching(&self, origin: u32, is_watching: bool) {
        self.mailbox(origin).watcher.store(if is_watching { self.comm.rank() + 1 } else { 0 }, Relaxed);
    }

    /// Returns false if `origin` has none for this rank.
    pub(super) fn run_delegated(&self, origin: u32) -> bool {
        let (mailbox, offered) = (self.mailbox(origin), OFFERED + self.comm.rank());
        if mailbox.state.load(Relaxed) != offered
            || mailbox.state.compare_exchange(offered, CLAIMED, Acquire, Relaxed).is_err()
        {
            return false;
        }
        // SAFETY: the claim makes them this rank's.
        let contents = unsafe { &mut *mailbox.contents.get() };
        let (direction, shared) = (contents.direction, contents.shared);
        let (runs, mut bytes) = contents.runs_and_bytes();
        let is_done = runs.iter().all(|&[address, len]| {
            let here = address as *mut u8;
            if shared != 0 {
                let opposite = if direction == Direction::Write { Direction::Read } else { Direction::Write };
                return self.copy_alone(origin, opposite, &[[shared, len]], here);
            }
            let (from, to) = if direction == Direction::Write { (bytes, here) } else { (here, bytes) };
            // SAFETY: the origin has found the run to lie in this rank's window, and the mailbox has room for its bytes.
            unsafe { ptr::copy_nonoverlapping(from, to, len) };
            bytes = bytes.wrapping_add(len);
            true
        });
        mailbox.state.store(if is_done { DONE } else { FAILED }, Release);
        self.ring(self.target(origin).control().member);
        true
    }
}
