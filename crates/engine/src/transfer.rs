//! The sends and receives that are under way.

use std::any::Any;
use std::ops::{Index, IndexMut};

use bytemuck::Zeroable;
use rustc_hash::FxHashMap;
use tutti_datatype::Basic;
use tutti_transport::ProcessId;

use crate::audit::Audit;
use crate::frame::Envelope;
use crate::marks::Tracer;
use crate::state::{Outcome, ReceiveState, State};
use crate::{Buffer, Class, Error, Status};

pub type TransferId = u32;

/// For a message whose send waits for no answer.
pub const NO_TOKEN: TransferId = TransferId::MAX;

/// A send or a receive.
pub struct Transfer {
    pub(crate) buffer: Buffer,
    pub(crate) state: State,
    /// A receive learns the source and the tag when it matches.
    pub(crate) envelope: Envelope,
    /// The process at the other end.
    pub(crate) peer: ProcessId,
    /// The transfer at the other end.
    pub(crate) token: TransferId,
    /// The length of the message; for an accepted send, of the part that the receiver takes.
    pub(crate) length: usize,
    pub(crate) moved: usize,
    /// Zero, unless the message is traced.
    pub(crate) mark: u32,
    /// Nobody will ask how it ended.
    is_detached: bool,
    is_checked: bool,
    /// Something is to be done when it completes: it is detached or checked, or has a listener.
    has_follow_up: bool,
}

