//! What processes say to each other.

use bytemuck::{Pod, Zeroable};
use tutti_trace::MARK_BITS;
use tutti_transport::Header;

/// `token` names a transfer of the sender of the message ("send") or of its receiver ("receive").
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Kind {
    /// An envelope and the start of its `length` bytes.
    Eager,
    /// The same, with the token of a send that waits for `Done`.
    EagerSync,
    /// The next part of the latest eager message.
    More,
    /// An envelope and a send. Words: the length, its address or 0, and a claim counter or `NO_CLAIM`.
    /// `length` is what a direct copy would cost the sender later, in nanoseconds a KiB, and `LIKES_FRAMES`.
    /// Over libfabric, `length` is 1 if the message can be read, and the last two words say from where.
    Offer,
    /// Asks a send for `Data`. Words: the receive, how many bytes it takes, and whether the send stays open.
    Accept,
    /// The next part of the bytes for a receive.
    Data,
    /// Completes a send that stayed open, and needs no more of its data.
    Stop,
    /// Follows the last data for a receive that said `Stop`.
    Stopped,
    /// Invites a send to copy chunks too. Words: the receive, how many bytes it takes, and its address.
    Help,
    /// Tells a receive that the sender's chunks are there. Words: whether the kernel refused one.
    Helped,
    /// Completes a send.
    Done,
    /// Asks to withdraw a send with this envelope, if nothing has matched it.
    Cancel,
    /// Says that a send was withdrawn.
    Cancelled,
    /// Lets the peer send more eager messages. Words: how many bytes.
    Credit,
    /// Rank `source` has given up the collective with this context and tag, with an error of class `token`.
    Abandon,
    /// Fails a send with an error of class `length`.
    Refused,
    /// Goes ahead of a send that is checked. Words: the digest of its type signature, and its one kind of element.
    Signature,
}

const KIND_BITS: u32 = u32::BITS - MARK_BITS;

pub const NO_CLAIM: u64 = u64::MAX;
/// The sender of an offer would take such a message as frames.
pub const LIKES_FRAMES: u32 = 1 << 16;

/// The payload of the kinds that carry no data.
pub type Words = [u64; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Envelope {
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: u32,
    pub tag: i32,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Frame {
    pub envelope: Envelope,
    pub length: u32,
    pub token: u32,
    /// The kind, and above it the mark of a message that is traced.
    kind: u32,
}

impl Frame {
    #[inline(always)]
    pub fn new(kind: Kind, envelope: Envelope, length: u32, token: u32) -> Self {
        Self { envelope, length, token, kind: kind as u32 }
    }

    /// A frame with no envelope.
    #[inline(always)]
    pub fn about(kind: Kind, token: u32) -> Self {
        Self::new(kind, Envelope::zeroed(), 0, token)
    }

    #[inline(always)]
    pub fn kind(&self) -> Option<Kind> {
        Kind::from_repr(self.kind % (1 << KIND_BITS))
    }

    #[inline(always)]
    pub fn marked(self, mark: u32) -> Self {
        Self { kind: self.kind | mark << KIND_BITS, ..self }
    }

    #[inline(always)]
    pub fn mark(&self) -> u32 {
        self.kind >> KIND_BITS
    }

    #[inline(always)]
    pub fn from_header(header: &Header) -> &Self {
        bytemuck::cast_ref(header)
    }

    /// Word by word: a wider load of fields that were just stored would wait for the last frame to leave the core.
    #[inline(always)]
    pub fn header(self) -> Header {
        let Self { envelope: Envelope { context, source, tag }, length, token, kind } = self;
        let [first, second]: [u32; 2] = bytemuck::cast(context);
        [first, second, source, tag as u32, length, token, kind]
    }
}
