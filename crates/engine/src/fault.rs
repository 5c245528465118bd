//! Ending what a dead process or a revoked communicator can no longer complete.

use tutti_transport::ProcessId;

use crate::control::Control;
use crate::queue::Key;
use crate::receive::Unexpected;
use crate::state::{Outcome, ReceiveState, State};
use crate::transfer::TransferId;
use crate::{Class, Engine, Error, Protocol};

/// Enough polls to empty the longest ring.
const DRAINING_POLLS: usize = 16;

/// What has gone wrong in one context.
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
    fn failure_of(&self, pattern: Key) -> Option<Class> {
        self.ban.or(pattern.source().filter(|source| self.dead.contains(source)).map(|_| Class::ProcFailed))
    }

    /// The state of a receive of `pattern` that does not fail.
    fn posted(&self, pattern: Key) -> State {
        State::Receive(ReceiveState::Posted { is_interrupted: self.interrupts && pattern.source().is_none() })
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
    pub fn is_dead(&mut self, process: ProcessId) -> bool {
        self.protocol.peers.get(process).is_dead
    }

    /// Takes in what `process` left behind, and fails the transfers that are under way with it.
    pub fn lose(&mut self, process: ProcessId) {
        self.transports.check_quiet_neighbours();
        for _ in 0..DRAINING_POLLS {
            self.progress();
        }
        self.transports.forget(process);
        let protocol = &mut self.protocol;
        let with_it = protocol.transfers.under_way().filter(|(_, transfer)| transfer.peer == process);
        // Such a receive ends with its prefetch.
        let with_it = with_it.filter(|(_, transfer)| transfer.state != State::Receive(ReceiveState::AwaitingPrefetch));
        for id in Vec::from_iter(with_it.map(|(id, _)| id)) {
            protocol.takeovers.unwatch(id);
            protocol.end(id, Outcome::Failed(Class::ProcFailed));
            protocol.hand_on_prefetch(id);
        }
        let peer = protocol.peers.get(process);
        // With no credit, every later send to it is an offer, and that fails.
        (peer.is_dead, peer.credit, peer.arriving) = (true, 0, None);
        peer.backlog.clear();
        peer.streams.clear();
        self.answer();
    }

    /// Fails the operations in `context` that `trouble` makes impossible, now and later.
    pub fn set_trouble(&mut self, context: u64, trouble: Trouble) {
        let protocol = &mut self.protocol;
        protocol.has_abandoned = true;
        let inbox = protocol.inboxes.get(context);
        while let Some(position) = inbox.posted.position(|key, _| trouble.failure_of(key).is_some()) {
            let class = trouble.ban.unwrap_or(Class::ProcFailed);
            protocol.transfers.complete(inbox.posted.remove(position), Outcome::Failed(class));
        }
        for (key, &id) in inbox.posted.entries() {
            protocol.transfers[id].state = trouble.posted(key);
        }
        let ban = inbox.trouble.insert(Box::new(trouble)).ban;
        if let Some(class) = ban {
            std::mem::take(&mut inbox.unexpected).into_items().for_each(|message| protocol.refuse(message, class));
        }
        self.answer();
    }

    /// The error of a blocking receive or a probe of `pattern` that has found no message.
    pub fn receive_error(&self, context: u64, pattern: Key) -> Option<Error> {
        let trouble = self.protocol.inboxes.find(context)?.trouble.as_ref()?;
        let is_interrupted = trouble.interrupts && pattern.source().is_none();
        trouble.failure_of(pattern).or(is_interrupted.then_some(Class::ProcFailed)).map(error)
    }

    /// The error of every operation in `context`, if none can succeed.
    #[cold]
    pub fn ban(&self, context: u64) -> Option<Error> {
        self.protocol.inboxes.find(context)?.trouble.as_ref()?.ban.map(error)
    }
}

impl Protocol {
    /// Posts receive `id` in a context that has trouble, unless that makes it fail.
    #[cold]
    pub(crate) fn post_in_trouble(&mut self, context: u64, pattern: Key, id: TransferId) {
        let inbox = self.inboxes.get(context);
        let trouble = inbox.trouble.as_ref().expect("the caller has seen it");
        self.transfers[id].state = trouble.posted(pattern);
        match trouble.failure_of(pattern) {
            Some(class) => self.transfers.complete(id, Outcome::Failed(class)),
            None => inbox.posted.push(pattern, id),
        }
    }

    /// Drops a message, and fails its send if that is waiting.
    #[cold]
    pub(crate) fn refuse(&mut self, message: Unexpected, class: Class) {
        let from = message.from;
        if let Some(send) = self.drop_message(message) {
            self.peers.tell(from, Control::Refused { send, class });
        }
    }
}
