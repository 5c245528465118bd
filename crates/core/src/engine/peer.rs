//! What this process remembers about each process that it has talked to.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tutti_transport::{Route, Transports};

use super::frame::{Frame, Kind, Words};
use super::race::Race;
use super::receive::Unexpected;
use super::tally::Traffic;
use super::transfer::TransferId;
use crate::Settings;

/// What an eager message costs in credit: its bytes, and its place in a queue.
#[inline(always)]
pub fn charge(length: usize) -> usize {
    length + size_of::<Unexpected>() + 8
}

/// Something that waits for room in the transport.
#[derive(Clone, Copy)]
pub enum Outgoing {
    Control(Frame, Words),
    Eager(TransferId, Kind),
    /// A send whose last frame the transport still holds.
    Leaving(TransferId),
}

/// Where the rest of a peer's latest eager message goes.
pub enum Arriving {
    Matched { receive: TransferId, is_sync: bool },
    Unexpected(Unexpected),
}

#[derive(Default)]
pub struct Peer {
    route: Option<Route>,
    /// How much more eager data it will hold for this process.
    pub credit: usize,
    pub sent: Traffic,
    /// How much credit it has earned back and not been told of.
    owed: usize,
    /// Envelopes and control frames, in order.
    pub backlog: VecDeque<Outgoing>,
    /// Accepted sends. They go after the backlog, so that a long one holds nothing up.
    pub streams: VecDeque<TransferId>,
    pub arriving: Option<Arriving>,
    /// The sends to it that hold a claim counter.
    pub open_offers: u32,
    pub race: Option<Box<Race>>,
    pub is_dead: bool,
    is_listed: bool,
}

impl Peer {
    #[inline(always)]
    pub fn route(&mut self, process: u32, transports: &Transports) -> Route {
        *self.route.get_or_insert_with(|| transports.route(process))
    }
}

pub struct Peers {
    /// By process. The zeros of those never heard of take no memory.
    table: Vec<Option<Box<Peer>>>,
    /// Takes the table's place where so many ranks share a process that a page each would be too much.
    few: Option<FxHashMap<u32, Box<Peer>>>,
    /// The processes for which something waits to be sent.
    pub busy: Vec<u32>,
    /// The credit that each starts with.
    window: usize,
}

impl Peers {
    pub fn new(processes: usize, settings: &Settings) -> Self {
        let is_sparse = settings.fine_ranks > 0;
        let table = bytemuck::zeroed_vec(if is_sparse { 0 } else { processes });
        let window = settings.unexpected_limit / processes.min(256);
        Self { table, few: is_sparse.then(FxHashMap::default), busy: Vec::new(), window }
    }

    #[inline(always)]
    pub fn get(&mut self, process: u32) -> &mut Peer {
        if !matches!(self.table.get(process as usize), Some(Some(_))) {
            return self.first_contact(process);
        }
        self.table[process as usize].as_mut().expect("it was just seen")
    }

    #[cold]
    #[inline(never)]
    fn first_contact(&mut self, process: u32) -> &mut Peer {
        let new = || Box::new(Peer { credit: self.window, ..Peer::default() });
        if let Some(few) = &mut self.few {
            return few.entry(process).or_insert_with(new);
        }
        // The processes of other jobs follow those of this one.
        self.table.resize_with(self.table.len().max(process as usize + 1), || None);
        self.table[process as usize].insert(new())
    }

    /// The processes that have been heard of.
    pub fn known(&self) -> impl Iterator<Item = (u32, &Peer)> {
        let few = self.few.iter().flatten().map(|(&process, peer)| (process, &**peer));
        (0..).zip(&self.table).filter_map(|(process, peer)| Some((process, peer.as_deref()?))).chain(few)
    }

    /// The peer, marked as having something to send.
    pub fn wake(&mut self, process: u32) -> &mut Peer {
        if !std::mem::replace(&mut self.get(process).is_listed, true) {
            self.busy.push(process);
        }
        self.get(process)
    }

    /// Takes the peer at `index` off the busy list.
    pub fn rest(&mut self, index: usize) {
        let process = self.busy.swap_remove(index);
        self.get(process).is_listed = false;
    }

    /// Queues a control frame.
    pub fn tell(&mut self, process: u32, frame: Frame, words: Words) {
        if !self.get(process).is_dead {
            self.wake(process).backlog.push_back(Outgoing::Control(frame, words));
        }
    }

    /// Notes that an eager message of `length` bytes from `process` takes no room here any more.
    #[inline(always)]
    pub fn repay(&mut self, process: u32, length: usize) {
        let batch = self.window / 4;
        let peer = self.get(process);
        peer.owed += charge(length);
        if peer.owed > batch {
            self.grant(process);
        }
    }

    #[cold]
    fn grant(&mut self, process: u32) {
        let owed = std::mem::take(&mut self.get(process).owed);
        self.tell(process, Frame::about(Kind::Credit, 0), [owed as u64, 0, 0]);
    }
}
