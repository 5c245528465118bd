//! A job on equal hosts, in which shared memory takes no time and a frame on the network one round. It counts what a call
//! costs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tutti_boot::NodeMap;
use tutti_sys::machine::{Machine, Shape};
use tutti_transport::shm::{Arena, Geometry};
use tutti_transport::{Header, Port, ProcessId, Room};

use crate::rank_state::{Place, RankState};
use crate::settings::SingleCopy;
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
    fn send(
        &mut self,
        ProcessId(to): ProcessId,
        header: Header,
        len: usize,
        fill: &mut dyn FnMut(Room),
    ) -> Option<usize> {
        let mut payload = vec![0; len];
        fill(Room::plain(payload.as_mut_ptr(), len));
        self.0.borrow_mut().flying.entry(to).or_default().push((self.1, header, payload));
        Some(len)
    }

    fn poll(&mut self, receive: &mut dyn FnMut(ProcessId, &Header, &[u8])) -> bool {
        let frames = self.0.borrow_mut().arrived.remove(&self.1).unwrap_or_default();
        frames.iter().for_each(|(from, header, payload)| receive(ProcessId(*from), header, payload));
        !frames.is_empty()
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub rounds: usize,
    /// Those of all the ranks on the network, with the protocol's own.
    pub frames: usize,
    /// Their payload.
    pub bytes: usize,
    /// The most ranks of other hosts that one rank sends to or receives from.
    pub peers: usize,
    /// The most messages that one rank sends, by either way. Posts on boards are none.
    pub messages: usize,
}

pub struct Lockstep {
    ranks: Vec<Rank>,
    per_host: usize,
    wire: Rc<RefCell<Wire>>,
}

impl Lockstep {
    /// Each host has two sockets of 64 cores, with a cache for every 8, and `per_host` ranks that are spread over them.
    pub fn new(hosts: u32, per_host: u32) -> Self {
        let (gate, wire, size) = (&*Box::leak(Box::new(Gate::new())), Rc::default(), hosts * per_host);
        let nodes = Rc::new(NodeMap::from_nodes((0..size).map(|rank| rank / per_host)));
        let shape = Shape::new([2, 1, 8, 8, 1]).expect("128 processors");
        let arena = || Rc::new(Arena::create(Geometry::for_members(per_host as usize)).expect("memory for an arena").0);
        let arenas = Vec::from_iter((0..hosts).map(|_| arena()));
        // The choice of copy goes by timing.
        let settings = Settings { single_copy: SingleCopy::Off, ..Settings::default() };
        let rank = |me| {
            let allowed = shape.block((me % per_host) as usize, per_host as usize);
            let machine = Machine::Described { shape, allowed, quota: None, simulated: None };
            let place = Place { me, size, nodes: nodes.clone(), job_key: 0, secret: [0; 16], machine };
            let (arena, port) = (arenas[(me / per_host) as usize].clone(), Box::new(End(Rc::clone(&wire), me)));
            // SAFETY: each process is made once.
            let rank_state = unsafe { RankState::new(gate, settings.clone(), place, arena, None, Some(port)) };
            Rank::new(rank_state.expect("a simulated process starts"))
        };
        Self { ranks: (0..size).map(rank).collect(), per_host: per_host as usize, wire }
    }

    fn messages_sent(&self) -> Vec<usize> {
        let sent = |rank: &Rank, by_network| rank.rank_state.engine.borrow().sent(by_network).messages;
        self.ranks.iter().map(|rank| sent(rank, false) + sent(rank, true)).collect()
    }

    /// Runs `body` on the world of every rank. It must await, and never block.
    pub fn cost_of(&self, body: impl AsyncFn(&Comm)) -> Cost {
        let (_held, before) = (self.ranks[0].rank_state.gate.enter(), self.messages_sent());
        let mut bodies = Vec::from_iter(self.ranks.iter().map(|rank| Some(Box::pin(body(rank.world())))));
        let (mut cost, mut pairs) = (Cost::default(), BTreeSet::new());
        let mut due = BTreeSet::from_iter(0..self.ranks.len() / self.per_host);
        loop {
            for host in due {
                let mut step = |rank: usize| {
                    let has_ended = bodies[rank].take_if(|body| poll_once(body.as_mut()).is_ready()).is_some();
                    self.ranks[rank].rank_state.progress() | has_ended
                };
                // A send into shared memory shows only in the next sweep.
                let mut quiet_sweeps = 0;
                while quiet_sweeps < 2 {
                    let moved = (host * self.per_host..(host + 1) * self.per_host)
                        .fold(false, |moved, rank| step(rank) | moved);
                    quiet_sweeps = if moved { 0 } else { quiet_sweeps + 1 };
                }
            }
            let wire = &mut *self.wire.borrow_mut();
            if wire.flying.is_empty() {
                break;
            }
            wire.arrived = std::mem::take(&mut wire.flying);
            cost.rounds += 1;
            for (&to, frames) in &wire.arrived {
                cost.frames += frames.len();
                cost.bytes += frames.iter().map(|(.., payload)| payload.len()).sum::<usize>();
                pairs.extend(frames.iter().flat_map(|&(from, ..)| [(from, to), (to, from)]));
            }
            due = wire.arrived.keys().map(|&rank| rank as usize / self.per_host).collect();
        }
        assert!(bodies.iter().all(Option::is_none), "the job is stuck");
        cost.peers = Vec::from_iter(pairs).chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap_or(0);
        cost.messages =
            self.messages_sent().iter().zip(before).map(|(after, before)| after - before).max().unwrap_or(0);
        cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coll::Barrier;

    #[test]
    fn a_barrier_takes_a_round_for_each_doubling() {
        let cost = Lockstep::new(100, 1).cost_of(async |world| world.collective(Barrier).await.unwrap());
        assert_eq!(cost, Cost { rounds: 7, frames: 700, bytes: 0, peers: 14, messages: 7 });
    }
}
