//! Puts messages into the trace. One whose send has been recorded carries a mark, and its receive is recorded when the
//! program learns of it. So the receiving side has only the mark to test.

use std::rc::Rc;

use tutti_trace::{Message, Recorder};
use tutti_transport::ProcessId;

use crate::state::{Outcome, State};
use crate::transfer::{Transfer, TransferId};
use crate::{Engine, Envelope, Transfers};

pub struct Tracer {
    recorder: Rc<Recorder>,
    is_shown: fn(u64) -> bool,
}

fn describe(envelope: Envelope, length: usize) -> Message {
    Message { source: envelope.source, tag: envelope.tag, bytes: length as u64 }
}

impl Engine {
    /// Records the messages of each context that `is_shown`.
    pub fn record_to(&mut self, recorder: Rc<Recorder>, is_shown: fn(u64) -> bool) {
        self.protocol.transfers.tracer = Some(Tracer { recorder, is_shown });
    }
}

impl Transfers {
    /// The mark of a new message, which is zero unless it is traced.
    #[inline(always)]
    pub(crate) fn mark_send(&self, envelope: Envelope, length: usize) -> u32 {
        #[cold]
        fn record(Tracer { recorder, is_shown }: &Tracer, envelope: Envelope, length: usize) -> u32 {
            if is_shown(envelope.context) { recorder.send(envelope.context, describe(envelope, length)) } else { 0 }
        }
        self.tracer.as_ref().map_or(0, |tracer| record(tracer, envelope, length))
    }

    #[cold]
    pub(crate) fn record_receive(&self, from: ProcessId, envelope: Envelope, length: usize, mark: u32) {
        if let Some(Tracer { recorder, .. }) = &self.tracer {
            recorder.receive(envelope.context, describe(envelope, length), mark, from.0);
        }
    }

    /// For a marked transfer that is being let go of.
    #[cold]
    pub(crate) fn record_end(&self, id: TransferId) {
        let Transfer { state, peer, envelope, length, mark, .. } = self[id];
        if let (State::Complete(Outcome::Sent), Some(Tracer { recorder, .. })) = (state, &self.tracer) {
            recorder.sent(peer.0);
        } else if let State::Complete(Outcome::Received) = state {
            self.record_receive(peer, envelope, length, mark);
        }
    }
}
