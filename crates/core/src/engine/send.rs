//! The sending side.

use tutti_transport::shm::{PIECE_BYTES, PIECEMEAL_BYTES};
use tutti_transport::{Header, MIN_GRANT, Peeked, Route, Transports};

use super::frame::{Envelope, Frame, Kind, LIKES_FRAMES, NO_CLAIM, Words};
use super::peer::{Outgoing, Peer, charge};
use super::race::Way;
use super::transfer::{Stage, Transfer, TransferId};
use super::{Engine, Protocol};
use crate::tool::EventKind;
use crate::{Buffer, Class};

/// Frames of one long message to send before looking at what has arrived.
const STREAM_BURST: usize = 8;

/// Sends one frame with the next bytes of `buffer`, from `offset` up to `end`. Returns how many it took.
#[inline(always)]
fn push(
    transports: &mut Transports,
    to: Route,
    frame: Frame,
    buffer: &Buffer,
    offset: usize,
    end: usize,
) -> Option<usize> {
    let mut len = end - offset;
    // Packing is slow, so the receiver gains by starting on a piece while the next is written.
    if (PIECE_BYTES + 1..=PIECEMEAL_BYTES).contains(&len)
        && matches!(to, Route::Shm(_))
        && buffer.contiguous().is_none()
    {
        len = PIECE_BYTES;
    }
    transports.send(
        to,
        frame.header(),
        len,
        #[inline(always)]
        |room| buffer.fill(offset, room),
    )
}

/// As [`push`], but TCP sends contiguous bytes from where they are. The send must then last while it holds the frame,
/// which a synchronous one cannot promise, since its receiver decides when it ends.
#[inline(always)]
fn push_next(transports: &mut Transports, to: Route, frame: Frame, send: &Transfer, may_lend: bool) -> Option<usize> {
    if let (Route::Tcp(process), Some(at)) = (to, send.buffer.contiguous().filter(|_| may_lend && send.length > 0)) {
        // SAFETY: the range lies in the send's buffer, and `Outgoing::Leaving` keeps the send from completing.
        return unsafe {
            let rest = std::slice::from_raw_parts(at.add(send.moved), send.length - send.moved);
            transports.tcp()?.lend(process, frame.header(), rest)
        };
    }
    push(transports, to, frame, &send.buffer, send.moved, send.length)
}

pub(super) fn push_words(transports: &mut Transports, to: Route, frame: Frame, words: &Words) -> bool {
    // SAFETY: the words outlive the call, which only reads them.
    let buffer = unsafe { Buffer::bytes(words.as_ptr().cast(), size_of::<Words>()) };
    push(transports, to, frame, &buffer, 0, buffer.len()).is_some()
}

/// Takes in the credit at the head of a neighbour's ring, which a rank that only sends has had no cause to look at.
/// Returns whether there is now enough for `length` bytes.
#[cold]
fn collect_credit(transports: &mut Transports, from: Route, peer: &mut Peer, length: usize) -> bool {
    let credit = |header: &Header, payload: &[u8]| {
        let is_credit = Frame::from_header(header).kind() == Some(Kind::Credit);
        is_credit.then(|| bytemuck::pod_read_unaligned::<Words>(payload)[0] as usize)
    };
    while let Peeked::Taken(bytes) = transports.peek(from, credit) {
        peer.credit += bytes;
    }
    charge(length) <= peer.credit
}

impl Engine {
    /// Sends a message that fits in one frame to a neighbour, or else does nothing and returns false.
    #[inline(always)]
    pub fn send_at_once(&mut self, to: u32, envelope: Envelope, buffer: &Buffer) -> bool {
        match buffer.len() {
            ..=MIN_GRANT => self.send_whole(to, envelope, buffer),
            _ => self.send_block(to, envelope, buffer.clone()),
        }
    }

    /// Apart, so that the shortest messages do not pay for its registers.
    #[inline(never)]
    fn send_block(&mut self, to: u32, envelope: Envelope, buffer: Buffer) -> bool {
        self.send_whole(to, envelope, &buffer)
    }

    #[inline(always)]
    fn send_whole(&mut self, to: u32, envelope: Envelope, buffer: &Buffer) -> bool {
        let (peer, length) = (self.protocol.peers.get(to), buffer.len());
        let route @ Route::Shm(member) = peer.route(to, &self.transports) else { return false };
        let is_uncut = length <= PIECE_BYTES || buffer.contiguous().is_some();
        let fits = length <= MIN_GRANT || is_uncut && self.transports.shm.has_block_for(member, length);
        let may_go = fits && length <= self.eager_limit && charge(length) <= peer.credit;
        let frame = Frame::new(Kind::Eager, envelope, length as u32, 0);
        if !may_go || !peer.backlog.is_empty() || push(&mut self.transports, route, frame, buffer, 0, length).is_none()
        {
            return false;
        }
        peer.credit -= charge(length);
        peer.sent.count(length);
        true
    }

