//! The frames that carry no data, and how each is written.

use bytemuck::Zeroable;
use tutti_transport::{Claim, Remote};

use crate::Class;
use crate::frame::{Envelope, Frame, Kind};
use crate::transfer::TransferId;

/// The payload of every control frame. No transport cuts one so short.
pub type Words = [u64; 4];

/// What a receiver can take an offered message from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Only from data frames.
    Frames,
    Memory(SenderMemory),
    /// From memory that is registered with the network.
    Registered(Remote),
}

/// A contiguous message in the memory of a process of the same host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SenderMemory {
    pub address: usize,
    /// With this counter, the sender can do a part of the copy.
    pub claim: Option<Claim>,
    /// What it would cost the sender to rewrite the buffer after a direct copy, in nanoseconds a KiB.
    pub rewrite_cost: u16,
    /// Whether the sender would take such a message from this receiver as frames.
    pub prefers_frames: bool,
}

/// Why a message is offered, and not sent eagerly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Cause {
    Length,
    /// The sender lacks the credit.
    Credit,
    /// The same for a synchronous send, which must wait for its receive in any case.
    CreditForSync,
}

/// The rendezvous protocol's request to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub envelope: Envelope,
    pub send: TransferId,
    /// Zero, unless the message is traced.
    pub mark: u32,
    pub length: usize,
    pub source: Source,
    pub cause: Cause,
}

/// A receiver's invitation to copy a part of a send's first `length` bytes to `address`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invitation {
    pub send: TransferId,
    pub receive: TransferId,
    pub length: usize,
    pub address: usize,
}

/// The digest of a message's type signature, and the position in `Basic::ALL` of its one kind of element, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    pub envelope: Envelope,
    pub digest: u64,
    pub element: u64,
}

/// `send` and `receive` name the transfers at the two ends of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Offer(Offer),
    /// Asks for the first `length` bytes as data frames: the protocol's clear to send. If the receiver `may_take_over`,
    /// the send must keep its buffer until `Done` or `Stop`.
    Accept {
        send: TransferId,
        receive: TransferId,
        length: usize,
        may_take_over: bool,
    },
    /// Completes a send whose receiver has taken over, and copied the rest.
    Stop {
        send: TransferId,
    },
    /// Follows the last data frame for a receive that said `Stop`.
    Stopped {
        receive: TransferId,
    },
    Help(Invitation),
    /// The sender is through with the chunks that it claimed. They are all there if `is_copied`.
    Helped {
        receive: TransferId,
        is_copied: bool,
    },
    /// Completes a send.
    Done {
        send: TransferId,
    },
    /// Asks to withdraw a send, if nothing has matched it.
    Cancel {
        send: TransferId,
        context: u64,
    },
    /// Says that a send was withdrawn.
    Cancelled {
        send: TransferId,
    },
    /// Fails a send.
    Refused {
        send: TransferId,
        class: Class,
    },
    /// Lets the peer send more eager messages.
    Credit {
        bytes: usize,
    },
    /// Asks for up to this much credit back.
    Recall {
        bytes: usize,
    },
    /// Answers `Recall`.
    Return {
        bytes: usize,
    },
    /// Rank `envelope.source` has given up the collective with this context and tag.
    Abandon {
        envelope: Envelope,
        class: Class,
    },
    /// Goes ahead of a send that is checked.
    Signature {
        send: TransferId,
        signature: Signature,
    },
}

/// The last word of an offer.
#[derive(Clone, Copy, Default, bytemuck::Pod, Zeroable)]
#[repr(C)]
struct Terms {
    source: u8,
    cause: u8,
    has_claim: u8,
    claim: u8,
    rewrite_cost: u16,
    prefers_frames: u16,
}

impl Terms {
    const FRAMES: u8 = 0;
    const MEMORY: u8 = 1;
    const REGISTERED: u8 = 2;
}

impl Offer {
    fn encode(self) -> (Frame, Words) {
        let (terms, [address, key]) = match self.source {
            Source::Frames => (Terms { source: Terms::FRAMES, ..Terms::default() }, [0, 0]),
            Source::Registered(remote) => (Terms { source: Terms::REGISTERED, ..Terms::default() }, remote),
            Source::Memory(SenderMemory { address, claim, rewrite_cost, prefers_frames }) => {
                let terms = Terms {
                    source: Terms::MEMORY,
                    has_claim: claim.is_some().into(),
                    claim: claim.map_or(0, |claim| claim.0),
                    rewrite_cost,
                    prefers_frames: prefers_frames.into(),
                    ..Terms::default()
                };
                (terms, [address as u64, 0])
            }
        };
        let terms = bytemuck::cast(Terms { cause: self.cause as u8, ..terms });
        (
            Frame::new(Kind::Offer, self.envelope, 0, self.send).marked(self.mark),
            [self.length as u64, address, key, terms],
        )
    }

    fn decode(frame: &Frame, [length, address, key, terms]: Words) -> Option<Self> {
        let terms: Terms = bytemuck::cast(terms);
        let source = match terms.source {
            Terms::FRAMES => Source::Frames,
            Terms::REGISTERED => Source::Registered([address, key]),
            Terms::MEMORY => Source::Memory(SenderMemory {
                address: address as usize,
                claim: (terms.has_claim != 0).then_some(Claim(terms.claim)),
                rewrite_cost: terms.rewrite_cost,
                prefers_frames: terms.prefers_frames != 0,
            }),
            _ => return None,
        };
        let (length, cause) = (length as usize, Cause::from_repr(terms.cause)?);
        Some(Self { envelope: frame.envelope, send: frame.token, mark: frame.mark(), length, source, cause })
    }
}

