//! The sending side.

use tutti_transport::shm::{PIECE_BYTES, PIECEMEAL_BYTES};
use tutti_transport::{Header, MIN_GRANT, Peeked, ProcessId, Route, Transports};

use crate::control::{Cause, Control};
use crate::credit::charge;
use crate::frame::{Envelope, Frame, Kind};
use crate::peer::{Outgoing, PeerState};
use crate::state::{Outcome, ReceiveState, SendState, State};
use crate::transfer::{Transfer, TransferId, Transfers};
use crate::{Buffer, Engine, MAX_EAGER, Protocol};

/// Frames of one long message to send before looking at what has arrived.
const STREAM_BURST: usize = 8;
/// A neighbour that waits for a message can read its start while the rest is written. So the first frame is this short,
/// and no other is longer than all before it.
const FIRST_FRAME_BYTES: usize = 8 << 10;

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

/// Sends the next frame of `send`, and returns whether there was room. If it `may_lend`, a transport that can sends
/// contiguous bytes from where they are, and the send must then last for as long as the transport holds the frame.
#[inline(always)]
fn push_next(transports: &mut Transports, to: Route, frame: Frame, send: &mut Transfer, may_lend: bool) -> bool {
    let taken = if may_lend
        && send.length > 0
        && transports.abilities(to).sends_in_place
        && let (Some(at), Some(network)) = (send.buffer.contiguous(), transports.network(to))
    {
        // SAFETY: the range lies in the send's buffer, and `SendState::Flushing` keeps the send from completing.
        unsafe {
            let rest = std::slice::from_raw_parts(at.add(send.moved), send.length - send.moved);
            network.lend(send.peer, frame.header(), rest)
        }
    } else {
        let most = if matches!(to, Route::Shm(_)) { send.moved.max(FIRST_FRAME_BYTES) } else { send.length };
        push(transports, to, frame, &send.buffer, send.moved, send.length.min(send.moved + most))
    };
    send.moved += taken.unwrap_or(0);
    taken.is_some()
}

/// Returns whether there was room.
pub(crate) fn push_control(transports: &mut Transports, to: Route, control: Control) -> bool {
    let (frame, words) = control.encode();
    // SAFETY: the words outlive the call, which only reads them.
    let buffer = unsafe { Buffer::bytes(words.as_ptr().cast(), size_of_val(&words)) };
    push(transports, to, frame, &buffer, 0, buffer.len()).is_some()
}

/// Takes in the credit at the head of a neighbour's ring, which a rank that only sends has had no cause to look at.
/// Returns whether there is now enough for `length` bytes.
#[cold]
fn collect_credit(transports: &mut Transports, from: Route, peer: &mut PeerState, length: usize) -> bool {
    let credit = |header: &Header, payload: &[u8]| match Control::decode(Frame::from_header(header), payload) {
        Some(Control::Credit { bytes }) => Some(bytes),
        _ => None,
    };
    while let Peeked::Taken(bytes) = transports.peek(from, credit) {
        peer.credit += bytes;
    }
    charge(length) <= peer.credit
}

/// The way out to one peer, while its queues are being emptied. Each step returns whether it moved anything.
struct Outlet<'a> {
    transports: &'a mut Transports,
    transfers: &'a mut Transfers,
    peer: &'a mut PeerState,
    route: Route,
}

