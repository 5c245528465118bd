//! Moving an offered message with one direct copy, by cross-memory attach (CMA).
//!
//! The receiver copies chunks from the front, and invites the sender to copy from the back. Both claim
//! chunks from one counter, so the receiver finishes alone if the sender is busy elsewhere. If the
//! kernel refuses either side, the whole message is sent again as frames. Those were as fast as `vmsplice` or faster at
//! every size, and need no descriptor for each pair.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tutti_transport::{Claim, Member, Route};

use crate::control::{Control, Invitation};
use crate::send::push_control;
use crate::state::{Exposure, ReceiveState, SendState, State, Timed};
use crate::transfer::TransferId;
use crate::{Engine, Protocol};

/// Larger chunks save no more on system calls, and share the work less evenly.
const MAX_CHUNK_BYTES: usize = 512 << 10;
const PAGE: usize = 4096;

/// Copies the chunks of `length` bytes that this side can claim, calling `copy` with offset and length.
/// Returns how many bytes it claimed, and whether they were all copied.
fn copy_share(claim: &AtomicU32, length: usize, from_back: bool, copy: impl Fn(usize, usize) -> bool) -> (usize, bool) {
    let chunk = length.div_ceil(2).next_multiple_of(PAGE).min(MAX_CHUNK_BYTES);
    let chunks = length.div_ceil(chunk);
    let (mut claimed, mut is_copied) = (0, true);
    for mine in 0..chunks {
        // The frames that end the transfer order the copies; the counter only divides them.
        if claim.fetch_add(1, Relaxed) as usize >= chunks {
            break;
        }
        let offset = chunk * if from_back { chunks - 1 - mine } else { mine };
        let len = chunk.min(length - offset);
        claimed += len;
        is_copied = is_copied && copy(offset, len);
    }
    (claimed, is_copied)
}

impl Engine {
    /// Copies the message of receive `id` from `address` in member `from`.
    pub(crate) fn copy_directly(
        &mut self,
        id: TransferId,
        from: Member,
        address: usize,
        claim: Option<Claim>,
        timed: Option<Timed>,
    ) {
        let receive = &mut self.protocol.transfers[id];
        let (length, here) = (receive.wanted(), receive.buffer.contiguous().expect("the path needs that"));
        let help = Control::Help(Invitation { send: receive.token, receive: id, length, address: here as usize });
        // An invitation that had to wait for room would come too late to be of use.
        let is_invited = claim.is_some() && push_control(&mut self.transports, Route::Shm(from), help);
        let neighbours = self.transports.neighbours();
        // SAFETY: the range lies in the first `length` bytes of the receive's buffer.
        let copy = |offset, len| unsafe { neighbours.read_from(from, address + offset, here.add(offset), len) };
        let (claimed, is_copied) = match claim {
            Some(claim) if is_invited => copy_share(neighbours.counter(from, claim), length, false, copy),
            _ => (length, copy(0, length)),
        };
        if claimed == length {
            self.protocol.copy_ended(id, is_copied, timed);
        } else {
            receive.state = State::Receive(ReceiveState::AwaitingHelp { is_copied, timed });
        }
    }

    /// Copies the chunks of a send that its receiver has not claimed yet.
    pub(crate) fn help(&mut self, Invitation { send, receive, length, address }: Invitation) {
        let transfer = &self.protocol.transfers[send];
        // The receiver may have finished alone, and said so in the same batch of frames.
        let State::Send(SendState::Offered(Exposure::Claim(claim))) = transfer.state else { return };
        let here = transfer.buffer.slice(0, length).contiguous().expect("only a contiguous send has a claim");
        let peer = transfer.peer;
        let Route::Shm(member) = self.route(peer) else { unreachable!("only a send to a neighbour has a claim") };
        let neighbours = self.transports.neighbours();
        if !neighbours.can_copy(member) {
            return;
        }
        // SAFETY: the receiver offered this range, and waits for every chunk that is claimed.
        let copy = |offset, len| unsafe { neighbours.write_to(member, address + offset, here.add(offset), len) };
        let (claimed, is_copied) = copy_share(neighbours.counter(neighbours.me(), claim), length, true, copy);
        if claimed > 0 {
            self.protocol.peers.tell(peer, Control::Helped { receive, is_copied });
        }
    }
}

impl Protocol {
    /// The sender is through with its chunks of receive `id`.
    pub(crate) fn helped(&mut self, id: TransferId, are_theirs_copied: bool) {
        let State::Receive(ReceiveState::AwaitingHelp { is_copied, timed }) = self.transfers[id].state else {
            unreachable!("a receive waits for every chunk that its sender claims");
        };
        self.copy_ended(id, is_copied && are_theirs_copied, timed);
    }
}
