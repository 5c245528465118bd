//! How a sleeping process is woken.
//!
//! A sender publishes and then looks at the bell with no fence between, because a fence would make
//! every small send wait for its cache line. So a process that sets its bell may, for the moment that
//! a store takes to arrive, neither see the frame nor be rung. It must therefore make its first sleep
//! a short one and look again; from then on every sender sees the bell.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use tutti_sys::{doorbell, futex};

const AWAKE: u32 = 0;
const WANTS_FRAMES: u32 = 1;
const WANTS_ROOM_TOO: u32 = 2;
/// The bits above these count the rings, so that one thread cannot hide a ring from another by setting the bell again.
const STATE: u32 = 3;

#[repr(C)]
pub struct Bell {
    word: AtomicU32,
    is_out_of_earshot: AtomicBool,
    /// While a thread sleeps on sockets, where a futex cannot wake it, the name of its doorbell. Otherwise 0.
    doorbell: AtomicU64,
    /// The same for the doorbell that the program's own event loop watches, from when it first does.
    loop_doorbell: AtomicU64,
}

/// What [`Bell::set`] wrote.
#[derive(Clone, Copy)]
pub struct Alarm(u32);

impl Bell {
    /// Asks to be rung for anything that arrives and, if `wants_room`, when a peer takes a frame.
    /// Look for work once more before sleeping.
    pub fn set(&self, wants_room: bool) -> Alarm {
        let state = if wants_room { WANTS_ROOM_TOO } else { WANTS_FRAMES };
        // Another thread may have asked for more.
        let raised = |word: u32| word & !STATE | (word & STATE).max(state);
        Alarm(raised(self.word.update(SeqCst, SeqCst, raised)))
    }

    /// Takes back [`Self::set`]. No thread may be asleep.
    pub fn clear(&self) {
        self.word.fetch_and(!STATE, Relaxed);
    }

    pub fn has_rung(&self, alarm: Alarm) -> bool {
        self.word.load(SeqCst) != alarm.0
    }

    /// Sleeps unless the bell has rung since it was set. Returns false if `limit` passed in silence.
    pub fn sleep(&self, alarm: Alarm, limit: Duration) -> bool {
        futex::wait(&self.word, alarm.0, limit)
    }

    /// Whether a member in another network namespace has failed to ring its doorbell.
    pub fn is_out_of_earshot(&self) -> bool {
        self.is_out_of_earshot.load(Relaxed)
    }

    /// Has the doorbell with this name rung too from now on.
    pub fn connect(&self, doorbell: u64) {
        self.loop_doorbell.store(doorbell, SeqCst);
    }

    /// Runs `sleep`, which the doorbell with this name must end, unless the bell has rung since it was set.
    pub(crate) fn sleep_behind(&self, doorbell: u64, alarm: Alarm, sleep: impl FnOnce() -> bool) -> bool {
        // `wake` writes the word and then reads the name, so one of the two sees the other.
        self.doorbell.store(doorbell, SeqCst);
        let is_woken = self.has_rung(alarm) || sleep();
        self.doorbell.store(0, Relaxed);
        is_woken
    }

    #[inline(always)]
    pub(super) fn is_set(&self) -> bool {
        // Pairs with `set`, so that what the sleeper wrote before is seen.
        self.word.load(Acquire) & STATE != AWAKE
    }

    #[inline(always)]
    pub fn ring(&self) {
        if self.is_set() {
            self.wake();
        }
    }

    #[inline(always)]
    pub(super) fn ring_for_room(&self) {
        if self.word.load(Relaxed) & STATE == WANTS_ROOM_TOO {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        if self
            .word
            .try_update(SeqCst, SeqCst, |word| (word & STATE != AWAKE).then(|| (word | STATE).wrapping_add(1)))
            .is_ok()
        {
            futex::wake(&self.word);
            for name in [&self.doorbell, &self.loop_doorbell]
                .map(|name| name.load(SeqCst))
                .into_iter()
                .filter(|&name| name != 0)
            {
                // A sleep has a time limit, should this fail.
                if doorbell::ring(name).is_err_and(|cause| cause.kind() == std::io::ErrorKind::ConnectionRefused) {
                    self.is_out_of_earshot.store(true, Relaxed);
                }
            }
        }
    }
}
