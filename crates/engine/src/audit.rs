//! Under `TUTTI_CHECK`: comparing the two ends' types of a message, and its sender's buffer before and after.
//!
//! A checked send is synchronous, and a frame with the digest of its type signature goes ahead of it.

use std::hash::{DefaultHasher, Hasher};

use rustc_hash::FxHashMap;
use tutti_datatype::Basic;
use tutti_transport::ProcessId;

use crate::control::{Control, Signature};
use crate::state::{Outcome, State};
use crate::transfer::{Transfer, TransferId};
use crate::{Buffer, Engine, Envelope, Key};

/// With more receives than this posted, a new one is not compared with them all.
const MOST_POSTED: usize = 1000;
const PIECE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Audit {
    /// By sending process and send.
    pub signatures: FxHashMap<(ProcessId, TransferId), Signature>,
    /// Of the buffer of each checked send.
    checksums: FxHashMap<TransferId, u64>,
}

impl Buffer {
    /// A hash of its bytes.
    pub fn checksum(&self) -> u64 {
        let (mut hasher, mut piece) = (DefaultHasher::new(), vec![0; self.len().min(PIECE_BYTES)]);
        for offset in (0..self.len()).step_by(PIECE_BYTES) {
            piece.truncate(self.len() - offset);
            // SAFETY: the piece has room for its own length.
            unsafe { self.read(offset, piece.as_mut_ptr(), piece.len()) };
            hasher.write(&piece);
        }
        hasher.finish()
    }

    /// The digest of its type signature, if it remembers its type and that is not one which stands for any.
    pub fn digest(&self) -> Option<u64> {
        self.datatype()?.digest(self.len())
    }
}

impl Audit {
    /// Changes the outcome of a checked transfer that has just been completed, if it has a fault.
    #[cold]
    pub fn judge(&mut self, id: TransferId, transfer: &mut Transfer, is_detached: bool) {
        let before = self.checksums.remove(&id);
        match transfer.state {
            // Whoever lets go of a send may learn in other ways that its buffer is free.
            State::Complete(Outcome::Sent)
                if !is_detached && before.is_some_and(|before| before != transfer.buffer.checksum()) =>
            {
                transfer.state = State::Complete(Outcome::Altered);
            }
            State::Complete(Outcome::Received) => {
                let found = self.signatures.remove(&(transfer.peer, transfer.token));
                let Some(theirs) = found.filter(|found| found.envelope == transfer.envelope) else { return };
                let ours = transfer.buffer.datatype().and_then(|datatype| datatype.digest(transfer.length));
                if transfer.length <= transfer.buffer.len() && ours.is_some_and(|ours| ours != theirs.digest) {
                    transfer.state =
                        State::Complete(Outcome::Mistyped(Basic::ALL.get(theirs.element as usize).copied()));
                }
            }
            _ => {}
        }
    }
}

impl Engine {
    /// Sends `buffer`, which is the user's `original` or a copy of that.
    #[cold]
    pub fn send_checked(
        &mut self,
        to: ProcessId,
        envelope: Envelope,
        buffer: &Buffer,
        original: &Buffer,
    ) -> Option<TransferId> {
        if let Some((datatype, digest)) = original.datatype().zip(original.digest()) {
            let signature =
                Signature { envelope, digest, element: datatype.element().map_or(u64::MAX, |it| it as u64) };
            self.protocol.peers.tell(to, Control::Signature { send: self.protocol.transfers.next_id(), signature });
        }
        let id = self.send(to, envelope, buffer, true)?;
        self.protocol.transfers.audit.checksums.insert(id, buffer.checksum());
        self.protocol.transfers.check(id);
        Some(id)
    }

    /// Gives nothing if `buffer` shares a byte with that of a receive that is posted in `context`.
    #[cold]
    pub fn receive_checked(&mut self, context: u64, pattern: Key, buffer: &Buffer) -> Option<TransferId> {
        let posted = &self.protocol.inboxes.get(context).posted;
        if posted.len() <= MOST_POSTED && posted.iter().any(|&id| self.protocol.transfers[id].buffer.overlaps(buffer)) {
            return None;
        }
        let id = self.receive(context, pattern, buffer);
        self.protocol.transfers.check(id);
        Some(id)
    }
}