    /// Starts a send to process `to`. Returns `None` if it is complete already.
    #[inline(always)]
    pub fn send(&mut self, to: u32, envelope: Envelope, buffer: &Buffer, is_sync: bool) -> Option<TransferId> {
        let mark = self.protocol.transfers.mark_send(envelope, buffer.len());
        let (peer, length) = (self.protocol.peers.get(to), buffer.len());
        peer.sent.count(length);
        let route = peer.route(to, &self.transports);
        let is_long = length > self.eager_limit && !(matches!(route, Route::Tcp(_)) && length <= self.tcp_eager_limit);
        if is_long || charge(length) > peer.credit && !collect_credit(&mut self.transports, route, peer, length) {
            return Some(self.offer(to, envelope, buffer, mark));
        }
        peer.credit -= charge(length);
        let mut moved = None;
        if !is_sync && peer.backlog.is_empty() && !route.is_network() {
            let frame = Frame::new(Kind::Eager, envelope, length as u32, 0).marked(mark);
            moved = push(&mut self.transports, route, frame, buffer, 0, length);
            if moved == Some(length) {
                return None;
            }
        }
        self.queue_eager(to, envelope, buffer, moved, if is_sync { Kind::EagerSync } else { Kind::Eager }, mark)
    }

    #[inline(never)]
    fn queue_eager(
        &mut self,
        to: u32,
        envelope: Envelope,
        buffer: &Buffer,
        moved: Option<usize>,
        kind: Kind,
        mark: u32,
    ) -> Option<TransferId> {
        let id = self.protocol.transfers.insert(buffer, Stage::Queued, envelope, to);
        let transfer = &mut self.protocol.transfers[id];
        transfer.mark = mark;
        if let Some(moved) = moved {
            (transfer.stage, transfer.moved) = (Stage::Moving, moved);
        }
        self.protocol.peers.wake(to).backlog.push_back(Outgoing::Eager(id, kind));
        self.flush_to(to);
        if self.protocol.transfers[id].is_complete() {
            self.protocol.transfers.release(id);
            return None;
        }
        Some(id)
    }

    #[inline(never)]
    fn offer(&mut self, to: u32, envelope: Envelope, buffer: &Buffer, mark: u32) -> TransferId {
        self.tally().offered.count(buffer.len());
        self.tally().journal.note(EventKind::Offered, [to.into(), envelope.tag.into(), buffer.len() as i64]);
        let id = self.protocol.transfers.insert(buffer, Stage::Queued, envelope, to);
        if self.is_dead(to) {
            self.protocol.transfers.complete(id, Stage::Failed(Class::ProcFailed));
            return id;
        }
        let transfer = &mut self.protocol.transfers[id];
        transfer.mark = mark;
        let toll = match self.protocol.peers.get(to).route(to, &self.transports) {
            Route::Shm(member) => Some(self.transports.shm.rewrite_cost(member)),
            Route::Ofi(_) if buffer.len() > self.eager_limit => return self.offer_on_fabric(id),
            _ => None,
        };
        // A short message is offered only for want of credit, and is cheaper as frames.
        let address = buffer.contiguous().filter(|_| toll.is_some() && buffer.len() > self.eager_limit);
        address.filter(|_| to != self.me).inspect(|&at| self.heat.note(at, buffer.len()));
        transfer.claim = address.and_then(|_| self.transports.shm.open_claim());
        self.protocol.peers.get(to).open_offers += u32::from(transfer.claim.is_some());
        let words =
            [buffer.len() as u64, address.map_or(0, |at| at as u64), transfer.claim.map_or(NO_CLAIM, u64::from)];
        // SAFETY: the address is that of a contiguous buffer of this length.
        let mut is_fresh = || address.is_some_and(|at| unsafe { self.fingerprints.is_fresh(at, buffer.len()) });
        let toll = toll.filter(|&toll| toll > 0 && is_fresh()).unwrap_or(0);
        let race = self.protocol.peers.get(to).race.as_mut().filter(|_| address.is_some());
        let likes_frames = race.is_some_and(|race| race.favourite(buffer.len(), toll) == Way::Frames);
        let advice = u32::from(toll) | if likes_frames { LIKES_FRAMES } else { 0 };
        self.protocol.peers.tell(to, Frame::new(Kind::Offer, envelope, advice, id).marked(mark), words);
        self.flush_to(to);
        id
    }

