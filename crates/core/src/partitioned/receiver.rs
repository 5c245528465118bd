//! The receiving side.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use bytemuck::Zeroable;

use super::{Introduction, Layout, Partitioned};
use crate::comm::Channel;
use crate::engine::Key;
use crate::task::until;
use crate::{Buffer, Class, Comm, Error, Peer, Request, Result, Status, fail};

pub struct Receiver {
    comm: Comm,
    layout: Layout,
    /// The receive of the introduction. It stays posted if this is dropped, to keep later pairs in step.
    meeting: Request,
    introduction: Rc<Cell<Introduction>>,
    round: RefCell<Round>,
}

/// The state since the latest start.
#[derive(Default)]
struct Round {
    /// The bytes that are in each partition.
    filled: Vec<usize>,
    /// The length of the messages that have been taken. A sender's next round follows all of this one.
    matched: usize,
    /// Whether that is all of them. A round has at least one, if only an empty one.
    is_all_matched: bool,
    /// With the bytes of the buffer that each fills.
    receives: VecDeque<(Request, Range<usize>)>,
    is_over: bool,
}

impl Comm {
    /// `MPI_Precv_init`. The length of `buffer` is a multiple of `partitions`, which is positive.
    pub fn precv_init(&self, buffer: Buffer, partitions: usize, source: Peer, tag: i32) -> Result<Request> {
        if source == Peer::Any {
            fail!(Rank, "source cannot be MPI_ANY_SOURCE in partitioned communication");
        }
        let introduction = Rc::new(Cell::new(Introduction::zeroed()));
        // SAFETY: the receiver keeps the place until the receive is complete, or else hands it to the transfer.
        let incoming = unsafe { Buffer::bytes(introduction.as_ptr().cast(), size_of::<Introduction>()) };
        let meeting = match self.check_receive(source, Some(tag))? {
            Some(pattern) => self.post_receive(Channel::Partitioned, &incoming, pattern),
            None => Request::done(Status::NULL),
        };
        let (comm, layout) = (self.clone(), Layout::new(buffer, partitions));
        let receiver = Rc::new(Receiver { comm, layout, meeting, introduction, round: RefCell::default() });
        Ok(Request::partitioned(Partitioned::Receive(receiver.clone()), move || Ok(receiver.clone().start())))
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        if self.meeting.is_complete() {
            self.comm.rank_state().engine.borrow_mut().close([self.introduction.get().context].into_iter());
        }
        std::mem::replace(&mut self.meeting, Request::SENT).detach_with(self.introduction.clone());
    }
}

impl Receiver {
    fn start(self: Rc<Self>) -> Request {
        self.round.replace(Round { filled: vec![0; self.layout.partitions], ..Round::default() });
        Request::task(&self.comm.rank_state().clone(), async move {
            until(|| self.meeting.is_complete()).await;
            until(|| self.advance()).await;
            let (sent, room) = (self.introduction.get().total_bytes, self.layout.buffer.len());
            let message = format_args!("partitions of {sent} bytes in all do not fit a buffer of {room}");
            let error = (sent > room).then(|| Error::new(Class::Truncate, message));
            Status { bytes: sent.min(room), error, ..self.meeting.status() }
        })
    }

    /// Takes the messages that have come. Returns whether the round is over.
    fn advance(&self) -> bool {
        let Introduction { context, partition_bytes, total_bytes } = self.introduction.get();
        let (Round { filled, matched, is_all_matched, receives, is_over }, rank_state) =
            (&mut *self.round.borrow_mut(), self.comm.rank_state());
        let buffer = &self.layout.buffer;
        *is_all_matched |= self.meeting.status().source == Peer::Null;
        while !*is_all_matched {
            let mut engine = rank_state.engine.borrow_mut();
            let Some(message) = engine.take_message(context, Key::new(None, None)) else { break };
            let Status { tag, bytes, .. } = message.status();
            let start = tag.unwrap_or_default() as usize * partition_bytes;
            let place = start.min(buffer.len())..(start + bytes).min(buffer.len());
            let id = engine.receive_matched(message, &buffer.slice(place.start, place.len()));
            drop(engine);
            receives.push_back((Request::transfer(rank_state, id), place));
            *matched += bytes;
            *is_all_matched = *matched == total_bytes;
        }
        // All are matched, so the oldest never waits for the program. Looking at each in every poll would be quadratic.
        while let Some((_, place)) = receives.pop_front_if(|(receive, _)| receive.is_complete()) {
            self.count(filled, place);
            rank_state.has_moved.set(true);
        }
        *is_over = *is_all_matched && receives.is_empty();
        *is_over
    }

    /// Adds the bytes at `place` to the partitions that they lie in.
    fn count(&self, filled: &mut [usize], mut place: Range<usize>) {
        let size = self.layout.partition_bytes;
        while !place.is_empty() {
            let partition = place.start / size;
            let end = place.end.min((partition + 1) * size);
            filled[partition] += end - place.start;
            place.start = end;
        }
    }

    /// Whether all of a partition is in the buffer. That holds before the first start, and after the end of a round.
    pub fn has_arrived(&self, partition: i32) -> Result<bool> {
        let (partition, round) = (self.layout.checked(partition)?, self.round.borrow());
        Ok(round.is_over
            || round.filled.get(partition).is_none_or(|&bytes| bytes > 0 && bytes == self.layout.partition_bytes))
    }
}
