//! Flow control, which keeps what a process holds of unexpected messages within its limit at any job size.
//!
//! A receiver gives each peer a window: the credit that the peer has, plus what it has spent and not been repaid. In a
//! small job the windows divide the limit evenly, and never change. In a big one they would be too narrow, so there
//! they divide only half of it. A quarter widens the windows of the peers that really talk, and is recalled from the
//! earliest of those when it runs low. The last quarter is for [`crate::prefetch`].

use std::collections::VecDeque;

use tutti_transport::ProcessId;

use crate::control::Control;
use crate::peer::Peers;
use crate::receive::Unexpected;

/// A job with more processes is big. Its peers' windows can grow to what they would be in a job of this size.
const SMALL_JOB: u32 = 256;
/// How often a peer must run short or be repaid for each widening. One that sends a single message gets none.
const DEMANDS: u8 = 3;

/// What an eager message costs in credit: its bytes, and its place in a queue.
#[inline(always)]
pub fn charge(length: usize) -> usize {
    length + size_of::<Unexpected>() + 8
}

/// How the limit is divided.
pub struct Budget {
    processes: u32,
    limit: usize,
    /// What is left for widening windows, and for prefetching.
    for_windows: usize,
    for_prefetches: usize,
    /// The peers whose windows are [`Width::Wide`], earliest first.
    wide: VecDeque<ProcessId>,
}

/// What this process has allowed one peer.
pub struct Window {
    bytes: usize,
    /// The part of that which came from widening.
    extra: usize,
    /// How much credit the peer has earned back and not been told of.
    owed: usize,
    /// What its prefetched messages take, beyond the window.
    prefetched: usize,
    /// Since the last widening.
    demands: u8,
    width: Width,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    Initial,
    Wide,
    /// The peer has been sent `Recall`, and has not answered.
    Recalled,
}

impl Window {
    /// Whether the peer could answer with this many `bytes` now.
    pub fn expects_return(&self, bytes: usize) -> bool {
        self.width == Width::Recalled && bytes <= self.extra
    }
}

impl Budget {
    pub fn new(processes: u32, limit: usize) -> Self {
        let quarter = if processes > SMALL_JOB { limit / 4 } else { 0 };
        Self { processes, limit, for_windows: quarter, for_prefetches: quarter, wide: VecDeque::new() }
    }

    /// The most that a window grows to, and the most that is prefetched from one peer.
    fn share(&self) -> usize {
        self.limit / SMALL_JOB as usize
    }

    /// The credit that this process starts with for `peer`, and the window that it gives in turn.
    pub fn first_terms(&self, peer: ProcessId) -> (usize, Window) {
        let processes = self.processes as usize;
        let (credit, bytes) = match self.processes {
            // A process of another job goes by the size of its own, so all that is sure is that it assumes a share.
            own if peer.0 >= own => (self.share().max(self.limit / processes), self.share()),
            ..=SMALL_JOB => (self.limit / processes, self.limit / processes),
            _ => (self.limit / 2 / processes, self.limit / 2 / processes),
        };
        (credit, Window { bytes, extra: 0, owed: 0, prefetched: 0, demands: 0, width: Width::Initial })
    }
}

/// The receiver's side.
impl Peers {
    /// Notes that an eager message of `length` bytes from `process` takes no room here any more.
    #[inline(always)]
    pub fn repay(&mut self, process: ProcessId, length: usize) {
        let window = &mut self.get(process).window;
        window.owed += charge(length);
        if window.owed > window.bytes / 4 {
            self.grant(process);
        }
    }

    #[cold]
    fn grant(&mut self, process: ProcessId) {
        // A peer that never runs short needs only so much that `Credit` frames are rare.
        let enough = self.budget.share() / 16;
        let bytes = std::mem::take(&mut self.get(process).window.owed) + self.widen(process, enough, enough);
        self.tell(process, Control::Credit { bytes });
    }

    /// Notes that `process` lacked the credit for a message of `length` bytes.
    pub fn note_shortage(&mut self, process: ProcessId, length: usize) {
        let bytes = self.widen(process, 4 * charge(length), self.budget.share());
        if bytes > 0 {
            self.tell(process, Control::Credit { bytes });
        }
    }

    /// Counts a demand. If it is time, doubles the window, to at least `least` and at most `most`. Returns the gain.
    fn widen(&mut self, process: ProcessId, least: usize, most: usize) -> usize {
        let left = self.budget.for_windows;
        let window = &mut self.get(process).window;
        if window.bytes >= most {
            return 0;
        }
        window.demands = (window.demands + 1) % DEMANDS;
        if window.demands != 0 {
            return 0;
        }
        let gain = ((2 * window.bytes).max(least).min(most) - window.bytes).min(left);
        (window.bytes, window.extra) = (window.bytes + gain, window.extra + gain);
        if window.width == Width::Initial && gain > 0 {
            window.width = Width::Wide;
            self.budget.wide.push_back(process);
        }
        self.budget.for_windows -= gain;
        self.recall_if_low();
        gain
    }

    /// Asks the earliest of the wide windows back, until enough would come to keep a few shares in hand.
    fn recall_if_low(&mut self) {
        let mut lacking = (4 * self.budget.share()).saturating_sub(self.budget.for_windows).min(self.budget.share());
        while lacking > 0
            && let Some(process) = self.budget.wide.pop_front()
        {
            let window = &mut self.get(process).window;
            lacking = lacking.saturating_sub(window.extra);
            // What the peer has not been told of need not be asked for.
            let untold = window.owed.min(window.extra);
            (window.owed, window.width) = (window.owed - untold, Width::Recalled);
            let bytes = window.extra - untold;
            self.narrow(process, untold);
            self.tell(process, Control::Recall { bytes });
        }
    }

    fn narrow(&mut self, process: ProcessId, bytes: usize) {
        let window = &mut self.get(process).window;
        (window.bytes, window.extra) = (window.bytes - bytes, window.extra - bytes);
        self.budget.for_windows += bytes;
    }

    /// `process` has answered a recall by giving up this much credit.
    pub fn returned(&mut self, process: ProcessId, bytes: usize) {
        self.narrow(process, bytes);
        let window = &mut self.get(process).window;
        window.width = if window.extra > 0 { Width::Wide } else { Width::Initial };
        if window.width == Width::Wide {
            self.budget.wide.push_back(process);
        }
    }

    /// Takes the room to prefetch a message of `length` bytes from `process`, if there is that much.
    pub fn reserve_prefetch(&mut self, process: ProcessId, length: usize) -> bool {
        let (left, share) = (self.budget.for_prefetches, self.budget.share());
        let window = &mut self.get(process).window;
        let fits = charge(length) <= left.min(share - window.prefetched);
        if fits {
            window.prefetched += charge(length);
            self.budget.for_prefetches -= charge(length);
        }
        fits
    }

    pub fn release_prefetch(&mut self, process: ProcessId, length: usize) {
        self.get(process).window.prefetched -= charge(length);
        self.budget.for_prefetches += charge(length);
    }
}

/// The sender's side.
impl Peers {
    /// `process` wants up to this much credit back.
    pub fn recalled(&mut self, process: ProcessId, wanted: usize) {
        let peer = self.get(process);
        let bytes = wanted.min(peer.credit);
        peer.credit -= bytes;
        self.tell(process, Control::Return { bytes });
    }
}
