//! What this process remembers about each process that it has talked to.

use std::collections::VecDeque;

use tutti_transport::{ProcessId, Route, Transports};

use crate::control::Control;
use crate::credit::{Budget, Window};
use crate::receive::Unexpected;
use crate::tally::Traffic;
use crate::timing::Timings;
use crate::transfer::TransferId;

/// Something that waits for room in the transport.
#[derive(Clone, Copy)]
pub enum Outgoing {
    Control(Control),
    /// An eager send, or one whose last frame the transport still holds.
    Send(TransferId),
}

/// Where the rest of a peer's latest eager message goes.
pub enum Arriving {
    Matched(TransferId),
    Unexpected(Unexpected),
}

pub struct PeerState {
    pub process: ProcessId,
    route: Option<Route>,
    /// How much more eager data it will hold for this process.
    pub credit: usize,
    pub sent: Traffic,
    pub window: Window,
    /// Envelopes and control frames, in order.
    pub backlog: VecDeque<Outgoing>,
    /// Accepted sends. They go after the backlog, so that a long one holds nothing up.
    pub streams: VecDeque<TransferId>,
    pub arriving: Option<Arriving>,
    /// How many claim counters the sends to it hold.
    pub claims: u32,
    /// Of its long messages to this process.
    pub timings: Option<Box<Timings>>,
    pub is_dead: bool,
    is_busy: bool,
}

impl PeerState {
    fn new(process: ProcessId, budget: &Budget) -> Self {
        let (credit, window) = budget.first_terms(process);
        Self {
            process,
            route: None,
            credit,
            sent: Traffic::default(),
            window,
            backlog: VecDeque::new(),
            streams: VecDeque::new(),
            arriving: None,
            claims: 0,
            timings: None,
            is_dead: false,
            is_busy: false,
        }
    }

    #[inline(always)]
    pub fn route(&mut self, transports: &Transports) -> Route {
        *self.route.get_or_insert_with(|| transports.route(self.process))
    }
}

/// A hash table with open addressing, so that its size goes by the peers that have been heard of and not by the job.
/// It is not the standard library's, whose search would add a tenth to a short send.
struct Table {
    /// Their number is a power of two, and at least half are empty.
    slots: Box<[Option<Box<PeerState>>]>,
    /// How many of a hash's low bits to drop, to get a slot.
    shift: u32,
    len: usize,
}

impl Table {
    fn with_slots(count: usize) -> Self {
        Self { slots: (0..count).map(|_| None).collect(), shift: u32::BITS - count.ilog2(), len: 0 }
    }

    /// The slot at which a search starts. Multiplying by the golden ratio spreads neighbouring numbers evenly.
    #[inline(always)]
    fn home(&self, process: ProcessId) -> usize {
        (process.0.wrapping_mul(0x9e37_79b9) >> self.shift) as usize
    }

    /// The slot that has `process`, or else the empty one where it belongs.
    fn find(&self, process: ProcessId) -> usize {
        let mut slot = self.home(process);
        while self.slots[slot].as_ref().is_some_and(|peer| peer.process != process) {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    /// Returns the slot of a peer that was not there.
    fn insert(&mut self, peer: Box<PeerState>) -> usize {
        if 2 * self.len == self.slots.len() {
            for peer in std::mem::replace(self, Self::with_slots(2 * self.slots.len())).slots.into_iter().flatten() {
                self.insert(peer);
            }
        }
        let slot = self.find(peer.process);
        (self.slots[slot], self.len) = (Some(peer), self.len + 1);
        slot
    }
}

pub struct Peers {
    table: Table,
    /// The processes for which something waits to be sent.
    pub busy: Vec<ProcessId>,
    pub budget: Budget,
}

impl Peers {
    pub fn new(budget: Budget) -> Self {
        Self { table: Table::with_slots(8), busy: Vec::new(), budget }
    }

    #[inline(always)]
    pub fn get(&mut self, process: ProcessId) -> &mut PeerState {
        let home = self.table.home(process);
        if !matches!(self.table.slots.get(home), Some(Some(peer)) if peer.process == process) {
            return self.search(process);
        }
        self.table.slots[home].as_mut().expect("it was just seen")
    }

    #[cold]
    #[inline(never)]
    fn search(&mut self, process: ProcessId) -> &mut PeerState {
        let mut slot = self.table.find(process);
        if self.table.slots[slot].is_none() {
            slot = self.table.insert(Box::new(PeerState::new(process, &self.budget)));
        }
        self.table.slots[slot].as_mut().expect("it was found or inserted")
    }

    /// The peers that have been heard of.
    pub fn known(&self) -> impl Iterator<Item = &PeerState> {
        self.table.slots.iter().filter_map(Option::as_deref)
    }

    /// The peer, marked as having something to send.
    pub fn wake(&mut self, process: ProcessId) -> &mut PeerState {
        if !std::mem::replace(&mut self.get(process).is_busy, true) {
            self.busy.push(process);
        }
        self.get(process)
    }

    /// Takes the peer at `index` off the busy list.
    pub fn rest(&mut self, index: usize) {
        let process = self.busy.swap_remove(index);
        self.get(process).is_busy = false;
    }

    /// Queues a control frame.
    pub fn tell(&mut self, process: ProcessId, control: Control) {
        if !self.get(process).is_dead {
            self.wake(process).backlog.push_back(Outgoing::Control(control));
        }
    }
}