impl Outlet<'_> {
    fn step_backlog(&mut self) -> bool {
        match self.peer.backlog.front() {
            None => false,
            Some(&Outgoing::Control(control)) => self.step_control(control),
            Some(&Outgoing::Send(id)) => match self.transfers[id].state {
                State::Send(SendState::EagerQueued { is_sync }) => {
                    self.step_eager(id, if is_sync { Kind::EagerSync } else { Kind::Eager }, is_sync)
                }
                State::Send(SendState::EagerSending { is_sync }) => self.step_eager(id, Kind::More, is_sync),
                State::Send(SendState::Flushing) if self.transports.holds(self.route) => false,
                State::Send(SendState::Flushing) => {
                    self.peer.backlog.pop_front();
                    self.transfers.complete(id, Outcome::Sent);
                    true
                }
                state => unreachable!("{state:?} is in a backlog"),
            },
        }
    }

    fn step_control(&mut self, control: Control) -> bool {
        if !push_control(self.transports, self.route, control) {
            return false;
        }
        self.peer.backlog.pop_front();
        if let Control::Offer(offer) = control
            && let State::Send(SendState::OfferQueued(exposure)) = self.transfers[offer.send].state
        {
            self.transfers[offer.send].state = State::Send(SendState::Offered(exposure));
        }
        true
    }

    fn step_eager(&mut self, id: TransferId, kind: Kind, is_sync: bool) -> bool {
        let send = &mut self.transfers[id];
        let frame = Frame::new(kind, send.envelope, send.length as u32, id).marked(send.mark);
        // The receiver decides when a synchronous send ends, so that cannot promise to outlast its frame.
        if !push_next(self.transports, self.route, frame, send, !is_sync) {
            return false;
        }
        if send.moved < send.length {
            send.state = State::Send(SendState::EagerSending { is_sync });
            return true;
        }
        self.peer.backlog.pop_front();
        if is_sync {
            send.state = State::Send(SendState::AwaitingMatch);
        } else {
            self.complete_when_flushed(id);
        }
        true
    }

    fn step_stream(&mut self) -> bool {
        let Some(&id) = self.peer.streams.front() else { return false };
        let send = &mut self.transfers[id];
        if !push_next(self.transports, self.route, Frame::about(Kind::Data, send.token), send, true) {
            return false;
        }
        if send.moved == send.length {
            self.peer.streams.pop_front();
            match send.state {
                State::Send(SendState::Streaming { may_take_over: true }) => {
                    send.state = State::Send(SendState::Streamed)
                }
                _ => self.complete_when_flushed(id),
            }
        }
        true
    }

    /// The last frame of send `id` has just gone to the transport.
    fn complete_when_flushed(&mut self, id: TransferId) {
        if self.transports.holds(self.route) {
            self.transfers[id].state = State::Send(SendState::Flushing);
            self.peer.backlog.push_front(Outgoing::Send(id));
        } else {
            self.transfers.complete(id, Outcome::Sent);
        }
    }
}

impl Engine {
    /// Sends a message that fits in one frame to a neighbour, or else does nothing and returns false.
    #[inline(always)]
    pub fn send_at_once(&mut self, to: ProcessId, envelope: Envelope, buffer: &Buffer) -> bool {
        match buffer.len() {
            ..=MIN_GRANT => self.send_whole(to, envelope, buffer),
            _ => self.send_block(to, envelope, buffer.clone()),
        }
    }

    /// Apart, so that the shortest messages do not pay for its registers.
    #[inline(never)]
    fn send_block(&mut self, to: ProcessId, envelope: Envelope, buffer: Buffer) -> bool {
        to == self.me && self.deliver_to_self(envelope, &buffer) || self.send_whole(to, envelope, &buffer)
    }

    /// Copies a message straight into its receive, if that is posted and no other message is on its way here.
    /// Periodic grids make many such messages.
    fn deliver_to_self(&mut self, envelope: Envelope, buffer: &Buffer) -> bool {
        let (peer, length) = (self.protocol.peers.get(self.me), buffer.len());
        let route = peer.route(&self.transports);
        let is_next =
            peer.backlog.is_empty() && matches!(self.transports.peek(route, |_, _| None::<()>), Peeked::Empty);
        let Some(at) = buffer
            .contiguous()
            .filter(|_| is_next && length <= self.config.eager_limit && charge(length) <= peer.credit)
        else {
            return false;
        };
        // SAFETY: a contiguous buffer has these bytes.
        let payload = unsafe { std::slice::from_raw_parts(at, length) };
        let is_matched =
            self.protocol.match_eager(self.me, &Frame::new(Kind::Eager, envelope, length as u32, 0), payload, false);
        if is_matched {
            let peer = self.protocol.peers.get(self.me);
            peer.credit -= charge(length);
            peer.sent.count(length);
        }
        is_matched
    }

