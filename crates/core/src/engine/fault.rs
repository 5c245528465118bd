//! Ending what a dead process or a revoked communicator can no longer complete.

use super::frame::{Frame, Kind, Words};
use super::peer::Peer;
use super::queue::Key;
use super::receive::Unexpected;
use super::transfer::{Stage, TransferId};
use super::{Engine, Protocol};
use crate::{Class, Error};

/// Enough polls to empty the longest ring.
const DRAINING_POLLS: usize = 16;

/// What ails one context.
#[derive(Clone, Default)]
pub struct Trouble {
    /// The ranks from which nothing more will come.
    pub dead: Vec<u32>,
    /// Whether a receive from any rank is to be interrupted.
    pub interrupts: bool,
    /// The error of every operation, if none can succeed.
    pub ban: Option<Class>,
}

impl Trouble {
    /// The error of a receive of `pattern` that has found no message.
    pub fn dooms(&self, pattern: Key) -> Option<Class> {
        self.ban.or(pattern.source().filter(|source| self.dead.contains(source)).map(|_| Class::ProcFailed))
    }
}

#[cold]
pub fn error(class: Class) -> Error {
    let message = match class {
        Class::Revoked => "the communicator has been revoked",
        Class::ProcFailedPending => "a rank that may have been the sender has died; the request is still active",
        _ => "a rank that this operation needs has died",
    };
    Error::new(class, message)
}

impl Engine {
    pub fn is_dead(&mut self, process: u32) -> bool {
        self.protocol.peers.get(process).is_dead
    }

    /// Takes in what `process` left behind, and fails the transfers that are under way with it.
    pub fn lose(&mut self, process: u32) {
        self.transports.shm.check_retired();
        for _ in 0..DRAINING_POLLS {
            self.progress();
        }
        self.transports.tcp().into_iter().for_each(|tcp| tcp.forget(process));
        let protocol = &mut self.protocol;
        let with_it = protocol.transfers.under_way().filter(|(_, transfer)| transfer.peer == process);
        for id in Vec::from_iter(with_it.map(|(id, _)| id)) {
            protocol.rescue.receives.retain(|&(receive, _)| receive != id);
            protocol.end_send(id, Stage::Failed(Class::ProcFailed));
        }
        protocol.peers.get(process).bury();
        self.answer();
    }

    /// Fails the operations in `context` that `trouble` dooms, now and later.
    pub fn set_trouble(&mut self, context: u64, trouble: Trouble) {
        let protocol = &mut self.protocol;
        protocol.has_abandoned = true;
        let inbox = protocol.inboxes.get(context);
        while let Some(position) = inbox.posted.position(|key, _| trouble.dooms(key).is_some()) {
            let class = trouble.ban.unwrap_or(Class::ProcFailed);
            protocol.transfers.complete(inbox.posted.remove(position), Stage::Failed(class));
        }
        for (key, &id) in inbox.posted.entries() {
            protocol.transfers[id].is_interrupted = trouble.interrupts && key.source().is_none();
        }
        let ban = inbox.trouble.insert(Box::new(trouble)).ban;
        if let Some(class) = ban {
            std::mem::take(&mut inbox.unexpected).into_items().for_each(|message| protocol.refuse(message, class));
        }
        self.answer();
    }

    /// The error of a blocking receive or a probe of `pattern` that has found no message.
    pub fn doom(&self, context: u64, pattern: Key) -> Option<Error> {
        let trouble = self.protocol.inboxes.find(context)?.trouble.as_ref()?;
        let is_interrupted = trouble.interrupts && pattern.source().is_none();
        trouble.dooms(pattern).or(is_interrupted.then_some(Class::ProcFailed)).map(error)
    }

    /// The error of every operation in `context`, if none can succeed.
    #[cold]
    pub fn ban(&self, context: u64) -> Option<Error> {
        self.protocol.inboxes.find(context)?.trouble.as_ref()?.ban.map(error)
    }
}

impl Protocol {
    /// Posts receive `id` in a context that has trouble, unless that dooms it.
    #[cold]
    pub(super) fn post_in_trouble(&mut self, context: u64, pattern: Key, id: TransferId) {
        let inbox = self.inboxes.get(context);
        let trouble = inbox.trouble.as_ref().expect("the caller has seen it");
        self.transfers[id].is_interrupted = trouble.interrupts && pattern.source().is_none();
        match trouble.dooms(pattern) {
            Some(class) => self.transfers.complete(id, Stage::Failed(class)),
            None => inbox.posted.push(pattern, id),
        }
    }

    /// Drops a message, and fails its send if that is waiting.
    #[cold]
    pub(super) fn refuse(&mut self, message: Unexpected, class: Class) {
        if let Some(send) = self.drop_message(&message) {
            let frame = Frame::new(Kind::Refused, message.envelope, class as u32, send);
            self.peers.tell(message.from, frame, Words::default());
        }
    }
}

impl Peer {
    /// With no credit, every later send to it is an offer, and that fails.
    fn bury(&mut self) {
        (self.is_dead, self.credit, self.arriving) = (true, 0, None);
        self.backlog.clear();
        self.streams.clear();
    }
}
