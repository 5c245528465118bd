//! The states of a send and of a receive. Each names the events that end it.

use tutti_datatype::Basic;
use tutti_transport::Claim;

use crate::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    Complete(Outcome),
    Send(SendState),
    Receive(ReceiveState),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendState {
    /// An eager message, of which nothing has left.
    EagerQueued { is_sync: bool },
    /// An eager message, of which a part has left.
    EagerSending { is_sync: bool },
    /// A synchronous eager message has left. It waits for `Done`, `Cancelled` or `Refused`.
    AwaitingMatch,
    /// The offer waits for room in the transport.
    OfferQueued(Exposure),
    /// The offer has left. It waits for `Accept`, `Done`, `Cancelled` or `Refused`, and answers `Help`.
    Offered(Exposure),
    /// Data frames are leaving. If the receiver `may_take_over`, `Stop` can end that early.
    Streaming { may_take_over: bool },
    /// All the data frames have left, but the receiver may yet copy from the buffer. It waits for `Done` or `Stop`.
    Streamed,
    /// The transport still holds the last frame, and may be reading it from the buffer.
    Flushing,
}

/// What an offered send holds so that its receiver can get at its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    None,
    Claim(Claim),
    Registration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReceiveState {
    /// Nothing has matched it. It `is_interrupted` if it is from any rank, and one has died.
    Posted { is_interrupted: bool },
    /// It has matched the start of an eager message, and waits for `More`.
    EagerArriving { is_sync: bool },
    /// It has matched an offer, and its path is about to be chosen.
    Matched,
    /// It has matched a message that the engine is still taking into memory of its own.
    AwaitingPrefetch,
    /// It has copied its own chunks, unless the kernel refused one, and waits for `Helped`.
    AwaitingHelp { is_copied: bool, timed: Option<Timed> },
    /// The network is reading the message.
    Reading,
    /// It has said `Accept`, and waits for `Data`.
    Streaming { may_take_over: bool, timed: Option<Timed> },
}

/// Says that the time of a receive is being measured, and with which cost to the sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timed {
    pub rewrite_cost: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Outcome {
    Sent,
    Received,
    Cancelled,
    /// A receive of a collective that rank `envelope.source` gave up.
    Abandoned(Class),
    /// Its peer has died, or its communicator has been revoked.
    Failed(Class),
    /// A checked send whose buffer has changed.
    Altered,
    /// A checked receive of another type signature, with its one kind of element if it has that.
    Mistyped(Option<Basic>),
}

impl SendState {
    /// Whether it cannot complete before the receiver answers or makes room, and no receive is known to have matched
    /// it.
    pub fn is_unmatched(self) -> bool {
        !matches!(
            self,
            Self::EagerSending { is_sync: false } | Self::Streaming { .. } | Self::Streamed | Self::Flushing
        )
    }
}
