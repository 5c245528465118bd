//! The receiving side, and the handlers of all frames.

use smallvec::SmallVec;
use tutti_transport::{Peeked, ProcessId};

use crate::control::{Cause, Control, Offer, Source};
use crate::frame::{Envelope, Frame, Kind};
use crate::peer::Arriving;
use crate::queue::Key;
use crate::state::{Outcome, ReceiveState, State};
use crate::transfer::{NO_TOKEN, Transfer, TransferId};
use crate::{Buffer, Class, Deferred, Engine, EventKind, Protocol, Status, buffer};

/// An unexpected message up to this length takes no allocation.
const SHORT: usize = 24;

/// A message that came before its receive.
pub struct Unexpected {
    pub(crate) envelope: Envelope,
    /// The sending process.
    pub from: ProcessId,
    /// The send, if it waits for an answer.
    token: Option<TransferId>,
    length: usize,
    mark: u32,
    body: Body,
}

enum Body {
    Eager(SmallVec<[u8; SHORT]>),
    Offer(Source),
    /// It is coming, or has come, into the prefetch with this number.
    Prefetched(TransferId),
}

impl Unexpected {
    pub fn status(&self) -> Status {
        Status::of(self.envelope.source, self.envelope.tag, self.length)
    }

    pub(crate) fn bytes_held(&self) -> usize {
        match &self.body {
            Body::Eager(data) => data.len(),
            Body::Offer(_) => 0,
            Body::Prefetched(_) => self.length,
        }
    }
}

impl Envelope {
    #[inline(always)]
    pub(crate) fn key(&self) -> Key {
        Key::exact(self.source, self.tag)
    }
}

impl Engine {
    /// Starts a receive of the first message in `context` that `pattern` matches.
    #[inline(always)]
    pub fn receive(&mut self, context: u64, pattern: Key, buffer: &Buffer) -> TransferId {
        let mut inbox = self.protocol.inboxes.get(context);
        if !inbox.unexpected.is_empty() {
            if let Some(id) = self.receive_kept(context, pattern, buffer) {
                return id;
            }
            inbox = self.protocol.inboxes.get(context);
        }
        let envelope = Envelope { context, source: 0, tag: 0 };
        let state = State::Receive(ReceiveState::Posted { is_interrupted: false });
        let id = self.protocol.transfers.insert(buffer, state, envelope, ProcessId(0));
        if inbox.trouble.is_some() {
            self.protocol.post_in_trouble(context, pattern, id);
            return id;
        }
        inbox.posted.push(pattern, id);
        self.protocol.tally.posted_peak = self.protocol.tally.posted_peak.max(inbox.posted.len());
        id
    }

    #[inline(never)]
    fn receive_kept(&mut self, context: u64, pattern: Key, buffer: &Buffer) -> Option<TransferId> {
        self.take_message(context, pattern).map(|message| self.receive_matched(message, buffer))
    }

    /// Starts the receive of a message that has been taken out of its inbox.
    #[inline(never)]
    pub fn receive_matched(&mut self, message: Unexpected, buffer: &Buffer) -> TransferId {
        let id = self.protocol.transfers.insert(
            buffer,
            State::Receive(ReceiveState::Matched),
            message.envelope,
            message.from,
        );
        self.protocol.deliver(message, id);
        self.answer();
        id
    }

    /// Whether nothing is queued in `context`, so that [`Self::receive_next`] cannot break the order of matching.
    #[inline(always)]
    pub fn is_clear(&mut self, context: u64) -> bool {
        let inbox = self.protocol.inboxes.get(context);
        inbox.unexpected.is_empty() && inbox.posted.is_empty() && inbox.trouble.is_none()
    }

    /// Receives with no transfer the first message that matches, if it is all here, fits, and needs no answer.
    #[inline(always)]
    pub fn receive_held(&mut self, context: u64, pattern: Key, buffer: &Buffer) -> Option<Status> {
        let unexpected = &mut self.protocol.inboxes.get(context).unexpected;
        let position = unexpected.find_message(pattern)?;
        let &Unexpected { envelope, from, token: None, length, mark, body: Body::Eager(ref data) } =
            unexpected.get(position)
        else {
            return None;
        };
        if !buffer.takes(length) {
            return None;
        }
        buffer.write(0, data);
        if length <= SHORT {
            unexpected.discard(position);
        } else if let Body::Eager(data) = unexpected.remove(position).body {
            self.protocol.recycle(data);
        }
        if mark != 0 {
            self.protocol.transfers.record_receive(from, envelope, length, mark);
        }
        self.protocol.peers.repay(from, length);
        self.answer();
        Some(Status::of(envelope.source, envelope.tag, length))
    }

