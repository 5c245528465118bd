//! Puts messages into the trace. One whose send has been recorded carries a mark, and its receive is recorded when the
//! program learns of it. So the receiving side has only the mark to test.

use std::rc::Rc;

use tutti_trace::{Message, Recorder};

use super::transfer::{Stage, Transfer, TransferId};
use super::{Engine, Envelope, Transfers};
use crate::comm::{CONTEXTS_PER_COMM, Channel};

fn describe(envelope: Envelope, length: usize) -> Message {
    Message { source: envelope.source, tag: envelope.tag, bytes: length as u64 }
}

impl Engine {
    pub fn record_to(&mut self, recorder: Rc<Recorder>) {
        self.protocol.transfers.recorder = Some(recorder);
    }
}

impl Transfers {
    /// The mark of a new message, which is zero unless it is traced.
    #[inline(always)]
    pub(super) fn mark_send(&self, envelope: Envelope, length: usize) -> u32 {
        #[cold]
        fn record(recorder: &Recorder, envelope: Envelope, length: usize) -> u32 {
            // Within a host most collectives send nothing, so arrows for their messages would mislead.
            let is_shown = envelope.context % CONTEXTS_PER_COMM == Channel::PointToPoint as u64;
            if is_shown { recorder.send(envelope.context, describe(envelope, length)) } else { 0 }
        }
        self.recorder.as_ref().map_or(0, |recorder| record(recorder, envelope, length))
    }

    #[cold]
    pub(super) fn record_receive(&self, from: u32, envelope: Envelope, length: usize, mark: u32) {
        if let Some(recorder) = &self.recorder {
            recorder.receive(envelope.context, describe(envelope, length), mark, from);
        }
    }

    /// For a marked transfer that is being let go of.
    #[cold]
    pub(super) fn record_end(&self, id: TransferId) {
        if let Transfer { stage: Stage::Received, peer, envelope, length, mark, .. } = self[id] {
            self.record_receive(peer, envelope, length, mark);
        }
    }
}