    /// Sends what waits for any peer, as far as there is room. Returns whether anything went.
    #[inline(never)]
    pub(super) fn flush(&mut self) -> bool {
        let mut moved = false;
        for index in (0..self.protocol.peers.busy.len()).rev() {
            let to = self.protocol.peers.busy[index];
            moved |= self.flush_to(to);
            let peer = self.protocol.peers.get(to);
            if peer.backlog.is_empty() && peer.streams.is_empty() {
                self.protocol.peers.rest(index);
            }
        }
        moved
    }

    pub(super) fn flush_to(&mut self, to: u32) -> bool {
        let Self { transports, protocol: Protocol { peers, transfers, .. }, .. } = self;
        let peer = peers.get(to);
        let route = peer.route(to, transports);
        let mut moved = false;
        while let Some(&next) = peer.backlog.front() {
            match next {
                Outgoing::Control(frame, words) => {
                    if !push_words(transports, route, frame, &words) {
                        return moved;
                    }
                    if frame.kind() == Some(Kind::Offer) {
                        transfers[frame.token].stage = Stage::Announced;
                    }
                    peer.backlog.pop_front();
                }
                Outgoing::Eager(id, kind) => {
                    let send = &mut transfers[id];
                    let this_kind = if send.stage == Stage::Queued { kind } else { Kind::More };
                    let frame = Frame::new(this_kind, send.envelope, send.length as u32, id).marked(send.mark);
                    let Some(len) = push_next(transports, route, frame, send, kind == Kind::Eager) else {
                        return moved;
                    };
                    send.moved += len;
                    send.stage = if kind == Kind::EagerSync { Stage::Announced } else { Stage::Moving };
                    if send.moved == send.length {
                        peer.backlog.pop_front();
                        if kind == Kind::Eager && transports.holds(route) {
                            peer.backlog.push_front(Outgoing::Leaving(id));
                        } else if kind == Kind::Eager {
                            transfers.complete(id, Stage::Sent);
                        }
                    }
                }
                Outgoing::Leaving(_) if transports.holds(route) => return moved,
                Outgoing::Leaving(id) => {
                    peer.backlog.pop_front();
                    transfers.complete(id, Stage::Sent);
                }
            }
            moved = true;
        }
        for _ in 0..STREAM_BURST {
            let Some(&id) = peer.streams.front() else { break };
            let send = &mut transfers[id];
            let frame = Frame::about(Kind::Data, send.token);
            let Some(len) = push_next(transports, route, frame, send, true) else { break };
            send.moved += len;
            if send.moved == send.length {
                peer.streams.pop_front();
                if transports.holds(route) {
                    peer.backlog.push_front(Outgoing::Leaving(id));
                } else if !send.stays_open {
                    transfers.complete(id, Stage::Sent);
                }
            }
            moved = true;
        }
        moved
    }

    /// Withdraws a send or a receive if nothing has matched it. It completes either way.
    pub fn cancel(&mut self, id: TransferId) {
        let Protocol { peers, transfers, inboxes, .. } = &mut self.protocol;
        let Transfer { stage, envelope, peer: to, length, .. } = transfers[id];
        match stage {
            Stage::Posted => {
                let posted = &mut inboxes.get(envelope.context).posted;
                posted.remove(posted.position(|_, &receive| receive == id).expect("a posted receive is in its inbox"));
                transfers.complete(id, Stage::Cancelled);
            }
            Stage::Queued => {
                let peer = peers.get(to);
                peer.backlog.retain(|next| match *next {
                    Outgoing::Control(frame, _) => frame.kind() != Some(Kind::Offer) || frame.token != id,
                    Outgoing::Eager(send, _) if send == id => {
                        peer.credit += charge(length);
                        false
                    }
                    Outgoing::Eager(..) | Outgoing::Leaving(_) => true,
                });
                self.protocol.end_send(id, Stage::Cancelled);
            }
            Stage::Announced => peers.tell(to, Frame::new(Kind::Cancel, envelope, 0, id), Words::default()),
            _ => {}
        }
        self.answer();
        // Programs expect to know at once whether a send to themselves was withdrawn.
        while stage == Stage::Announced
            && to == self.me
            && !self.protocol.transfers[id].is_complete()
            && self.progress()
        {}
    }
}

impl Protocol {
    /// Completes a send that may hold a claim counter.
    pub(super) fn end_send(&mut self, id: TransferId, stage: Stage) {
        self.give_up_claim(id);
        self.transfers.complete(id, stage);
    }

    /// The receiver wants the first `length` bytes of send `id` as frames.
    pub(super) fn accepted(&mut self, id: TransferId, receive: TransferId, length: usize, stays_open: bool) {
        self.give_up_claim(id);
        let send = &mut self.transfers[id];
        (send.stage, send.token, send.length, send.stays_open) = (Stage::Moving, receive, length, stays_open);
        self.peers.wake(send.peer).streams.push_back(id);
    }
}