    /// Receives the next frame from process `from` with no transfer, if it is a whole message that matches.
    #[inline(always)]
    pub fn receive_next(&mut self, from: ProcessId, context: u64, pattern: Key, buffer: &Buffer) -> Peeked<Status> {
        let route = self.route(from);
        let peeked = self.transports.peek(
            route,
            #[inline(always)]
            |header, payload| {
                let frame = Frame::from_header(header);
                let is_whole = frame.kind() == Some(Kind::Eager) && frame.length as usize == payload.len();
                let envelope = frame.envelope;
                (is_whole
                    && { envelope.context } == context
                    && pattern.matches(envelope.key())
                    && buffer.takes(payload.len()))
                .then(
                    #[inline(always)]
                    || {
                        buffer.write(0, payload);
                        if frame.mark() != 0 {
                            self.protocol.transfers.record_receive(from, envelope, payload.len(), frame.mark());
                        }
                        Status::of(envelope.source, envelope.tag, payload.len())
                    },
                )
            },
        );
        if let Peeked::Taken(status) = &peeked {
            self.protocol.peers.repay(from, status.bytes);
            self.answer();
        }
        peeked
    }

    pub fn probe(&mut self, context: u64, pattern: Key) -> Option<Status> {
        let unexpected = &mut self.protocol.inboxes.get(context).unexpected;
        unexpected.find_message(pattern).map(|position| unexpected.get(position).status())
    }

    /// Takes a message out of matching, for [`Self::receive_matched`].
    pub fn take_message(&mut self, context: u64, pattern: Key) -> Option<Unexpected> {
        let unexpected = &mut self.protocol.inboxes.get(context).unexpected;
        unexpected.find_message(pattern).map(|position| unexpected.remove(position))
    }
}

impl Protocol {
    pub(crate) fn receive(&mut self, from: ProcessId, frame: &Frame, payload: &[u8]) {
        self.receive_unless_early(from, frame, payload, false);
    }

    /// Returns false, with nothing done, for a message that no receive matches, if it `may_leave` one.
    #[inline(always)]
    pub(crate) fn receive_unless_early(
        &mut self,
        from: ProcessId,
        frame: &Frame,
        payload: &[u8],
        may_leave: bool,
    ) -> bool {
        match frame.kind() {
            Some(Kind::Eager) if self.match_eager(from, frame, payload, false) => {}
            Some(Kind::Eager) if may_leave => return false,
            Some(Kind::Eager) => self.keep_eager(from, frame, payload, false),
            _ => self.receive_rare(from, frame, payload),
        }
        true
    }

    #[inline(never)]
    fn receive_rare(&mut self, from: ProcessId, frame: &Frame, payload: &[u8]) {
        match frame.kind() {
            // What it was about has been failed already.
            _ if self.peers.get(from).is_dead => {}
            Some(Kind::EagerSync) if self.match_eager(from, frame, payload, true) => {}
            Some(Kind::EagerSync) => self.keep_eager(from, frame, payload, true),
            Some(Kind::More) => self.more(from, payload),
            Some(Kind::Data) => self.data(from, frame.token, payload),
            _ => self.control(from, Control::decode(frame, payload).expect("a peer sends only well-formed frames")),
        }
    }

    fn control(&mut self, from: ProcessId, control: Control) {
        match control {
            Control::Offer(offer) => self.offered(from, offer),
            Control::Accept { send, receive, length, may_take_over } => {
                self.accepted(send, receive, length, may_take_over)
            }
            Control::Stop { send } => self.stop(from, send),
            Control::Stopped { receive } => self.takeovers.stopped(from, receive),
            Control::Help(invitation) => self.deferred.push_back(Deferred::Help(invitation)),
            Control::Helped { receive, is_copied } => self.helped(receive, is_copied),
            Control::Done { send } => self.end(send, Outcome::Sent),
            Control::Cancel { send, context } => self.withdraw(from, context, send),
            Control::Cancelled { send } => self.end(send, Outcome::Cancelled),
            Control::Refused { send, class } => self.end(send, Outcome::Failed(class)),
            Control::Credit { bytes } => self.peers.get(from).credit += bytes,
            Control::Recall { bytes } => self.peers.recalled(from, bytes),
            Control::Return { bytes } => self.peers.returned(from, bytes),
            Control::Abandon { envelope, class } => self.abandon(envelope, class),
            Control::Signature { send, signature } => {
                _ = self.transfers.audit.signatures.insert((from, send), signature)
            }
        }
    }

