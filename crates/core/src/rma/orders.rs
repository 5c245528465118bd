//! The origin's side of the path by frames.
//!
//! An order is a message on the window's own channel, whose tag says what it is. A long operand follows on the same
//! channel. The target carries out one origin's orders in turn, so a reply confirms all the orders before it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::Window;
use super::action::{Action, PackedRule, Rule};
use crate::comm::Channel;
use crate::engine::Key;
use crate::task::until;
use crate::{Buffer, Request, Result, fail};

/// An operand of up to this many bytes travels in its order.
pub(super) const INLINE_BYTES: usize = 4096;
/// An atomic operation goes in pieces of this size, each of which the target has to hold.
const PIECE_BYTES: usize = 256 << 10;
/// With this many messages under way to one target, a new operation waits.
const MAX_PENDING: usize = 128;

/// The tag of an order.
#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(i32)]
pub(super) enum Signal {
    /// A [`Header`], the target's datatype, and the operand if it is short. All the others are empty.
    Operation,
    Flush,
    LockShared,
    LockExclusive,
    UnlockShared,
    UnlockExclusive,
    Posted,
    Completed,
    /// There is a delegated copy in the origin's mailbox.
    Delegated,
    /// The sender came too late for a delegated copy, but is making progress again.
    Listening,
}

/// The tags of replies.
pub(super) const DONE: i32 = 0;
/// This order, or one since the last reply, lay outside the attached memory.
pub(super) const STRAYED: i32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    /// The first byte, or else the origin of the datatype.
    pub address: usize,
    /// The packed offset at which the memory starts in an array of the datatype.
    pub skip: usize,
    /// 0 if the memory is contiguous.
    pub datatype_len: usize,
    pub operand_len: usize,
    pub result_len: usize,
    pub rule: PackedRule,
}

impl Header {
    /// The offset and length of the memory that each message of operand or result stands for.
    pub fn pieces(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let rule = Rule::unpack(self.rule);
        let limit = if matches!(rule, Rule::Copy) { usize::MAX } else { PIECE_BYTES };
        rule.pieces(self.operand_len.max(self.result_len), limit)
    }
}

/// A send or a reply that is under way.
struct Pending {
    serial: u64,
    request: Request,
    /// What the send reads.
    _packet: Vec<u8>,
}

#[derive(Default)]
struct Line {
    pending: VecDeque<Pending>,
    /// Whether an operation has gone since the last order that has a reply.
    is_unconfirmed: bool,
    /// Whether a request for its lock may be unanswered.
    awaits_lock: bool,
    /// How many copies by the fabric are under way.
    copies: Option<Rc<Cell<usize>>>,
}

impl Line {
    fn has_copies(&self) -> bool {
        self.copies.as_ref().is_some_and(|count| count.get() > 0)
    }
}

/// The orders that may not be complete.
#[derive(Default)]
pub(super) struct Outbox {
    /// By target. A line is removed when there is nothing to remember of it.
    lines: RefCell<FxHashMap<u32, Line>>,
    serial: Cell<u64>,
    /// A target that has said [`STRAYED`], of which the user has not heard.
    strayed: Cell<Option<u32>>,
}

impl Outbox {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.lines.borrow().is_empty() && self.strayed.get().is_none()
    }

    pub fn copies(&self, rank: u32) -> Rc<Cell<usize>> {
        self.lines.borrow_mut().entry(rank).or_default().copies.get_or_insert_default().clone()
    }

    pub fn has_copies(&self, rank: u32) -> bool {
        self.lines.borrow().get(&rank).is_some_and(Line::has_copies)
    }

    pub fn awaits_lock(&self, rank: u32) -> bool {
        self.retire(rank);
        self.lines.borrow().get(&rank).is_some_and(|line| line.awaits_lock)
    }

    fn add(&self, rank: u32, request: Request, _packet: Vec<u8>) {
        if !request.is_sent() {
            let serial = self.serial.replace(self.serial.get() + 1);
            self.lines.borrow_mut().entry(rank).or_default().pending.push_back(Pending { serial, request, _packet });
        }
    }

    /// Forgets the oldest messages for `rank` as far as they are complete. Gives the first serial left, and how many are.
    fn retire(&self, rank: u32) -> (Option<u64>, usize) {
        let mut lines = self.lines.borrow_mut();
        let Some(line) = lines.get_mut(&rank) else { return (Some(u64::MAX), 0) };
        while let Some(done) = line.pending.pop_front_if(|pending| pending.request.is_complete()) {
            if done.request.status().tag == Some(STRAYED) {
                self.strayed.set(Some(rank));
            }
        }
        line.awaits_lock &= !line.pending.is_empty();
        // Copies end in any order, so they count as older than all.
        let first = if line.has_copies() {
            None
        } else {
            Some(line.pending.front().map_or(u64::MAX, |pending| pending.serial))
        };
        let left = (first, line.pending.len());
        if first == Some(u64::MAX) && !line.is_unconfirmed {
            lines.remove(&rank);
        }
        left
    }

    /// The ranks that have a line, of the one in `scope` or of all.
    fn ranks(&self, scope: Option<u32>) -> Vec<u32> {
        let lines = self.lines.borrow();
        match scope {
            Some(rank) => lines.contains_key(&rank).then_some(rank).into_iter().collect(),
            None => lines.keys().copied().collect(),
        }
    }
}

