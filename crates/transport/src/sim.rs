//! A network inside one process, for the simulator: short queues, small frames and seeded delays.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use fastrand::Rng;

use crate::{Header, MIN_GRANT, Port, ProcessId, Room};

type Queue = VecDeque<(Header, Vec<u8>)>;

/// The frames in flight between all the simulated processes.
#[derive(Clone)]
pub struct Network(Rc<RefCell<State>>);

struct State {
    /// By receiver, then sender.
    queues: BTreeMap<(u32, u32), Queue>,
    /// By sender, then receiver: the pairs whose latest frame found no room.
    blocked: BTreeSet<(u32, u32)>,
    depth: usize,
    max_payload: usize,
    rng: Rng,
}

impl Network {
    /// Each pair of processes can have `depth` frames of up to `max_payload` bytes in flight.
    pub fn new(seed: u64, depth: usize, max_payload: usize) -> Self {
        assert!(depth > 0 && max_payload >= MIN_GRANT);
        Self(Rc::new(RefCell::new(State {
            queues: BTreeMap::new(),
            blocked: BTreeSet::new(),
            depth,
            max_payload,
            rng: Rng::with_seed(seed),
        })))
    }

    /// Whether a real socket would wake `process`: a frame has come, or there is room for one that it could not send.
    pub fn has_news_for(&self, process: u32) -> bool {
        let (state, pairs) = (self.0.borrow(), (process, 0)..=(process, u32::MAX));
        state.queues.range(pairs.clone()).any(|(_, queue)| !queue.is_empty())
            || state.blocked.range(pairs).any(|&(_, to)| state.queues[&(to, process)].len() < state.depth)
    }

    pub fn port(&self, process: u32) -> Box<dyn Port> {
        Box::new(End { network: self.clone(), process })
    }
}

/// One process's end of a [`Network`].
struct End {
    network: Network,
    process: u32,
}

impl Port for End {
    fn send(
        &mut self,
        ProcessId(to): ProcessId,
        header: Header,
        len: usize,
        fill: &mut dyn FnMut(Room),
    ) -> Option<usize> {
        let state = &mut *self.network.0.borrow_mut();
        let queue = state.queues.entry((to, self.process)).or_default();
        if queue.len() == state.depth {
            state.blocked.insert((self.process, to));
            return None;
        }
        state.blocked.remove(&(self.process, to));
        let granted = len.min(state.max_payload);
        let mut payload = vec![0; granted];
        fill(Room::plain(payload.as_mut_ptr(), granted));
        queue.push_back((header, payload));
        Some(granted)
    }

    /// Delivers a random number of each sender's frames, so that senders overtake each other.
    fn poll(&mut self, receive: &mut dyn FnMut(ProcessId, &Header, &[u8])) -> bool {
        let state = &mut *self.network.0.borrow_mut();
        let mut in_flight = false;
        for (&(_, from), queue) in state.queues.range_mut((self.process, 0)..=(self.process, u32::MAX)) {
            in_flight |= !queue.is_empty();
            let due = state.rng.usize(..=queue.len());
            for (header, payload) in queue.drain(..due) {
                receive(ProcessId(from), &header, &payload);
            }
        }
        in_flight
    }
}