    #[inline(always)]
    fn send_whole(&mut self, to: ProcessId, envelope: Envelope, buffer: &Buffer) -> bool {
        let (peer, length) = (self.protocol.peers.get(to), buffer.len());
        let route @ Route::Shm(member) = peer.route(&self.transports) else { return false };
        let is_uncut = length <= PIECE_BYTES || buffer.contiguous().is_some();
        let fits = length <= MIN_GRANT || is_uncut && self.transports.neighbours().has_block_for(member, length);
        let may_go = fits && length <= self.config.eager_limit && charge(length) <= peer.credit;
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
    pub fn send(&mut self, to: ProcessId, envelope: Envelope, buffer: &Buffer, is_sync: bool) -> Option<TransferId> {
        self.send_from(to, envelope, buffer, is_sync, buffer.len())
    }

    /// The same for a standard send that the caller is about to wait for, and its receiver probably too.
    #[inline(never)]
    pub fn send_pipelined(&mut self, to: ProcessId, envelope: Envelope, buffer: &Buffer) -> Option<TransferId> {
        self.send_from(to, envelope, buffer, false, buffer.len().min(FIRST_FRAME_BYTES))
    }

    /// An eager message to a neighbour has no more than `first` bytes in its first frame.
    #[inline(always)]
    fn send_from(
        &mut self,
        to: ProcessId,
        envelope: Envelope,
        buffer: &Buffer,
        is_sync: bool,
        first: usize,
    ) -> Option<TransferId> {
        let mark = self.protocol.transfers.mark_send(envelope, buffer.len());
        let (peer, length) = (self.protocol.peers.get(to), buffer.len());
        peer.sent.count(length);
        let route = peer.route(&self.transports);
        if length > self.config.eager_limit && length > self.transports.abilities(route).eager_limit.min(MAX_EAGER) {
            return Some(self.offer(to, envelope, buffer, mark, Cause::Length));
        }
        if charge(length) > peer.credit && !collect_credit(&mut self.transports, route, peer, length) {
            let cause = if is_sync { Cause::CreditForSync } else { Cause::Credit };
            return Some(self.offer(to, envelope, buffer, mark, cause));
        }
        peer.credit -= charge(length);
        let mut moved = None;
        if !is_sync && peer.backlog.is_empty() && !route.is_network() {
            let frame = Frame::new(Kind::Eager, envelope, length as u32, 0).marked(mark);
            moved = push(&mut self.transports, route, frame, buffer, 0, first);
            if moved == Some(length) {
                return None;
            }
        }
        self.queue_eager(to, envelope, buffer, moved, is_sync, mark)
    }

    /// Queues an eager message, of which a first frame with `moved` bytes may have left.
    #[inline(never)]
    fn queue_eager(
        &mut self,
        to: ProcessId,
        envelope: Envelope,
        buffer: &Buffer,
        moved: Option<usize>,
        is_sync: bool,
        mark: u32,
    ) -> Option<TransferId> {
        let state =
            if moved.is_some() { SendState::EagerSending { is_sync } } else { SendState::EagerQueued { is_sync } };
        let id = self.protocol.transfers.insert(buffer, State::Send(state), envelope, to);
        let transfer = &mut self.protocol.transfers[id];
        (transfer.mark, transfer.moved) = (mark, moved.unwrap_or(0));
        self.protocol.peers.wake(to).backlog.push_back(Outgoing::Send(id));
        self.flush_to(to);
        if self.protocol.transfers[id].is_complete() {
            self.protocol.transfers.release(id);
            return None;
        }
        Some(id)
    }

    /// Sends what waits for any peer, as far as there is room. Returns whether anything went.
    #[inline(never)]
    pub(crate) fn flush(&mut self) -> bool {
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

    pub(crate) fn flush_to(&mut self, to: ProcessId) -> bool {
        let Self { transports, protocol: Protocol { peers, transfers, .. }, .. } = self;
        let peer = peers.get(to);
        let mut outlet = Outlet { route: peer.route(transports), transports, transfers, peer };
        let mut moved = false;
        while outlet.step_backlog() {
            moved = true;
        }
        if !outlet.peer.backlog.is_empty() {
            return moved;
        }
        for _ in 0..STREAM_BURST {
            if !outlet.step_stream() {
                break;
            }
            moved = true;
        }
        moved
    }

    /// Withdraws a send or a receive if nothing has matched it. It completes either way.
    pub fn cancel(&mut self, id: TransferId) {
        let Protocol { peers, transfers, inboxes, .. } = &mut self.protocol;
        let Transfer { state, envelope: Envelope { context, .. }, peer: to, length, .. } = transfers[id];
        match state {
            State::Receive(ReceiveState::Posted { .. }) => {
                let posted = &mut inboxes.get(context).posted;
                posted.remove(posted.position(|_, &receive| receive == id).expect("a posted receive is in its inbox"));
                transfers.complete(id, Outcome::Cancelled);
            }
            State::Send(SendState::EagerQueued { .. }) => {
                let peer = peers.get(to);
                peer.backlog.retain(|next| !matches!(*next, Outgoing::Send(send) if send == id));
                peer.credit += charge(length);
                transfers.complete(id, Outcome::Cancelled);
            }
            State::Send(SendState::OfferQueued(_)) => {
                let is_its_offer = |next: &_| matches!(next, Outgoing::Control(Control::Offer(it)) if it.send == id);
                peers.get(to).backlog.retain(|next| !is_its_offer(next));
                self.protocol.end(id, Outcome::Cancelled);
            }
            State::Send(
                SendState::EagerSending { is_sync: true } | SendState::AwaitingMatch | SendState::Offered(_),
            ) => {
                peers.tell(to, Control::Cancel { send: id, context });
                // Programs expect to know at once whether a send to themselves was withdrawn.
                while to == self.me && !self.protocol.transfers[id].is_complete() && self.progress() {}
            }
            _ => {}
        }
        self.answer();
    }
}
