//! A count of what the engine holds, by which tests see that it is bounded and that nothing leaks.

use super::Engine;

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
    pub fn census(&self) -> Census {
        let inboxes = &self.protocol.inboxes;
        let unexpected = || inboxes.iter().flat_map(|inbox| inbox.unexpected.iter());
        Census {
            transfers: self.protocol.transfers.count(),
            posted: inboxes.iter().map(|inbox| inbox.posted.len()).sum(),
            unexpected: unexpected().count(),
            unexpected_bytes: unexpected().map(|message| message.bytes_held()).sum(),
            contexts: inboxes.iter().len(),
        }
    }
}
