//! What processes say to each other.

use bytemuck::{Pod, Zeroable};
use tutti_trace::MARK_BITS;
use tutti_transport::Header;

/// The first four carry data. The rest are those of [`crate::control::Control`], which says what they mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Kind {
    /// An envelope and the start of its message.
    Eager,
    /// The same, for a send that waits for `Done`.
    EagerSync,
    /// The next part of the latest eager message.
    More,
    /// The next part of an offered message, for the receive that has accepted it.
    Data,
    Offer,
    Accept,
    Stop,
    Stopped,
    Help,
    Helped,
    Done,
    Cancel,
    Cancelled,
    Refused,
    Credit,
    Recall,
    Return,
    Abandon,
    Signature,
}

const KIND_BITS: u32 = u32::BITS - MARK_BITS;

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
    /// The length of the whole of an eager message. Other frames have 0.
    pub length: u32,
    /// The transfer that the frame is about.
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
