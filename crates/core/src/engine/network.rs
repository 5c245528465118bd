//! Frames to and from a network. One that arrives is checked against the state of the protocol before it is handled.

use std::io;

use tutti_transport::{Header, Receiver};

use super::direct::Offer;
use super::frame::{Frame, Kind, Words};
use super::peer::{Arriving, Outgoing};
use super::transfer::{Stage, Transfer, TransferId};
use super::{Engine, MAX_EAGER, Protocol};

impl Engine {
    /// Takes in what has come over the networks. Returns whether anything moved.
    pub fn poll_networks(&mut self) -> io::Result<bool> {
        self.transports.poll_networks(&mut self.protocol)
    }

    pub fn receiver(&mut self) -> &mut impl Receiver {
        &mut self.protocol
    }

    /// Offers send `id` for its receiver to read. If it is scattered or cannot be registered, it will go as frames.
    #[inline(never)]
    pub(super) fn offer_on_fabric(&mut self, id: TransferId) -> TransferId {
        let send = &mut self.protocol.transfers[id];
        // SAFETY: the buffer lasts until the send ends, which conceals it.
        let remote =
            send.buffer.contiguous().and_then(|at| unsafe { self.transports.ofi()?.expose(id, at, send.length) });
        send.is_exposed = remote.is_some();
        let (to, [address, key]) = (send.peer, remote.unwrap_or_default());
        let frame = Frame::new(Kind::Offer, send.envelope, send.is_exposed.into(), id).marked(send.mark);
        self.protocol.peers.tell(to, frame, [send.length as u64, address, key]);
        self.flush_to(to);
        id
    }

    #[inline(never)]
    pub(super) fn fetch_from_fabric(&mut self, id: TransferId, offer: &Offer) {
        let (receive, remote) = (&self.protocol.transfers[id], [offer.address as u64, offer.key]);
        let read = receive.buffer.contiguous().filter(|_| offer.toll == 1).and_then(|at| {
            // SAFETY: the receive wants no more than its buffer holds, and ends only after the read.
            unsafe { self.transports.ofi()?.read(id, receive.peer, remote, at, receive.wanted()) }.ok()
        });
        if read.is_none() {
            self.protocol.copy_ended(id, false);
        }
    }
}

impl Protocol {
    /// The transfer `id`, if it is with process `from` and at `stage`.
    fn transfer_at(&self, id: TransferId, from: u32, stage: Stage) -> Option<&Transfer> {
        self.transfers.get(id).filter(|transfer| transfer.peer == from && transfer.stage == stage)
    }

    /// The send `id`, if all of it that goes unasked has left for `from`.
    fn announced(&mut self, id: TransferId, from: u32) -> Option<&Transfer> {
        let next = self.peers.get(from).backlog.front();
        let is_leaving = matches!(next, Some(&Outgoing::Eager(send, _)) if send == id);
        self.transfer_at(id, from, Stage::Announced).filter(|_| !is_leaving)
    }

    /// Whether a peer that keeps the rules could send this frame now, with a payload of `len` bytes.
    fn admits(&mut self, from: u32, frame: &Frame, len: usize, words: Option<Words>) -> bool {
        let (Some(kind), Frame { envelope, token, .. }) = (frame.kind(), *frame) else { return false };
        let peer = self.peers.get(from);
        let may_start = peer.arriving.is_none() && envelope.source != u32::MAX && envelope.tag != -1;
        match (kind, words) {
            (Kind::Eager | Kind::EagerSync, _) => may_start && (len..=MAX_EAGER).contains(&(frame.length as usize)),
            (Kind::More, _) => match &peer.arriving {
                Some(Arriving::Matched { receive, .. }) => {
                    len <= self.transfers[*receive].length - self.transfers[*receive].moved
                }
                Some(Arriving::Unexpected(message)) => len <= message.status().bytes - message.bytes_held(),
                None => false,
            },
            (Kind::Data, _) => self
                .transfer_at(token, from, Stage::Moving)
                .is_some_and(|receive| receive.awaits_data && len <= receive.wanted() - receive.moved),
            (Kind::Offer, Some([length, ..])) => may_start && length <= isize::MAX as u64,
            (Kind::Accept, Some([_, length, 0])) => {
                self.announced(token, from).is_some_and(|send| send.moved == 0 && length <= send.length as u64)
            }
            (Kind::Done | Kind::Cancelled | Kind::Refused, Some(_)) => self.announced(token, from).is_some(),
            (Kind::Credit, Some([bytes, ..])) => bytes.saturating_add(peer.credit as u64) <= isize::MAX as u64,
            (Kind::Cancel | Kind::Abandon | Kind::Signature, Some(_)) => true,
            // The other kinds belong to direct copies.
            _ => false,
        }
    }
}

impl Receiver for Protocol {
    fn receive(&mut self, from: u32, header: &Header, payload: &[u8]) -> bool {
        let frame = Frame::from_header(header);
        let is_valid = self.admits(from, frame, payload.len(), bytemuck::try_pod_read_unaligned(payload).ok());
        if is_valid {
            Protocol::receive(self, from, frame, payload);
        }
        is_valid
    }

    fn place(&mut self, from: u32, header: &Header, len: usize) -> Option<*mut u8> {
        let frame = Some(Frame::from_header(header)).filter(|frame| self.admits(from, frame, len, None))?;
        if frame.kind()? == Kind::Data {
            let receive = &self.transfers[frame.token];
            return Some(receive.buffer.contiguous()?.wrapping_add(receive.moved));
        }
        let envelope = Some(frame.envelope).filter(|_| frame.kind() != Some(Kind::More))?;
        let posted = &mut self.inboxes.get(envelope.context).posted;
        let position = posted.find_pattern(envelope.key())?;
        let buffer = &self.transfers[*posted.get(position)].buffer;
        let at = buffer.contiguous().filter(|_| len <= buffer.len())?;
        Protocol::receive(self, from, frame, &[]);
        Some(at)
    }

    fn read_ended(&mut self, receive: TransferId, is_read: bool) {
        self.copy_ended(receive, is_read);
    }

    fn landed(&mut self, from: u32, header: &Header, len: usize) {
        let frame = Frame::from_header(header);
        if frame.kind() == Some(Kind::Data) {
            self.transfers[frame.token].moved += len;
            self.data(from, frame.token, &[]);
        } else if let Some(Arriving::Matched { receive, .. }) = self.peers.get(from).arriving {
            self.transfers[receive].moved += len;
            self.more(from, &[]);
        }
    }
}
