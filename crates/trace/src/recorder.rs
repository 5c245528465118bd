//! What a rank tells of its calls and messages, to its log, its profile or both. One thread at a time may use it.

use std::cell::{Cell, RefCell};

use tutti_sys::sites::Sites;

use crate::profile::{Counters, Profile};
use crate::{Message, Writer};

pub struct Recorder {
    pub log: Option<Writer>,
    counters: Option<RefCell<Counters>>,
    sites: RefCell<Sites>,
    is_paused: Cell<bool>,
}

impl Recorder {
    pub fn new(log: Option<Writer>, is_profiled: bool) -> Self {
        let counters = is_profiled.then(|| RefCell::new(Counters::new()));
        Self { log, counters, sites: RefCell::default(), is_paused: Cell::new(false) }
    }

    #[inline(always)]
    fn count(&self, work: impl FnOnce(&mut Counters)) {
        self.counters.as_ref().inspect(|counters| work(&mut counters.borrow_mut()));
    }

    /// Begins a call of this thread. If that returns true, [`Self::leave`] must end it.
    #[inline]
    pub fn enter(&self, call: &'static str) -> bool {
        if self.is_paused.get() {
            return false;
        }
        let sites = &mut self.sites.borrow_mut();
        let site = sites.here(call);
        self.log.as_ref().inspect(|log| log.enter(call, site, sites));
        self.count(|counters| counters.enter(call, site));
        true
    }

    #[inline]
    pub fn leave(&self) {
        self.count(Counters::leave);
        self.log.as_ref().inspect(|log| log.leave());
    }

    /// Says that this thread's call has looked for work and found none, and will not wait.
    pub fn note_empty_poll(&self) {
        self.log.as_ref().inspect(|log| log.note_empty_poll());
        self.count(Counters::note_empty_poll);
    }

    /// Says that this thread's call waits, and unless this `is_first`, that nothing has moved since it last said so.
    pub fn note_waiting(&self, is_first: bool) {
        self.count(|counters| counters.note_waiting(is_first));
    }

    /// Returns the mark that the message is to carry, which is zero if it has not been recorded.
    #[inline]
    pub fn send(&self, context: u64, message: Message) -> u32 {
        self.count(|counters| counters.add_bytes(message.bytes));
        self.log.as_ref().map_or(1, |log| log.send(context, message))
    }

    /// Says that this thread's call has seen a send to rank `to` of the job complete.
    pub fn sent(&self, to: u32) {
        self.count(|counters| counters.blame(to));
    }

    /// `from` is the sender's rank in the job, or at least the job's size if it is of another.
    #[inline]
    pub fn receive(&self, context: u64, message: Message, mark: u32, from: u32) {
        self.count(|counters| {
            counters.add_bytes(message.bytes);
            counters.blame(from);
        });
        self.log.as_ref().inspect(|log| log.receive(context, message, mark, from));
    }

    /// Says that this thread's call moves data, other than as the user's messages.
    pub fn bytes(&self, context: u64, bytes: usize) {
        self.count(|counters| counters.state_bytes(bytes as u64));
        self.log.as_ref().inspect(|log| log.bytes(context, bytes));
    }

    /// Says that this thread's call is a communicator's collective of this number.
    pub fn collective(&self, context: u64, number: u64, members: u32) {
        self.count(Counters::note_collective);
        self.log.as_ref().inspect(|log| log.collective(context, number, members));
    }

    /// Pauses the recording, or ends a pause.
    pub fn switch(&self, is_on: bool) {
        self.is_paused.set(!is_on);
        self.log.as_ref().inspect(|log| log.switch(is_on));
    }

    /// The profile of the calls that `rank` has ended so far, if it keeps one.
    pub fn profile(&self, rank: u32) -> Option<Profile> {
        Some(self.counters.as_ref()?.borrow().profile(rank, &self.sites.borrow()))
    }
}
