//! A job with a host for each rank, in which every frame takes one round to arrive. It counts what a call costs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tutti_boot::NodeMap;
use tutti_transport::shm::{Arena, Geometry};
use tutti_transport::{Header, Port, Room};

use crate::process::{Place, Process};
use crate::task::poll_once;
use crate::{Comm, Gate, Rank, Settings};

/// By receiver: the sender, the header and the payload of each frame.
type Frames = BTreeMap<u32, Vec<(u32, Header, Vec<u8>)>>;

#[derive(Default)]
struct Wire {
    flying: Frames,
    arrived: Frames,
}

struct End(Rc<RefCell<Wire>>, u32);

impl Port for End {
    fn send(&mut self, to: u32, header: Header, len: usize, fill: &mut dyn FnMut(Room)) -> Option<usize> {
        let mut payload = vec![0; len];
        fill(Room::plain(payload.as_mut_ptr(), len));
        self.0.borrow_mut().flying.entry(to).or_default().push((self.1, header, payload));
        Some(len)
    }

    fn poll(&mut self, receive: &mut dyn FnMut(u32, &Header, &[u8])) -> bool {
        let frames = self.0.borrow_mut().arrived.remove(&self.1).unwrap_or_default();
        frames.iter().for_each(|(from, header, payload)| receive(*from, header, payload));
        !frames.is_empty()
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub rounds: usize,
    /// Those of all the ranks, with the protocol's own.
    pub frames: usize,
}

pub struct Lockstep {
    ranks: Vec<Rank>,
    wire: Rc<RefCell<Wire>>,
}

impl Lockstep {
    pub fn new(size: u32) -> Self {
        let (gate, wire) = (&*Box::leak(Box::new(Gate::new())), Rc::default());
        let nodes = Rc::new(NodeMap::from_nodes(0..size));
        let rank = |me| {
            let place = Place { me, size, nodes: nodes.clone(), job_key: 0, secret: [0; 16] };
            let arena = Rc::new(Arena::create(Geometry::for_members(1)).expect("memory for an arena").0);
            let port = Box::new(End(Rc::clone(&wire), me));
            // SAFETY: each process has an arena of its own.
            let process = unsafe { Process::new(gate, Settings::default(), place, arena, Some(port)) };
            Rank::new(process.expect("a simulated process starts"), None)
        };
        Self { ranks: (0..size).map(rank).collect(), wire }
    }

    /// Runs `body` on the world of every rank. It must await, and never block.
    pub fn cost_of(&self, body: impl AsyncFn(&Comm)) -> Cost {
        let _held = self.ranks[0].process.gate.enter();
        let mut bodies = Vec::from_iter(self.ranks.iter().map(|rank| Some(Box::pin(body(rank.world())))));
        let (mut cost, mut due) = (Cost::default(), Vec::from_iter(0..self.ranks.len()));
        loop {
            for rank in due {
                let mut step = || {
                    bodies[rank].take_if(|body| poll_once(body.as_mut()).is_ready());
                    self.ranks[rank].process.progress()
                };
                while step() {}
            }
            let wire = &mut *self.wire.borrow_mut();
            if wire.flying.is_empty() {
                assert!(bodies.iter().all(Option::is_none), "the job is stuck");
                return cost;
            }
            wire.arrived = std::mem::take(&mut wire.flying);
            cost.rounds += 1;
            cost.frames += wire.arrived.values().map(Vec::len).sum::<usize>();
            due = wire.arrived.keys().map(|&rank| rank as usize).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coll::Barrier;

    #[test]
    fn a_barrier_takes_a_round_for_each_doubling() {
        let cost = Lockstep::new(100).cost_of(async |world| world.collective(Barrier).await.unwrap());
        assert_eq!(cost, Cost { rounds: 7, frames: 700 });
    }
}
