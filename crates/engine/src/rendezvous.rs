//! The rendezvous protocol: a message is offered, and moves when a receive has matched it.
//!
//! The sender says in its offer where the bytes can be had, and the receiver takes the path that [`path`] chooses.

use tutti_transport::{Member, ProcessId, Remote, Room, Route};

use crate::control::{Cause, Control, Offer, SenderMemory, Source};
use crate::path::{self, Choice, Path, Situation};
use crate::state::{Exposure, Outcome, ReceiveState, SendState, State, Timed};
use crate::timing::Way;
use crate::transfer::TransferId;
use crate::{Buffer, Class, Deferred, Engine, Envelope, EventKind, Protocol};

/// A message this long, with its source, outgrows a rank's share of the caches. Writing it past them saves reading it.
const UNCACHED_BYTES: usize = 8 << 20;

/// The sender's side.
impl Engine {
    #[inline(never)]
    pub(crate) fn offer(
        &mut self,
        to: ProcessId,
        envelope: Envelope,
        buffer: &Buffer,
        mark: u32,
        cause: Cause,
    ) -> TransferId {
        let length = buffer.len();
        self.tally().offered.count(length);
        self.tally().journal.note(EventKind::Offered, [to.0.into(), envelope.tag.into(), length as i64]);
        let send =
            self.protocol.transfers.insert(buffer, State::Send(SendState::OfferQueued(Exposure::None)), envelope, to);
        if self.is_dead(to) {
            self.protocol.transfers.complete(send, Outcome::Failed(Class::ProcFailed));
            return send;
        }
        let (source, exposure) = match buffer.contiguous() {
            // A short message is offered only for want of credit, and is cheaper as frames.
            Some(at) if length > self.config.eager_limit => self.expose(send, to, at, length),
            _ => (Source::Frames, Exposure::None),
        };
        let transfer = &mut self.protocol.transfers[send];
        (transfer.state, transfer.mark) = (State::Send(SendState::OfferQueued(exposure)), mark);
        self.protocol.peers.tell(to, Control::Offer(Offer { envelope, send, mark, length, source, cause }));
        self.flush_to(to);
        send
    }

    /// Lets process `to` get at the `length` bytes of a send, if its transport can.
    fn expose(&mut self, send: TransferId, to: ProcessId, at: *mut u8, length: usize) -> (Source, Exposure) {
        let route = self.route(to);
        if let Route::Shm(member) = route {
            let memory = self.expose_to_neighbour(to, member, at, length);
            return (Source::Memory(memory), memory.claim.map_or(Exposure::None, Exposure::Claim));
        }
        if self.transports.abilities(route).reads_remotely
            && let Some(network) = self.transports.network(route)
            // SAFETY: the buffer lasts until the send ends, which deregisters it.
            && let Some(remote) = unsafe { network.register(send, at, length) }
        {
            return (Source::Registered(remote), Exposure::Registration);
        }
        (Source::Frames, Exposure::None)
    }

    fn expose_to_neighbour(&mut self, to: ProcessId, member: Member, at: *mut u8, length: usize) -> SenderMemory {
        if to != self.me {
            self.huge_pages.note(at, length);
        }
        let claim = self.transports.neighbours_mut().open_claim();
        let cost = if self.config.counts_rewrites { self.transports.neighbours().rewrite_cost(member) } else { 0 };
        // SAFETY: the address is that of a contiguous buffer of this length.
        let rewrite_cost = if cost > 0 && unsafe { self.fingerprints.is_rewritten(at, length) } { cost } else { 0 };
        let peer = self.protocol.peers.get(to);
        peer.claims += u32::from(claim.is_some());
        let prefers_frames = peer.timings.as_ref().is_some_and(|it| it.favourite(length, rewrite_cost) == Way::Frames);
        SenderMemory { address: at as usize, claim, rewrite_cost, prefers_frames }
    }
}

impl Protocol {
    /// The receiver wants the first `length` bytes of `send` as frames.
    pub(crate) fn accepted(&mut self, send: TransferId, receive: TransferId, length: usize, may_take_over: bool) {
        self.withdraw_exposure(send);
        let transfer = &mut self.transfers[send];
        transfer.state = State::Send(SendState::Streaming { may_take_over });
        (transfer.token, transfer.length) = (receive, length);
        self.peers.wake(transfer.peer).streams.push_back(send);
    }

    /// Completes a transfer that may be an offered send.
    pub(crate) fn end(&mut self, id: TransferId, outcome: Outcome) {
        self.withdraw_exposure(id);
        self.transfers.complete(id, outcome);
    }

    /// Gives back the counter or the registration of a send that is about to leave the offered states.
    fn withdraw_exposure(&mut self, send: TransferId) {
        let transfer = &self.transfers[send];
        let State::Send(SendState::OfferQueued(exposure) | SendState::Offered(exposure)) = transfer.state else {
            return;
        };
        match exposure {
            Exposure::None => {}
            Exposure::Claim(claim) => {
                self.peers.get(transfer.peer).claims -= 1;
                self.deferred.push_back(Deferred::CloseClaim(claim));
            }
            Exposure::Registration => self.deferred.push_back(Deferred::Deregister(transfer.peer, send)),
        }
    }
}