impl Transfer {
    #[inline(always)]
    fn new(buffer: Buffer, state: State, envelope: Envelope, peer: ProcessId) -> Self {
        Self {
            length: buffer.len(),
            buffer,
            state,
            envelope,
            peer,
            token: NO_TOKEN,
            moved: 0,
            mark: 0,
            is_detached: false,
            is_checked: false,
            has_follow_up: false,
        }
    }

    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        matches!(self.state, State::Complete(_))
    }

    /// Whether it is a receive from any rank that nothing has matched, and a rank has died.
    #[inline(always)]
    pub fn is_interrupted(&self) -> bool {
        matches!(self.state, State::Receive(ReceiveState::Posted { is_interrupted: true }))
    }

    /// How much of the message fits in the buffer.
    #[inline(always)]
    pub(crate) fn wanted(&self) -> usize {
        self.length.min(self.buffer.len())
    }

    /// Stores the next part of the message, or as much as fits.
    #[inline(always)]
    pub(crate) fn append(&mut self, part: &[u8]) {
        if let Some(room) = self.buffer.len().checked_sub(self.moved) {
            self.buffer.write(self.moved, &part[..part.len().min(room)]);
        }
        self.moved += part.len();
    }

    #[inline(always)]
    fn plain_status(&self) -> Option<Status> {
        match self.state {
            State::Complete(Outcome::Received) if self.buffer.takes(self.length) => {
                Some(Status::of(self.envelope.source, self.envelope.tag, self.length))
            }
            State::Complete(Outcome::Sent) => Some(Status::EMPTY),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn status(&self) -> Status {
        self.plain_status().unwrap_or_else(|| self.unusual_status())
    }

    #[cold]
    fn unusual_status(&self) -> Status {
        let (Envelope { source, tag, .. }, length, room) = (self.envelope, self.length, self.buffer.len());
        let State::Complete(outcome) = self.state else { return Status::EMPTY };
        match outcome {
            Outcome::Received if length < room => {
                let message = format_args!(
                    "a message of {length} bytes from rank {source} ends inside an element of the datatype"
                );
                Status { error: Some(Error::new(Class::Type, message)), ..Status::of(source, tag, length) }
            }
            Outcome::Received => {
                let message =
                    format_args!("a message of {length} bytes from rank {source} does not fit a buffer of {room}");
                Status { error: Some(Error::new(Class::Truncate, message)), ..Status::of(source, tag, room) }
            }
            Outcome::Abandoned(class) => Err(crate::abandon::error(source, class)).into(),
            Outcome::Failed(class) => Err(crate::fault::error(class)).into(),
            Outcome::Altered => {
                let message =
                    format_args!("the buffer of a send with tag {tag} was changed before the send was complete");
                Err(Error::new(Class::Buffer, message)).into()
            }
            Outcome::Mistyped(sent) => {
                let name = |element: Option<Basic>| element.map_or("mixed elements", Basic::name);
                let (sent, wanted) = (name(sent), name(self.buffer.datatype().and_then(|it| it.element())));
                let message = format_args!("rank {source} sent {sent} with tag {tag}, but the receive is of {wanted}");
                Status { error: Some(Error::new(Class::Type, message)), ..Status::of(source, tag, length) }
            }
            Outcome::Cancelled => Status { cancelled: true, ..Status::EMPTY },
            Outcome::Sent => Status::EMPTY,
        }
    }
}

#[derive(Default)]
pub struct Transfers {
    /// A vacant one is complete, and holds no datatype.
    slots: Vec<Transfer>,
    vacant: Vec<TransferId>,
    pub(crate) audit: Audit,
    /// What detached transfers keep alive.
    kept: FxHashMap<TransferId, Box<dyn Any>>,
    listeners: FxHashMap<TransferId, Box<dyn FnOnce()>>,
    pub(crate) tracer: Option<Tracer>,
}

impl Transfers {
    #[inline(always)]
    pub(crate) fn insert(&mut self, buffer: &Buffer, state: State, envelope: Envelope, peer: ProcessId) -> TransferId {
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        // Built in place: copying a transfer that was just written field by field stalls on every load.
        let slot = &mut self[id];
        std::mem::forget(std::mem::replace(slot, Transfer::new(buffer.clone(), state, envelope, peer)));
        id
    }

    #[cold]
    fn grow(&mut self) -> TransferId {
        self.slots.push(Transfer::new(Buffer::EMPTY, State::Complete(Outcome::Sent), Envelope::zeroed(), ProcessId(0)));
        self.slots.len() as TransferId - 1
    }

    #[inline(always)]
    fn vacate(&mut self, id: TransferId) {
        if self[id].mark != 0 {
            self.record_end(id);
        }
        if self[id].buffer.contiguous().is_none() {
            self[id].buffer = Buffer::EMPTY;
        }
        self.vacant.push(id);
    }

    pub(crate) fn get(&self, id: TransferId) -> Option<&Transfer> {
        self.slots.get(id as usize)
    }

    pub(crate) fn count(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    /// The sends, and the receives that have been matched, which are not complete.
    pub(crate) fn under_way(&self) -> impl Iterator<Item = (TransferId, &Transfer)> {
        (0..)
            .zip(&self.slots)
            .filter(|(_, slot)| !matches!(slot.state, State::Complete(_) | State::Receive(ReceiveState::Posted { .. })))
    }

    #[inline(always)]
    pub(crate) fn complete(&mut self, id: TransferId, outcome: Outcome) {
        let transfer = &mut self[id];
        transfer.state = State::Complete(outcome);
        if transfer.has_follow_up {
            self.follow_up(id);
        }
    }

    #[cold]
    fn follow_up(&mut self, id: TransferId) {
        let transfer = &mut self.slots[id as usize];
        let is_detached = transfer.is_detached;
        if transfer.is_checked {
            self.audit.judge(id, transfer, is_detached);
        }
        if is_detached {
            self.vacate(id);
            self.kept.remove(&id);
        }
        if let Some(listener) = self.listeners.remove(&id) {
            listener();
        }
    }

    /// Has `listener`, which must not use the engine, called when a transfer that is under way completes.
    pub fn notify(&mut self, id: TransferId, listener: impl FnOnce() + 'static) {
        self[id].has_follow_up = true;
        self.listeners.insert(id, Box::new(listener));
    }

    /// Has a new transfer judged once it is complete.
    pub fn check(&mut self, id: TransferId) {
        (self[id].is_checked, self[id].has_follow_up) = (true, true);
        if self[id].is_complete() {
            self.follow_up(id);
        }
    }

    /// What [`Self::insert`] will give.
    pub(crate) fn next_id(&self) -> TransferId {
        self.vacant.last().copied().unwrap_or(self.slots.len() as TransferId)
    }

    /// Lets go of a transfer that has a plain status.
    #[inline(always)]
    pub fn conclude(&mut self, id: TransferId) -> Option<Status> {
        let transfer = &self[id];
        let status = transfer.plain_status()?;
        if transfer.mark == 0 && transfer.buffer.contiguous().is_some() {
            self.vacant.push(id);
        } else {
            self.vacate_unusual(id);
        }
        Some(status)
    }

    #[inline(never)]
    fn vacate_unusual(&mut self, id: TransferId) {
        self.vacate(id);
    }

    /// Lets go of a transfer, which carries on by itself if it is not complete.
    #[inline(always)]
    pub fn release(&mut self, id: TransferId) {
        if self[id].is_complete() {
            self.vacate(id);
        } else {
            (self[id].is_detached, self[id].has_follow_up) = (true, true);
        }
    }

    /// Keeps `owner` of a transfer's buffer until the transfer, which is about to be released, is complete.
    pub fn keep(&mut self, id: TransferId, owner: Box<dyn Any>) {
        if !self[id].is_complete() {
            self.kept.insert(id, owner);
        }
    }
}

impl Index<TransferId> for Transfers {
    type Output = Transfer;

    #[inline(always)]
    fn index(&self, id: TransferId) -> &Transfer {
        &self.slots[id as usize]
    }
}

impl IndexMut<TransferId> for Transfers {
    #[inline(always)]
    fn index_mut(&mut self, id: TransferId) -> &mut Transfer {
        &mut self.slots[id as usize]
    }
}
