//! What the engine counts for tools.

use crate::{Clock, Engine, Journal};

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub messages: usize,
    pub bytes: usize,
}

impl Traffic {
    #[inline(always)]
    pub fn count(&mut self, bytes: usize) {
        self.messages += 1;
        self.bytes += bytes;
    }
}

pub struct Tally {
    /// The longest that a queue of each side has been.
    pub(crate) posted_peak: usize,
    pub(crate) unexpected_peak: usize,
    pub offered: Traffic,
    pub journal: Journal,
}

impl Tally {
    pub(crate) fn new(clock: Clock) -> Self {
        Self { posted_peak: 0, unexpected_peak: 0, offered: Traffic::default(), journal: Journal::new(clock) }
    }
}

impl Engine {
    pub fn tally(&mut self) -> &mut Tally {
        &mut self.protocol.tally
    }

    /// What has been sent over a network, or else through shared memory.
    pub fn sent(&self, by_network: bool) -> Traffic {
        let peers = self.protocol.peers.known();
        let chosen = peers.filter(|peer| self.transports.route(peer.process).is_network() == by_network);
        chosen.fold(Traffic::default(), |sum, peer| Traffic {
            messages: sum.messages + peer.sent.messages,
            bytes: sum.bytes + peer.sent.bytes,
        })
    }

    /// The peak since the previous call.
    pub fn take_posted_peak(&mut self) -> usize {
        let longest = self.protocol.inboxes.iter().map(|inbox| inbox.posted.len()).max();
        std::mem::replace(&mut self.tally().posted_peak, longest.unwrap_or(0))
    }

    /// The peak since the previous call.
    pub fn take_unexpected_peak(&mut self) -> usize {
        let longest = self.protocol.inboxes.iter().map(|inbox| inbox.unexpected.len()).max();
        std::mem::replace(&mut self.tally().unexpected_peak, longest.unwrap_or(0))
    }
}