/// The receiver's side.
impl Engine {
    /// Starts to move the message of a receive that has matched an offer.
    pub(crate) fn fetch(&mut self, id: TransferId, source: Source) {
        let Choice { path, is_timed } = path::choose(&self.situation(id, source));
        let receive = &self.protocol.transfers[id];
        let (length, mut timed) = (receive.wanted(), None);
        if let (Path::Copy { .. } | Path::Frames { takeover: Some(_) }, Some(at)) = (path, receive.buffer.contiguous())
        {
            self.huge_pages.note(at, length);
        }
        if let (true, Source::Memory(SenderMemory { rewrite_cost, .. })) = (is_timed, source) {
            let timings = self.protocol.peers.get(receive.peer).timings.get_or_insert_default();
            timings.start(length, rewrite_cost, self.protocol.clock);
            timed = Some(Timed { rewrite_cost });
        }
        match path {
            Path::Local => {
                if length > 0 {
                    receive.buffer.copy_from(&self.protocol.transfers[receive.token].buffer.slice(0, length));
                }
                self.protocol.copy_ended(id, true, None);
            }
            Path::Frames { takeover } => {
                if let Some((member, address)) = takeover {
                    self.protocol.takeovers.watch(id, member, address);
                }
                self.protocol.accept(id, takeover.is_some(), timed);
            }
            Path::Copy { from, address, claim } => self.copy_directly(id, from, address, claim, timed),
            Path::Read(remote) => self.read_remotely(id, remote),
        }
    }

    fn situation(&mut self, id: TransferId, source: Source) -> Situation<'_> {
        let receive = &self.protocol.transfers[id];
        let (length, peer) = (receive.wanted(), self.protocol.peers.get(receive.peer));
        let (route, neighbours) = (peer.route(&self.transports), self.transports.neighbours());
        let (neighbour, rewrite_cost) = match (route, source) {
            (Route::Shm(member), Source::Memory(memory)) if receive.peer != self.me && neighbours.can_copy(member) => {
                (Some(member), memory.rewrite_cost)
            }
            _ => (None, 0),
        };
        Situation {
            config: &self.config,
            length,
            source,
            is_from_self: receive.peer == self.me,
            is_contiguous: receive.buffer.contiguous().is_some(),
            neighbour,
            is_crowded: neighbour.is_some() && neighbours.is_crowded(),
            has_offers_out: neighbours.has_open_claims(),
            follows_sender: receive.peer < self.me && (peer.claims > 0 || !peer.streams.is_empty()),
            timings_favour: peer.timings.as_ref().map_or(Way::default(), |it| it.favourite(length, rewrite_cost)),
        }
    }

    #[inline(never)]
    fn read_remotely(&mut self, id: TransferId, remote: Remote) {
        let route = self.route(self.protocol.transfers[id].peer);
        let receive = &mut self.protocol.transfers[id];
        let into = Room::plain(receive.buffer.contiguous().expect("the path needs that"), receive.wanted());
        receive.state = State::Receive(ReceiveState::Reading);
        if let Some(network) = self.transports.network(route)
            // SAFETY: the receive wants no more than its buffer holds, and ends only after the read.
            && unsafe { network.read(id, receive.peer, remote, into) }.is_ok()
        {
            return;
        }
        self.protocol.accept(id, false, None);
    }
}

impl Protocol {
    /// Asks for the message of receive `id` as frames.
    fn accept(&mut self, id: TransferId, may_take_over: bool, timed: Option<Timed>) {
        let receive = &mut self.transfers[id];
        receive.state = State::Receive(ReceiveState::Streaming { may_take_over, timed });
        let accept = Control::Accept { send: receive.token, receive: id, length: receive.wanted(), may_take_over };
        self.peers.tell(receive.peer, accept);
    }

    /// Ends a receive whose copy or read is over, or asks for the whole message as frames if that did not work.
    pub(crate) fn copy_ended(&mut self, id: TransferId, is_copied: bool, timed: Option<Timed>) {
        if !is_copied {
            return self.accept(id, false, timed);
        }
        let receive = &self.transfers[id];
        self.peers.tell(receive.peer, Control::Done { send: receive.token });
        self.fetched(id, timed);
    }

    /// Takes the next part of the bytes for receive `id`.
    pub(crate) fn data(&mut self, from: ProcessId, id: TransferId, part: &[u8]) {
        self.takeovers.note_data();
        if self.takeovers.is_stopping(from, id) {
            return;
        }
        let receive = &mut self.transfers[id];
        let State::Receive(ReceiveState::Streaming { may_take_over, timed }) = receive.state else {
            unreachable!("data comes only when it has been asked for");
        };
        if receive.wanted() >= UNCACHED_BYTES {
            receive.buffer.write_past_caches(receive.moved, part);
            receive.moved += part.len();
        } else {
            receive.append(part);
        }
        if receive.moved == receive.wanted() {
            if may_take_over {
                self.takeovers.unwatch(id);
                self.peers.tell(from, Control::Done { send: receive.token });
            }
            self.fetched(id, timed);
        }
    }

    /// All the bytes of an offered message are in the buffer of receive `id`.
    pub(crate) fn fetched(&mut self, id: TransferId, timed: Option<Timed>) {
        let receive = &self.transfers[id];
        if let Some(Timed { rewrite_cost }) = timed {
            let timings = self.peers.get(receive.peer).timings.get_or_insert_default();
            timings.finish(receive.wanted(), rewrite_cost, self.clock);
        }
        self.transfers.complete(id, Outcome::Received);
        self.hand_on_prefetch(id);
    }
}
