//! Giving up a collective, so that an error on one rank hangs no other.
//!
//! The rank that fails tells every member. From then on, each fails the receives with that collective's
//! tag and turns away its messages, which frees their senders.

use super::frame::{Envelope, Frame, Kind, Words};
use super::transfer::Stage;
use super::{Engine, Protocol};
use crate::{Class, Error};

pub struct Abandoned {
    pub tag: i32,
    rank: u32,
    class: Class,
}

pub(super) fn error(rank: u32, class: Class) -> Error {
    Error::new(class, format_args!("rank {rank} had an error in this collective call, and gave it up"))
}

impl Engine {
    /// Gives up the collective with the context and tag of `envelope`, here and in the processes `others`.
    #[cold]
    pub fn abandon(&mut self, envelope: Envelope, class: Class, others: impl Iterator<Item = u32>) {
        self.protocol.abandon(envelope, class);
        for process in others {
            self.protocol.peers.tell(process, Frame::new(Kind::Abandon, envelope, 0, class as u32), Words::default());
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
    pub(super) fn abandoned_by_peer(&mut self, envelope: Envelope, class: u32) {
        self.abandon(envelope, Class::from_repr(class as u8).unwrap_or(Class::Other));
    }

    fn abandon(&mut self, Envelope { context, source, tag }: Envelope, class: Class) {
        self.has_abandoned = true;
        let inbox = self.inboxes.get(context);
        if inbox.abandoned.iter().any(|abandoned| abandoned.tag == tag) {
            return;
        }
        inbox.abandoned.push(Abandoned { tag, rank: source, class });
        while let Some(position) = inbox.posted.position(|key, _| key.tag() == tag) {
            let id = inbox.posted.remove(position);
            self.transfers[id].envelope.source = source;
            self.transfers.complete(id, Stage::Abandoned(class));
        }
        let unexpected = &mut inbox.unexpected;
        let next = || unexpected.position(|key, _| key.tag() == tag).map(|position| unexpected.remove(position));
        for message in std::iter::from_fn(next).collect::<Vec<_>>() {
            self.discard(message);
        }
    }
}
