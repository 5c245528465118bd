//! Messages of any length between two processes, for calls that have no communicator yet.

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::engine::{Envelope, Key, ProcessId};
use crate::rank_state::RankState;
use crate::task::until;
use crate::{Buffer, Class, Error, Request, Result};

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("a vector has room for any value")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| Error::new(Class::Other, "the other side runs another version of Tutti"))
}

/// Waits for a message in `context` that `pattern` matches.
pub(crate) async fn hear<T: DeserializeOwned>(rank_state: &Rc<RankState>, context: u64, pattern: Key) -> Result<T> {
    Ok(hear_from(rank_state, context, pattern).await?.0)
}

/// The same, and gives the process that sent it too.
pub(crate) async fn hear_from<T: DeserializeOwned>(
    rank_state: &Rc<RankState>,
    context: u64,
    pattern: Key,
) -> Result<(T, ProcessId)> {
    let mut found = None;
    until(|| {
        found = rank_state.engine.borrow_mut().take_message(context, pattern);
        found.is_some()
    })
    .await;
    let message = found.expect("the wait ends with a message");
    let (mut bytes, from) = (vec![0; message.status().bytes], message.from);
    // SAFETY: the receive is awaited at once.
    let buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
    let id = rank_state.engine.borrow_mut().receive_matched(message, &buffer);
    Request::transfer(rank_state, id).await.into_result()?;
    Ok((decode(&bytes)?, from))
}

/// One end of a conversation.
pub(crate) struct Line {
    pub rank_state: Rc<RankState>,
    /// The process at the other end.
    pub peer: ProcessId,
    /// On what this end says.
    pub envelope: Envelope,
    /// Matches what the other end says, in the same context.
    pub pattern: Key,
}

impl Line {
    /// Starts a send with another envelope than the line's.
    pub fn post(&self, envelope: Envelope, buffer: &Buffer, is_sync: bool) -> Request {
        let pending = self.rank_state.engine.borrow_mut().send(self.peer, envelope, buffer, is_sync);
        pending.map_or(Request::SENT, |id| Request::transfer(&self.rank_state, id))
    }

    /// Sends `value` with another envelope than the line's, and does not wait.
    pub fn say_as(&self, envelope: Envelope, value: &impl Serialize) {
        let bytes = encode(value);
        // SAFETY: the transfer keeps the bytes until it is complete.
        self.post(envelope, &unsafe { Buffer::bytes(bytes.as_ptr(), bytes.len()) }, false).detach_with(bytes);
    }

    pub fn say(&self, value: &impl Serialize) {
        self.say_as(self.envelope, value);
    }

    pub fn has_news(&self) -> bool {
        self.rank_state.engine.borrow_mut().probe(self.envelope.context, self.pattern).is_some()
    }

    pub async fn hear<T: DeserializeOwned>(&self) -> Result<T> {
        hear(&self.rank_state, self.envelope.context, self.pattern).await
    }

    /// Says `ours`, and returns what the other end has said, once it has heard this.
    pub async fn swap<T: Serialize + DeserializeOwned>(&self, ours: &T) -> Result<T> {
        let bytes = encode(ours);
        // SAFETY: the send is awaited before the bytes are dropped.
        let send = self.post(self.envelope, &unsafe { Buffer::bytes(bytes.as_ptr(), bytes.len()) }, false);
        let theirs = self.hear().await;
        send.await.into_result().and(theirs)
    }
}