    fn offered(&mut self, from: ProcessId, offer: Offer) {
        let Offer { envelope, send, mark, length, source, cause } = offer;
        let mut message = Unexpected { envelope, from, token: Some(send), length, mark, body: Body::Offer(source) };
        if cause != Cause::Length {
            self.peers.note_shortage(from, length);
        }
        if let Some(id) = self.take_posted(envelope) {
            return self.deliver(message, id);
        }
        if cause == Cause::Credit
            && let Some(prefetch) = self.prefetch(from, &offer)
        {
            // Like an eager send, it will complete by itself, and can no longer be withdrawn or refused.
            (message.token, message.body) = (None, Body::Prefetched(prefetch));
        }
        self.keep(message);
    }

    /// Gives the start of an eager message to the receive that it matches. Returns whether there is one.
    #[inline(always)]
    pub(crate) fn match_eager(&mut self, from: ProcessId, frame: &Frame, payload: &[u8], is_sync: bool) -> bool {
        let (envelope, length) = (frame.envelope, frame.length as usize);
        let posted = &mut self.inboxes.get(envelope.context).posted;
        let Some(position) = posted.find_pattern(envelope.key()) else { return false };
        let id = posted.remove(position);
        let receive = &mut self.transfers[id];
        (receive.envelope, receive.peer, receive.length, receive.mark) = (envelope, from, length, frame.mark());
        if payload.len() == length && !is_sync && length <= receive.buffer.len() {
            receive.buffer.write(0, payload);
            self.transfers.complete(id, Outcome::Received);
            self.peers.repay(from, length);
        } else {
            receive.token = if is_sync { frame.token } else { NO_TOKEN };
            self.eager_begun(id, payload, is_sync);
        }
        true
    }

    #[inline(never)]
    fn eager_begun(&mut self, id: TransferId, payload: &[u8], is_sync: bool) {
        let receive = &mut self.transfers[id];
        receive.append(payload);
        if receive.moved == receive.length {
            self.eager_ended(id, is_sync);
        } else if self.peers.get(receive.peer).is_dead {
            self.transfers.complete(id, Outcome::Failed(Class::ProcFailed));
        } else {
            receive.state = State::Receive(ReceiveState::EagerArriving { is_sync });
            self.peers.get(receive.peer).arriving = Some(Arriving::Matched(id));
        }
    }

    #[inline(never)]
    fn keep_eager(&mut self, from: ProcessId, frame: &Frame, payload: &[u8], is_sync: bool) {
        let (envelope, length, token) = (frame.envelope, frame.length as usize, is_sync.then_some(frame.token));
        let message = |data| Unexpected { envelope, from, token, length, mark: frame.mark(), body: Body::Eager(data) };
        if length <= SHORT && payload.len() == length {
            let mut bytes = [0; SHORT];
            // SAFETY: both are as long as the message.
            unsafe { buffer::copy(payload.as_ptr(), bytes.as_mut_ptr(), length) };
            return self.keep(message(SmallVec::from_buf_and_len(bytes, length)));
        }
        let mut data = SmallVec::from_vec(self.spares.take(length));
        data.extend_from_slice(payload);
        self.keep_long(message(data));
    }

    #[inline(never)]
    fn keep_long(&mut self, message: Unexpected) {
        if message.bytes_held() == message.length {
            self.keep(message);
        } else {
            // It is matched again when it is whole. No other message of this peer can come between.
            let from = message.from;
            self.peers.get(from).arriving = Some(Arriving::Unexpected(message));
        }
    }

