//! The sends and receives that are under way.

use std::any::Any;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use bytemuck::Zeroable;
use rustc_hash::FxHashMap;
use tutti_datatype::Basic;
use tutti_trace::Recorder;

use super::audit::Audit;
use super::frame::Envelope;
use crate::{Buffer, Class, Error, Status};

pub type TransferId = u32;

/// For a message whose send waits for no answer.
pub const NO_TOKEN: TransferId = TransferId::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A receive that nothing has matched.
    Posted,
    /// A send of which nothing has left.
    Queued,
    /// A send that has left and may not have been matched.
    Announced,
    Moving,
    Sent,
    Received,
    Cancelled,
    /// A receive of a collective that rank `envelope.source` gave up.
    Abandoned(Class),
    /// Its peer has died, or its communicator has been revoked.
    Failed(Class),
    /// A checked send whose buffer has changed.
    Altered,
    /// A checked receive of another type signature, with its one kind of element if it has that.
    Mistyped(Option<Basic>),
}

pub struct Transfer {
    pub buffer: Buffer,
    pub stage: Stage,
    /// A receive learns the source and the tag when it matches.
    pub envelope: Envelope,
    /// The process at the other end.
    pub peer: u32,
    /// The transfer at the other end.
    pub token: TransferId,
    /// The length of the message; for an accepted send, of the part that the receiver takes.
    pub length: usize,
    pub moved: usize,
    /// Zero, unless the message is traced.
    pub mark: u32,
    /// The counter from which both sides claim the chunks of a send.
    pub claim: Option<u8>,
    /// The kernel refused a part of the direct copy of a receive.
    pub is_spoilt: bool,
    /// The send is not complete with its last frame, because the receiver may yet copy from it.
    pub stays_open: bool,
    /// If the receive takes part in its peer's race, the sender's toll.
    pub toll: Option<u16>,
    /// The send is registered for its receiver to read.
    pub is_exposed: bool,
    /// The receive has asked for `Data`.
    pub awaits_data: bool,
    /// The receive is from any rank, and one has died.
    pub is_interrupted: bool,
    /// Nobody will ask how it ended.
    is_detached: bool,
    is_checked: bool,
}

impl Transfer {
    #[inline(always)]
    fn new(buffer: Buffer, stage: Stage, envelope: Envelope, peer: u32) -> Self {
        Self {
            length: buffer.len(),
            buffer,
            stage,
            envelope,
            peer,
            token: NO_TOKEN,
            moved: 0,
            mark: 0,
            claim: None,
            is_spoilt: false,
            stays_open: false,
            toll: None,
            is_exposed: false,
            awaits_data: false,
            is_interrupted: false,
            is_detached: false,
            is_checked: false,
        }
    }

    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        !matches!(self.stage, Stage::Posted | Stage::Queued | Stage::Announced | Stage::Moving)
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted && self.stage == Stage::Posted
    }

    /// How much of the message fits in the buffer.
    #[inline(always)]
    pub fn wanted(&self) -> usize {
        self.length.min(self.buffer.len())
    }

    /// Stores the next part of the message, or as much as fits.
    #[inline(always)]
    pub fn append(&mut self, part: &[u8]) {
        if let Some(room) = self.buffer.len().checked_sub(self.moved) {
            self.buffer.write(self.moved, &part[..part.len().min(room)]);
        }
        self.moved += part.len();
    }

    #[inline(always)]
    fn plain_status(&self) -> Option<Status> {
        match self.stage {
            Stage::Received if self.buffer.takes(self.length) => {
                Some(Status::of(self.envelope.source, self.envelope.tag, self.length))
            }
            Stage::Sent => Some(Status::EMPTY),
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
        match self.stage {
            Stage::Received if length < room => {
                let message = format_args!(
                    "a message of {length} bytes from rank {source} ends inside an element of the datatype"
                );
                Status { error: Some(Error::new(Class::Type, message)), ..Status::of(source, tag, length) }
            }
            Stage::Received => {
                let message =
                    format_args!("a message of {length} bytes from rank {source} does not fit a buffer of {room}");
                Status { error: Some(Error::new(Class::Truncate, message)), ..Status::of(source, tag, room) }
            }
            Stage::Abandoned(class) => Err(super::abandon::error(source, class)).into(),
            Stage::Failed(class) => Err(super::fault::error(class)).into(),
            Stage::Altered => {
                let message =
                    format_args!("the buffer of a send with tag {tag} was changed before the send was complete");
                Err(Error::new(Class::Buffer, message)).into()
            }
            Stage::Mistyped(sent) => {
                let name = |element: Option<Basic>| element.map_or("mixed elements", Basic::name);
                let (sent, wanted) = (name(sent), name(self.buffer.datatype().and_then(|it| it.element())));
                let message = format_args!("rank {source} sent {sent} with tag {tag}, but the receive is of {wanted}");
                Status { error: Some(Error::new(Class::Type, message)), ..Status::of(source, tag, length) }
            }
            stage => Status { cancelled: stage == Stage::Cancelled, ..Status::EMPTY },
        }
    }
}

#[derive(Default)]
pub struct Transfers {
    /// A vacant one is complete, and holds no datatype or claim.
    slots: Vec<Transfer>,
    vacant: Vec<TransferId>,
    pub(super) audit: Audit,
    /// What detached transfers keep alive.
    kept: FxHashMap<TransferId, Box<dyn Any>>,
    pub(super) recorder: Option<Rc<Recorder>>,
}

impl Transfers {
    #[inline(always)]
    pub fn insert(&mut self, buffer: &Buffer, stage: Stage, envelope: Envelope, peer: u32) -> TransferId {
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        // Built in place: copying a transfer that was just written field by field stalls on every load.
        let slot = &mut self[id];
        std::mem::forget(std::mem::replace(slot, Transfer::new(buffer.clone(), stage, envelope, peer)));
        id
    }

    #[cold]
    fn grow(&mut self) -> TransferId {
        self.slots.push(Transfer::new(Buffer::EMPTY, Stage::Sent, Envelope::zeroed(), 0));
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

    pub fn get(&self, id: TransferId) -> Option<&Transfer> {
        self.slots.get(id as usize)
    }

    pub fn count(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    /// The sends, and the receives that have been matched, which are not complete.
    pub fn under_way(&self) -> impl Iterator<Item = (TransferId, &Transfer)> {
        (0..).zip(&self.slots).filter(|(_, slot)| !slot.is_complete() && slot.stage != Stage::Posted)
    }

    /// Whether a transfer that has been let go of is under way. A receive that nothing has matched is not.
    pub fn has_detached_traffic(&self) -> bool {
        self.under_way().any(|(_, transfer)| transfer.is_detached)
    }

    #[inline(always)]
    pub fn complete(&mut self, id: TransferId, stage: Stage) {
        let transfer = &mut self[id];
        transfer.stage = stage;
        if transfer.is_detached | transfer.is_checked {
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
    }

    /// Has a new transfer judged once it is complete.
    pub(super) fn check(&mut self, id: TransferId) {
        self[id].is_checked = true;
        if self[id].is_complete() {
            self.follow_up(id);
        }
    }

    /// What [`Self::insert`] will give.
    pub(super) fn next_id(&self) -> TransferId {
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
            self[id].is_detached = true;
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
