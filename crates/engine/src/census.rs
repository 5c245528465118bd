//! What the engine holds: for the report of a stall, and for tests to see that it is bounded and that nothing leaks.

use tutti_transport::ProcessId;

use crate::state::State;
use crate::{Engine, Key};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Sends and receives, complete or not, that have not been forgotten.
    pub transfers: usize,
    /// Receives that no message has matched.
    pub posted: usize,
    /// Messages that no receive has matched.
    pub unexpected: usize,
    /// The payload that came with them.
    pub unexpected_bytes: usize,
    /// Contexts that have queues.
    pub contexts: usize,
}

impl Engine {
    /// The patterns of the receives in `context` that nothing has matched, and the process and tag of each such send.
    pub fn unmatched(&self, context: u64) -> (Vec<Key>, Vec<(ProcessId, i32)>) {
        let receives = self.protocol.inboxes.find(context).into_iter().flat_map(|inbox| inbox.posted.entries());
        let sends = self.protocol.transfers.under_way().filter_map(|(_, send)| {
            let is_unmatched = matches!(send.state, State::Send(state) if state.is_unmatched());
            (is_unmatched && { send.envelope.context } == context).then_some((send.peer, send.envelope.tag))
        });
        (receives.map(|(key, _)| key).collect(), sends.collect())
    }

    /// The messages in `context` that no receive has matched.
    pub fn unreceived(&self, context: u64) -> Vec<Key> {
        let messages = self.protocol.inboxes.find(context).into_iter().flat_map(|inbox| inbox.unexpected.entries());
        messages.map(|(key, _)| key).collect()
    }

    pub fn census(&self) -> Census {
        let inboxes = &self.protocol.inboxes;
        let unexpected = || inboxes.iter().flat_map(|inbox| inbox.unexpected.iter());
        Census {
            transfers: self.protocol.transfers.count(),
            posted: inboxes.iter().map(|inbox| inbox.posted.len()).sum(),
            unexpected: unexpected().count(),
            unexpected_bytes: unexpected().map(|message| message.bytes_held()).sum(),
            contexts: inboxes.iter().filter(|inbox| !inbox.reports_arrivals).count(),
        }
    }
}