impl Window {
    pub(super) fn send_order(&self, rank: u32, signal: Signal, buffer: &Buffer) -> Request {
        self.comm.post_send(Channel::Orders, buffer, rank, signal as i32, false)
    }

    fn expect_reply(&self, rank: u32, buffer: &Buffer) {
        let reply = self.comm.post_receive(Channel::PointToPoint, buffer, Key::new(Some(rank), None));
        self.outbox.add(rank, reply, Vec::new());
    }

    fn set_unconfirmed(&self, rank: u32, is_unconfirmed: bool) {
        self.outbox.lines.borrow_mut().entry(rank).or_default().is_unconfirmed = is_unconfirmed;
    }

    /// Sends an order that has no reply.
    pub(super) fn tell(&self, rank: u32, signal: Signal) {
        self.outbox.add(rank, self.send_order(rank, signal, &Buffer::EMPTY), Vec::new());
    }

    /// Sends an order whose reply is empty.
    pub(super) fn ask(&self, rank: u32, signal: Signal) {
        self.expect_reply(rank, &Buffer::EMPTY);
        self.tell(rank, signal);
        self.set_unconfirmed(rank, false);
        if matches!(signal, Signal::LockShared | Signal::LockExclusive) {
            self.outbox.lines.borrow_mut().entry(rank).or_default().awaits_lock = true;
        }
    }

    /// Sends the order to apply `action` to `memory`, which is in the process of `rank`.
    pub(super) async fn order(&self, rank: u32, action: &Action, memory: &Buffer) {
        until(|| self.outbox.retire(rank).1 < MAX_PENDING).await;
        // Nothing is awaited from here on, so no other thread's messages come between.
        let (address, scattered) = memory.layout();
        let (datatype, skip) = scattered.map_or((Vec::new(), 0), |(datatype, skip)| (datatype.to_bytes(), skip));
        let (operand_len, result_len, rule) = (action.operand.len(), action.result.len(), action.rule.pack());
        let header = Header { address, skip, datatype_len: datatype.len(), operand_len, result_len, rule };
        let inline_len = if operand_len <= INLINE_BYTES { operand_len } else { 0 };
        let mut packet = Vec::with_capacity(size_of::<Header>() + datatype.len() + inline_len);
        packet.extend_from_slice(bytemuck::bytes_of(&header));
        packet.extend_from_slice(&datatype);
        // SAFETY: the packet has room for the operand, and the outbox keeps it until it has been sent.
        let buffer = unsafe {
            action.operand.read(0, packet.as_mut_ptr().add(packet.len()), inline_len);
            packet.set_len(packet.len() + inline_len);
            Buffer::bytes(packet.as_ptr(), packet.len())
        };
        self.outbox.add(rank, self.send_order(rank, Signal::Operation, &buffer), packet);
        for piece in header.pieces().map(|(offset, len)| action.piece(offset, len)) {
            if inline_len == 0 && !piece.operand.is_empty() {
                self.outbox.add(rank, self.send_order(rank, Signal::Operation, &piece.operand), Vec::new());
            }
            if !piece.result.is_empty() {
                self.expect_reply(rank, &piece.result);
            }
        }
        self.set_unconfirmed(rank, result_len == 0);
    }

    /// Waits until the orders so far, to the rank in `scope` or to all, need none of this rank's buffers.
    pub(super) async fn drain(&self, scope: Option<u32>) {
        let next = self.outbox.serial.get();
        for rank in self.outbox.ranks(scope) {
            until(|| self.outbox.retire(rank).0 >= Some(next)).await;
        }
    }

    /// The same, and then reports what the targets have refused.
    pub(super) async fn settle(&self, scope: Option<u32>) -> Result<()> {
        self.drain(scope).await;
        match self.outbox.strayed.take() {
            Some(rank) => fail!(RmaRange, "an operation on rank {rank} lay outside the memory that it has attached"),
            None => Ok(()),
        }
    }

    /// Waits until they have been carried out.
    pub(super) async fn complete_orders(&self, scope: Option<u32>) -> Result<()> {
        for rank in self.outbox.ranks(scope) {
            if self.outbox.lines.borrow()[&rank].is_unconfirmed {
                self.ask(rank, Signal::Flush);
            }
        }
        self.settle(scope).await
    }
}
