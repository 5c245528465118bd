//! A network inside one process, for the simulator: short queues, small frames and seeded delays.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use fastrand::Rng;

use crate::{Header, MIN_GRANT, Port, Room};

type Queue = VecDeque<(Header, Vec<u8>)>;

/// The frames in flight between all the simulated processes.
#[derive(Clone)]
pub struct Network(Rc<RefCell<State>>);

struct State {
    /// By receiver, then sender.
    queues: BTreeMap<(u32, u32), Queue>,
    depth: usize,
    max_payload: usize,
    rng: Rng,
}

impl Network {
    /// Each pair of processes can have `depth` frames of up to `max_payload` bytes in flight.
    pub fn new(seed: u64, depth: usize, max_payload: usize) -> Self {
        assert!(depth > 0 && max_payload >= MIN_GRANT);
        Self(Rc::new(RefCell::new(State { queues: BTreeMap::new(), depth, max_payload, rng: Rng::with_seed(seed) })))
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
    fn send(&mut self, to: u32, header: Header, len: usize, fill: &mut dyn FnMut(Room)) -> Option<usize> {
        let state = &mut *self.network.0.borrow_mut();
        let queue = state.queues.entry((to, self.process)).or_default();
        if queue.len() == state.depth {
            return None;
        }
        let granted = len.min(state.max_payload);
        let mut payload = vec![0; granted];
        fill(Room::plain(payload.as_mut_ptr(), granted));
        queue.push_back((header, payload));
        Some(granted)
    }

    /// Delivers a random number of each sender's frames, so that senders overtake each other.
    fn poll(&mut self, receive: &mut dyn FnMut(u32, &Header, &[u8])) -> bool {
        let state = &mut *self.network.0.borrow_mut();
        let mut in_flight = false;
        for (&(_, from), queue) in state.queues.range_mut((self.process, 0)..=(self.process, u32::MAX)) {
            in_flight |= !queue.is_empty();
            let due = state.rng.usize(..=queue.len());
            for (header, payload) in queue.drain(..due) {
                receive(from, &header, &payload);
            }
        }
        in_flight
    }
}
