//! Giving up a collective, so that an error on one rank hangs no other.
//!
//! The rank that fails tells every member. From then on, each fails the receives with that collective's
//! tag and turns away its messages, which frees their senders.

use tutti_transport::ProcessId;

use crate::control::Control;
use crate::state::Outcome;
use crate::{Class, Engine, Envelope, Error, Protocol};

pub struct Abandoned {
    pub tag: i32,
    rank: u32,
    class: Class,
}

pub(crate) fn error(rank: u32, class: Class) -> Error {
    Error::new(class, format_args!("rank {rank} had an error in this collective call, and gave it up"))
}

impl Engine {
    /// Gives up the collective with the context and tag of `envelope`, here and in the processes `others`.
    #[cold]
    pub fn abandon(&mut self, envelope: Envelope, class: Class, others: impl Iterator<Item = ProcessId>) {
        self.protocol.abandon(envelope, class);
        for process in others {
            self.protocol.peers.tell(process, Control::Abandon { envelope, class });
        }
        self.answer();
    }

    /// The error of the collective with this context and tag, if some rank has given it up.
    #[inline(always)]
    pub fn abandonment(&self, context: u64, tag: i32) -> Option<Error> {
        if !self.protocol.has_abandoned {
            return None;
        }
        self.ban(context).or_else(|| {
            let found = self.protocol.inboxes.find(context)?.abandoned.iter().find(|abandoned| abandoned.tag == tag)?;
            Some(error(found.rank, found.class))
        })
    }

    /// Forgets the abandoned collectives whose tags are about to be used again.
    pub fn forget_abandoned(&mut self, context: u64, is_old: impl Fn(i32) -> bool) {
        self.protocol.inboxes.get(context).abandoned.retain(|abandoned| !is_old(abandoned.tag));
    }
}

impl Protocol {
    pub(crate) fn abandon(&mut self, Envelope { context, source, tag }: Envelope, class: Class) {
        self.has_abandoned = true;
        let inbox = self.inboxes.get(context);
        if inbox.abandoned.iter().any(|abandoned| abandoned.tag == tag) {
            return;
        }
        inbox.abandoned.push(Abandoned { tag, rank: source, class });
        while let Some(position) = inbox.posted.position(|key, _| key.tag() == tag) {
            let id = inbox.posted.remove(position);
            self.transfers[id].envelope.source = source;
            self.transfers.complete(id, Outcome::Abandoned(class));
        }
        let unexpected = &mut inbox.unexpected;
        let next = || unexpected.position(|key, _| key.tag() == tag).map(|position| unexpected.remove(position));
        for message in std::iter::from_fn(next).collect::<Vec<_>>() {
            self.discard(message);
        }
    }
}
