//! Frames from a network. Each is checked against the state of the protocol before it is handled.

use std::io;

use tutti_transport::{Header, ProcessId, Receiver};

use crate::control::{Cause, Control, Offer, Source};
use crate::frame::{Frame, Kind};
use crate::peer::Arriving;
use crate::state::{ReceiveState, SendState, State};
use crate::transfer::{Transfer, TransferId};
use crate::{Engine, Envelope, MAX_EAGER, Protocol};

impl Engine {
    /// Takes in what has come over the networks. Returns whether anything moved.
    pub fn poll_networks(&mut self) -> io::Result<bool> {
        self.transports.poll_networks(&mut self.protocol)
    }

    pub fn receiver(&mut self) -> &mut impl Receiver {
        &mut self.protocol
    }
}

impl Protocol {
    /// The transfer `id`, if it is with process `from`.
    fn transfer_with(&self, id: TransferId, from: ProcessId) -> Option<&Transfer> {
        self.transfers.get(id).filter(|transfer| transfer.peer == from)
    }

    /// Whether a message with this envelope could start now.
    fn may_start(&mut self, from: ProcessId, envelope: Envelope) -> bool {
        self.peers.get(from).arriving.is_none() && envelope.source != u32::MAX && envelope.tag != -1
    }

    /// Whether a peer that keeps the rules could send this frame now, with `len` bytes of a message.
    fn admits_data(&mut self, from: ProcessId, frame: &Frame, len: usize) -> bool {
        match frame.kind() {
            Some(Kind::Eager | Kind::EagerSync) => {
                self.may_start(from, frame.envelope) && (len..=MAX_EAGER).contains(&(frame.length as usize))
            }
            Some(Kind::More) => match &self.peers.get(from).arriving {
                Some(Arriving::Matched(id)) => len <= self.transfers[*id].length - self.transfers[*id].moved,
                Some(Arriving::Unexpected(message)) => len <= message.status().bytes - message.bytes_held(),
                None => false,
            },
            Some(Kind::Data) => self.transfer_with(frame.token, from).is_some_and(|receive| {
                let is_streaming = matches!(receive.state, State::Receive(ReceiveState::Streaming { .. }));
                is_streaming && len <= receive.wanted() - receive.moved
            }),
            _ => false,
        }
    }

    /// Whether a peer that keeps the rules could send this over a network now.
    fn admits_control(&mut self, from: ProcessId, control: Control) -> bool {
        match control {
            Control::Offer(Offer {
                source: Source::Frames | Source::Registered(_), envelope, length, cause, ..
            }) => {
                let longest = if cause == Cause::Length { isize::MAX as usize } else { MAX_EAGER };
                self.may_start(from, envelope) && length <= longest
            }
            Control::Accept { send, length, may_take_over: false, .. } => self
                .transfer_with(send, from)
                .is_some_and(|send| matches!(send.state, State::Send(SendState::Offered(_))) && length <= send.length),
            Control::Done { send } | Control::Cancelled { send } | Control::Refused { send, .. } => {
                self.transfer_with(send, from).is_some_and(|send| {
                    matches!(send.state, State::Send(SendState::AwaitingMatch | SendState::Offered(_)))
                })
            }
            Control::Credit { bytes } => bytes.saturating_add(self.peers.get(from).credit) <= isize::MAX as usize,
            Control::Return { bytes } => self.peers.get(from).window.expects_return(bytes),
            Control::Recall { .. } | Control::Cancel { .. } | Control::Abandon { .. } | Control::Signature { .. } => {
                true
            }
            // These belong to direct copies.
            Control::Offer(Offer { source: Source::Memory(_), .. })
            | Control::Accept { may_take_over: true, .. }
            | Control::Stop { .. }
            | Control::Stopped { .. }
            | Control::Help(_)
            | Control::Helped { .. } => false,
        }
    }
}

impl Receiver for Protocol {
    fn receive(&mut self, from: ProcessId, header: &Header, payload: &[u8]) -> bool {
        let frame = Frame::from_header(header);
        let is_valid = match Control::decode(frame, payload) {
            Some(control) => self.admits_control(from, control),
            None => self.admits_data(from, frame, payload.len()),
        };
        if is_valid {
            Protocol::receive(self, from, frame, payload);
        }
        is_valid
    }

    fn place(&mut self, from: ProcessId, header: &Header, len: usize) -> Option<*mut u8> {
        let frame = Frame::from_header(header);
        if frame.kind()? == Kind::More || !self.admits_data(from, frame, len) {
            return None;
        }
        if frame.kind()? == Kind::Data {
            let receive = &self.transfers[frame.token];
            return Some(receive.buffer.contiguous()?.wrapping_add(receive.moved));
        }
        let envelope = frame.envelope;
        let posted = &mut self.inboxes.get(envelope.context).posted;
        let position = posted.find_pattern(envelope.key())?;
        let buffer = &self.transfers[*posted.get(position)].buffer;
        let at = buffer.contiguous().filter(|_| len <= buffer.len())?;
        Protocol::receive(self, from, frame, &[]);
        Some(at)
    }

    fn read_ended(&mut self, receive: TransferId, is_read: bool) {
        self.copy_ended(receive, is_read, None);
    }

    fn landed(&mut self, from: ProcessId, header: &Header, len: usize) {
        let frame = Frame::from_header(header);
        if frame.kind() == Some(Kind::Data) {
            self.transfers[frame.token].moved += len;
            self.data(from, frame.token, &[]);
        } else if let Some(Arriving::Matched(receive)) = self.peers.get(from).arriving {
            self.transfers[receive].moved += len;
            self.more(from, &[]);
        }
    }
}