    pub(crate) fn more(&mut self, from: ProcessId, payload: &[u8]) {
        let arriving = &mut self.peers.get(from).arriving;
        let is_whole = match arriving {
            Some(Arriving::Matched(receive)) => {
                let receive = &mut self.transfers[*receive];
                receive.append(payload);
                receive.moved == receive.length
            }
            Some(Arriving::Unexpected(Unexpected { length, body: Body::Eager(data), .. })) => {
                data.extend_from_slice(payload);
                data.len() == *length
            }
            _ => unreachable!("a part follows the start of its message"),
        };
        match arriving.take_if(|_| is_whole) {
            Some(Arriving::Matched(receive)) => {
                let is_sync =
                    self.transfers[receive].state == State::Receive(ReceiveState::EagerArriving { is_sync: true });
                self.eager_ended(receive, is_sync);
            }
            Some(Arriving::Unexpected(message)) => match self.take_posted(message.envelope) {
                Some(id) => self.deliver(message, id),
                None => self.keep(message),
            },
            None => {}
        }
    }

    #[inline(always)]
    fn eager_ended(&mut self, id: TransferId, is_sync: bool) {
        let Transfer { peer, token, length, .. } = self.transfers[id];
        self.peers.repay(peer, length);
        if is_sync {
            self.peers.tell(peer, Control::Done { send: token });
        }
        self.transfers.complete(id, Outcome::Received);
    }

    /// Takes the first receive that matches `envelope` out of its queue.
    fn take_posted(&mut self, envelope: Envelope) -> Option<TransferId> {
        let posted = &mut self.inboxes.get(envelope.context).posted;
        posted.find_pattern(envelope.key()).map(|position| posted.remove(position))
    }

    #[inline(always)]
    fn keep(&mut self, message: Unexpected) {
        let inbox = self.inboxes.get(message.envelope.context);
        if let Some(class) = inbox.trouble.as_ref().and_then(|trouble| trouble.ban) {
            self.refuse(message, class);
        } else if inbox.abandoned.iter().any(|abandoned| abandoned.tag == message.envelope.tag) {
            self.discard(message);
        } else {
            if inbox.reports_arrivals {
                self.arrivals.push_back(message.envelope);
            }
            let Envelope { source, tag, .. } = message.envelope;
            self.tally.journal.note(EventKind::Unexpected, [source.into(), tag.into(), message.length as i64]);
            inbox.unexpected.push(message.envelope.key(), message);
            self.tally.unexpected_peak = self.tally.unexpected_peak.max(inbox.unexpected.len());
        }
    }

    /// Receives a message into nothing, which frees its sender.
    #[cold]
    pub(crate) fn discard(&mut self, message: Unexpected) {
        let id = self.transfers.insert(
            &Buffer::EMPTY,
            State::Receive(ReceiveState::Matched),
            message.envelope,
            message.from,
        );
        self.transfers.release(id);
        self.deliver(message, id);
    }

    #[inline(always)]
    fn deliver(&mut self, message: Unexpected, id: TransferId) {
        let Unexpected { envelope, from, token, length, mark, body } = message;
        let receive = &mut self.transfers[id];
        (receive.state, receive.envelope, receive.peer) = (State::Receive(ReceiveState::Matched), envelope, from);
        (receive.token, receive.length, receive.mark) = (token.unwrap_or(NO_TOKEN), length, mark);
        match body {
            Body::Eager(data) => {
                receive.append(&data);
                self.eager_ended(id, token.is_some());
                self.recycle(data);
            }
            Body::Offer(_) if self.peers.get(from).is_dead => {
                self.transfers.complete(id, Outcome::Failed(Class::ProcFailed));
            }
            Body::Offer(source) => self.deferred.push_back(Deferred::Fetch(id, source)),
            Body::Prefetched(prefetch) => self.match_prefetch(prefetch, id),
        }
    }

    #[inline(always)]
    fn recycle(&mut self, data: SmallVec<[u8; SHORT]>) {
        if data.spilled() {
            self.spares.keep(data.into_vec());
        }
    }

    /// Gives back the credit of a message that will not be received. Returns its send, if that waits for an answer.
    pub(crate) fn drop_message(&mut self, message: Unexpected) -> Option<TransferId> {
        let send = message.token;
        match message.body {
            Body::Eager(_) => self.peers.repay(message.from, message.length),
            Body::Offer(_) => {}
            Body::Prefetched(_) => self.discard(message),
        }
        send
    }

    /// Drops the message of a cancelled send, unless a receive has taken it.
    fn withdraw(&mut self, from: ProcessId, context: u64, send: TransferId) {
        let unexpected = &mut self.inboxes.get(context).unexpected;
        if let Some(position) = unexpected.position(|_, message| message.from == from && message.token == Some(send)) {
            let message = unexpected.remove(position);
            self.drop_message(message);
            self.peers.tell(from, Control::Cancelled { send });
        }
    }
}