impl Control {
    pub fn encode(self) -> (Frame, Words) {
        let none = Envelope::zeroed();
        let (kind, envelope, token, [a, b, c]) = match self {
            Self::Offer(offer) => return offer.encode(),
            Self::Accept { send, receive, length, may_take_over } => {
                (Kind::Accept, none, send, [receive.into(), length as u64, may_take_over.into()])
            }
            Self::Stop { send } => (Kind::Stop, none, send, [0; 3]),
            Self::Stopped { receive } => (Kind::Stopped, none, receive, [0; 3]),
            Self::Help(Invitation { send, receive, length, address }) => {
                (Kind::Help, none, send, [receive.into(), length as u64, address as u64])
            }
            Self::Helped { receive, is_copied } => (Kind::Helped, none, receive, [is_copied.into(), 0, 0]),
            Self::Done { send } => (Kind::Done, none, send, [0; 3]),
            Self::Cancel { send, context } => (Kind::Cancel, Envelope { context, ..none }, send, [0; 3]),
            Self::Cancelled { send } => (Kind::Cancelled, none, send, [0; 3]),
            Self::Refused { send, class } => (Kind::Refused, none, send, [class as u64, 0, 0]),
            Self::Credit { bytes } => (Kind::Credit, none, 0, [bytes as u64, 0, 0]),
            Self::Recall { bytes } => (Kind::Recall, none, 0, [bytes as u64, 0, 0]),
            Self::Return { bytes } => (Kind::Return, none, 0, [bytes as u64, 0, 0]),
            Self::Abandon { envelope, class } => (Kind::Abandon, envelope, 0, [class as u64, 0, 0]),
            Self::Signature { send, signature: Signature { envelope, digest, element } } => {
                (Kind::Signature, envelope, send, [digest, element, 0])
            }
        };
        (Frame::new(kind, envelope, 0, token), [a, b, c, 0])
    }

    /// `None` if the frame carries data, or is malformed.
    pub fn decode(frame: &Frame, payload: &[u8]) -> Option<Self> {
        let words @ [a, b, c, _]: Words = bytemuck::try_pod_read_unaligned(payload).ok()?;
        let Frame { envelope, token, .. } = *frame;
        let class = || Class::from_repr(a.try_into().ok()?);
        Some(match frame.kind()? {
            Kind::Eager | Kind::EagerSync | Kind::More | Kind::Data => return None,
            Kind::Offer => Self::Offer(Offer::decode(frame, words)?),
            Kind::Accept => {
                Self::Accept { send: token, receive: a as TransferId, length: b as usize, may_take_over: c != 0 }
            }
            Kind::Stop => Self::Stop { send: token },
            Kind::Stopped => Self::Stopped { receive: token },
            Kind::Help => Self::Help(Invitation {
                send: token,
                receive: a as TransferId,
                length: b as usize,
                address: c as usize,
            }),
            Kind::Helped => Self::Helped { receive: token, is_copied: a != 0 },
            Kind::Done => Self::Done { send: token },
            Kind::Cancel => Self::Cancel { send: token, context: envelope.context },
            Kind::Cancelled => Self::Cancelled { send: token },
            Kind::Refused => Self::Refused { send: token, class: class()? },
            Kind::Credit => Self::Credit { bytes: a as usize },
            Kind::Recall => Self::Recall { bytes: a as usize },
            Kind::Return => Self::Return { bytes: a as usize },
            Kind::Abandon => Self::Abandon { envelope, class: class()? },
            Kind::Signature => {
                Self::Signature { send: token, signature: Signature { envelope, digest: a, element: b } }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_control_frame_is_read_as_it_was_written() {
        let (envelope, send, receive, length) = (Envelope { context: 1 << 40, source: 2, tag: 3 }, 4, 5, 6 << 32);
        let memory = |claim| SenderMemory { address: 7 << 40, claim, rewrite_cost: 800, prefers_frames: true };
        let offers = [
            (Source::Frames, Cause::Credit),
            (Source::Registered([8, u64::MAX]), Cause::CreditForSync),
            (Source::Memory(memory(Some(Claim(0)))), Cause::Length),
            (Source::Memory(memory(None)), Cause::Length),
        ];
        let offer = |(source, cause)| Control::Offer(Offer { envelope, send, mark: 9, length, source, cause });
        for control in offers.map(offer).into_iter().chain([
            Control::Accept { send, receive, length, may_take_over: true },
            Control::Stop { send },
            Control::Stopped { receive },
            Control::Help(Invitation { send, receive, length, address: 10 }),
            Control::Helped { receive, is_copied: true },
            Control::Done { send },
            Control::Cancel { send, context: 11 },
            Control::Cancelled { send },
            Control::Refused { send, class: Class::Revoked },
            Control::Credit { bytes: length },
            Control::Recall { bytes: length },
            Control::Return { bytes: length },
            Control::Abandon { envelope, class: Class::Truncate },
            Control::Signature { send, signature: Signature { envelope, digest: 12, element: 13 } },
        ]) {
            let (frame, words) = control.encode();
            assert_eq!(Control::decode(&frame, bytemuck::bytes_of(&words)), Some(control));
        }
    }
}
