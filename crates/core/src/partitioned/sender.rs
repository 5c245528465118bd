//! The sending side.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Introduction, Layout, Partitioned};
use crate::comm::Channel;
use crate::engine::{Envelope, ProcessId};
use crate::task::until;
use crate::{Buffer, Comm, Peer, Request, Result, Status, fail};

/// Partitions that become ready within this time of the last message wait for their neighbours, until the next call
/// that makes progress. Any other goes at once, since the program is computing between them.
const BURST: Duration = Duration::from_micros(20);
/// With this much waiting, the cost of one more message does not matter.
const BATCH_BYTES: usize = 8 << 10;
/// Behind this many unfinished messages, partitions wait and join their neighbours, as more messages would only queue.
const MOST_IN_FLIGHT: usize = 256;

pub struct Sender {
    comm: Comm,
    layout: Layout,
    /// The receiving process, or `None` for `MPI_PROC_NULL`.
    to: Option<ProcessId>,
    context: u64,
    round: RefCell<Round>,
}

/// The state since the latest start.
#[derive(Default)]
struct Round {
    is_ready: Vec<bool>,
    unready: usize,
    /// Runs of partitions that are ready and have not been sent.
    held: Vec<Range<usize>>,
    held_bytes: usize,
    last_sent: Option<Instant>,
    sends: VecDeque<Request>,
}

impl Round {
    fn forget_sent(&mut self) {
        while self.sends.pop_front_if(|send| send.is_complete()).is_some() {}
    }
}

impl Comm {
    /// `MPI_Psend_init`. The length of `buffer` is a multiple of `partitions`, which is positive.
    pub fn psend_init(&self, buffer: Buffer, partitions: usize, dest: Peer, tag: i32) -> Result<Request> {
        let dest = self.check_send(dest, tag)?;
        let (layout, context) = (Layout::new(buffer, partitions), self.rank_state().mint_context());
        if let Some(dest) = dest {
            let (partition_bytes, total_bytes) = (layout.partition_bytes, layout.buffer.len());
            let words = Rc::new(Introduction { context, partition_bytes, total_bytes });
            // SAFETY: the transfer keeps the words until it is complete.
            let outgoing = unsafe { Buffer::bytes(Rc::as_ptr(&words).cast(), size_of::<Introduction>()) };
            self.post_send(Channel::Partitioned, &outgoing, dest, tag, false).detach_with(words);
        }
        let to = dest.map(|dest| self.process_of(dest));
        let sender = Rc::new(Sender { comm: self.clone(), layout, to, context, round: RefCell::default() });
        Ok(Request::partitioned(Partitioned::Send(sender.clone()), move || Ok(sender.clone().start())))
    }
}

impl Sender {
    fn start(self: Rc<Self>) -> Request {
        let (unready, rank_state) = (self.layout.partitions, self.comm.rank_state().clone());
        self.round.replace(Round { is_ready: vec![false; unready], unready, ..Round::default() });
        if self.to.is_none() {
            return Request::SENT;
        }
        Request::task(&rank_state, async move {
            until(|| self.advance()).await;
            Status::EMPTY
        })
    }

    /// Returns whether the round is over.
    fn advance(&self) -> bool {
        let round = &mut *self.round.borrow_mut();
        self.send_held(round);
        round.forget_sent();
        round.unready == 0 && round.sends.is_empty()
    }

    /// Marks partitions of a request that is active: all of them, or else none.
    pub fn ready(&self, partitions: impl Iterator<Item = i32> + Clone) -> Result<()> {
        let round = &mut *self.round.borrow_mut();
        for (marked, partition) in partitions.clone().enumerate() {
            if let Err(error) = self.mark(round, partition) {
                partitions.take(marked).for_each(|partition| round.is_ready[partition as usize] = false);
                return Err(error);
            }
        }
        for partition in partitions.map(|partition| partition as usize) {
            match round.held.last_mut() {
                Some(run) if run.end == partition => run.end += 1,
                _ => round.held.push(partition..partition + 1),
            }
            round.held_bytes += self.layout.partition_bytes;
            round.unready -= 1;
        }
        let is_in_burst =
            || round.last_sent.is_some_and(|then| self.comm.rank_state().place.machine.now() - then < BURST);
        if round.unready == 0 || round.held_bytes >= BATCH_BYTES || !is_in_burst() {
            self.send_held(round);
        }
        // Another thread may be asleep in a wait for this request.
        self.comm.rank_state().process().rouse();
        Ok(())
    }

    fn mark(&self, round: &mut Round, partition: i32) -> Result<()> {
        if std::mem::replace(&mut round.is_ready[self.layout.checked(partition)?], true) {
            fail!(Arg, "partition {partition} has been marked as ready already");
        }
        Ok(())
    }

    fn send_held(&self, round: &mut Round) {
        round.forget_sent();
        if round.held.is_empty() || (round.sends.len() >= MOST_IN_FLIGHT && round.unready > 0) {
            return;
        }
        let (Layout { buffer, partition_bytes, .. }, rank_state) = (&self.layout, self.comm.rank_state());
        if buffer.is_empty() {
            // Empty partitions arrive together, in the round's one message.
            round.held.clear();
            round.held.extend((round.unready == 0).then_some(0..0));
        }
        if let Some(to) = self.to {
            round.held.sort_unstable_by_key(|run| run.start);
            for runs in round.held.chunk_by(|run, next| run.end == next.start) {
                let (first, end) = (runs[0].start, runs[runs.len() - 1].end);
                let part = buffer.slice(first * partition_bytes, (end - first) * partition_bytes);
                let envelope = Envelope { context: self.context, source: self.comm.rank(), tag: first as i32 };
                let pending = rank_state.engine.borrow_mut().send(to, envelope, &part, false);
                round.sends.extend(pending.map(|id| Request::transfer(rank_state, id)));
            }
        }
        round.held.clear();
        (round.held_bytes, round.last_sent) = (0, Some(rank_state.place.machine.now()));
    }
}
