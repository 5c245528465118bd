//! A carrier as the launcher and the other carriers see it: one ordinary rank, which sends letters in batches.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::iter;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_boot::NodeMap;
use tutti_boot::watch::Signal;
use tutti_transport::Room;

use super::mail::{Cover, LETTER_BYTES};
use crate::coll::Barrier;
use crate::comm::Channel;
use crate::engine::Key;
use crate::rank_state::{MOST_RANKS, Place, RankState};
use crate::settings::Switch;
use crate::{Buffer, Gate, Joining, Rank, Request, Result, Settings, fail};

const BATCH_BYTES: usize = 4 * (LETTER_BYTES + size_of::<Cover>());
/// With this many batches on their way to a process, a letter of the greatest length waits.
const BATCHES: usize = 2;

/// What is to go to one process.
#[derive(Default)]
struct Outbox {
    filling: Vec<u8>,
    flying: VecDeque<(Request, Vec<u8>)>,
    /// The ranks that wait for room.
    waiters: Vec<usize>,
}

pub struct Hub {
    rank: Rank,
    /// The fine-grain ranks of this process.
    pub ranks: Range<u32>,
    /// For each process, the rank after its last.
    ends: Vec<u32>,
    nodes: Rc<NodeMap>,
    /// By process, for those that have something.
    outboxes: RefCell<FxHashMap<u32, Outbox>>,
    inbox: RefCell<Vec<u8>>,
    /// The receive into the inbox.
    incoming: Cell<Option<Request>>,
}

impl Hub {
    pub fn join(gate: &'static Gate, settings: Settings, count: usize) -> Result<Self> {
        let rank = Rank::join(gate, Settings { check: Switch::Off, ..settings }, Joining::Together)?;
        let (rank_state, world) = (&rank.rank_state, rank.world());
        if rank_state.process().job().is_some_and(|job| job.borrow().is_spawned()) {
            fail!(Spawn, "a spawned job cannot have fine-grain ranks: leave TUTTI_NFG out of its environment");
        }
        rank.set_one_caller(true);
        // The unwinder knows nothing of the ranks' own stacks.
        tutti_boot::stack::withhold();
        let counts = rank.block_on(world.allgather_value(count))?;
        let total = counts.iter().fold(0_usize, |total, &count| total.saturating_add(count));
        if total > MOST_RANKS {
            fail!(Other, "the job would have {total} ranks, but the most is {MOST_RANKS}");
        }
        let ends = Vec::from_iter(counts.iter().scan(0, |end, &count| {
            *end += count as u32;
            Some(*end)
        }));
        let nodes = (0..).zip(&counts).flat_map(|(each, &count)| iter::repeat_n(world.node_of(each).0, count));
        let ranks = ends[world.rank() as usize] - count as u32..ends[world.rank() as usize];
        rank_state.process().signal(&Signal::Carrying(ranks.clone()));
        let (nodes, inbox) = (Rc::new(NodeMap::from_nodes(nodes)), RefCell::new(vec![0; BATCH_BYTES]));
        Ok(Self { rank, ranks, ends, nodes, outboxes: RefCell::default(), inbox, incoming: Cell::new(None) })
    }

    pub fn rank_state(&self) -> &RankState {
        &self.rank.rank_state
    }

    pub fn place(&self, index: usize) -> Place {
        let (me, size) = (self.ranks.start + index as u32, self.ends[self.ends.len() - 1]);
        Place {
            me,
            size,
            nodes: self.nodes.clone(),
            machine: self.rank_state().place.machine.clone(),
            ..self.rank_state().place
        }
    }

    pub fn process_of(&self, rank: u32) -> u32 {
        self.ends.partition_point(|&end| end <= rank) as u32
    }

    /// Takes a letter, or else wakes the `sender` when it may try again.
    pub fn post(&self, cover: &Cover, sender: usize, fill: &mut dyn FnMut(Room)) -> bool {
        let (to, mut outboxes) = (self.process_of(cover.to), self.outboxes.borrow_mut());
        let outbox = outboxes.entry(to).or_default();
        if cover.len as usize == LETTER_BYTES && outbox.flying.len() >= BATCHES {
            outbox.waiters.extend((outbox.waiters.last() != Some(&sender)).then_some(sender));
            return false;
        }
        if outbox.filling.len() + cover.letter_len() > BATCH_BYTES {
            self.send_off(to, outbox);
        }
        cover.write(&mut outbox.filling, fill);
        true
    }

    fn send_off(&self, to: u32, outbox: &mut Outbox) {
        let batch = std::mem::take(&mut outbox.filling);
        // SAFETY: the outbox keeps the batch until the send is complete.
        let buffer = unsafe { Buffer::bytes(batch.as_ptr(), batch.len()) };
        let request = self.rank.world().post_send(Channel::PointToPoint, &buffer, to, 0, false);
        outbox.flying.extend(request.unless_sent().map(|request| (request, batch)));
    }

    /// Sends the letters that have gathered, unless earlier ones are still on their way.
    pub fn dispatch(&self, wake: impl Fn(usize) -> bool) {
        self.outboxes.borrow_mut().retain(|&to, outbox| {
            while outbox.flying.pop_front_if(|(request, _)| request.is_complete()).is_some() {}
            if outbox.flying.len() < BATCHES {
                outbox.waiters.drain(..).for_each(|waiter| _ = wake(waiter));
                if !outbox.filling.is_empty() {
                    self.send_off(to, outbox);
                }
            }
            !outbox.flying.is_empty()
        });
    }

    /// Hands the batches that have come to `take`, while it `has_room`.
    pub fn collect(&self, has_room: impl Fn() -> bool, take: impl Fn(&[u8])) {
        let inbox = &mut *self.inbox.borrow_mut();
        while self.ends.len() > 1 && has_room() {
            let request = self.incoming.take().unwrap_or_else(|| {
                // SAFETY: the inbox lasts as long as the process, and is read only between receives.
                let buffer = unsafe { Buffer::bytes(inbox.as_mut_ptr(), inbox.len()) };
                self.rank.world().post_receive(Channel::PointToPoint, &buffer, Key::new(None, Some(0)))
            });
            if !request.is_complete() {
                return self.incoming.set(Some(request));
            }
            take(&inbox[..request.status().bytes]);
        }
    }

    /// Waits for the other processes' ranks to end, calling `serve` meanwhile.
    pub fn leave(&self, serve: impl Fn()) -> Result<()> {
        self.rank.wait_until(|| {
            serve();
            self.outboxes.borrow().is_empty()
        });
        let barrier = self.rank.world().start(Barrier);
        self.rank.wait_until(|| {
            serve();
            barrier.is_complete()
        });
        self.rank.leave()?;
        self.rank_state().merge_trace_of_fine_ranks();
        barrier.status().into_result().map(drop)
    }
}
