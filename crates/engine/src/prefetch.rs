//! Taking in a short message that was offered for want of credit, before any receive has matched it.
//!
//! In a big job a peer starts with little credit. A program in which all ranks send before they receive would then wait
//! for ever, though it works in a small job. So the receiver accepts such a message into memory of its own, while its
//! [`crate::credit::Budget`] has room, and that completes the send.

use tutti_transport::ProcessId;

use crate::control::{Offer, Source};
use crate::state::{Outcome, ReceiveState, State};
use crate::transfer::TransferId;
use crate::{Buffer, Deferred, Protocol};

/// It goes by the number of the engine's own receive that fills it.
pub struct Prefetch {
    bytes: Vec<u8>,
    /// The receive that has matched the message, if one has.
    matched: Option<TransferId>,
}

impl Protocol {
    /// Starts to prefetch a message, if there is room.
    pub(crate) fn prefetch(&mut self, from: ProcessId, offer: &Offer) -> Option<TransferId> {
        if !self.peers.reserve_prefetch(from, offer.length) {
            return None;
        }
        let mut bytes = vec![0; offer.length];
        // SAFETY: the bytes stay where they are, and are left alone, until the receive is complete.
        let buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
        let id = self.transfers.insert(&buffer, State::Receive(ReceiveState::Matched), offer.envelope, from);
        self.transfers[id].token = offer.send;
        self.prefetches.insert(id, Prefetch { bytes, matched: None });
        self.deferred.push_back(Deferred::Fetch(id, Source::Frames));
        Some(id)
    }

    /// `receive` has matched the message of prefetch `id`.
    pub(crate) fn match_prefetch(&mut self, id: TransferId, receive: TransferId) {
        self.transfers[receive].state = State::Receive(ReceiveState::AwaitingPrefetch);
        self.prefetches.get_mut(&id).expect("a prefetch lasts until it is matched").matched = Some(receive);
        self.hand_on_prefetch(id);
    }

    /// If transfer `id` is a prefetch that is complete and matched, completes the matching receive in the same way.
    pub(crate) fn hand_on_prefetch(&mut self, id: TransferId) {
        let Some(&Prefetch { ref bytes, matched: Some(receive) }) = self.prefetches.get(&id) else { return };
        let State::Complete(outcome) = self.transfers[id].state else { return };
        if outcome == Outcome::Received {
            self.transfers[receive].append(bytes);
        }
        self.peers.release_prefetch(self.transfers[id].peer, bytes.len());
        self.prefetches.remove(&id);
        self.transfers.release(id);
        self.transfers.complete(receive, outcome);
    }
}
