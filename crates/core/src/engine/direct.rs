//! Moving an offered message with one copy.
//!
//! The receiver copies chunks from the front, and invites the sender to copy from the back. Both claim
//! chunks from one counter, so the receiver finishes alone if the sender is busy elsewhere. If the
//! kernel refuses either side, the whole message is sent again as frames.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tutti_transport::Route;

use super::frame::{Frame, Kind, Words};
use super::race::Way;
use super::send::push_words;
use super::transfer::{Stage, Transfer, TransferId};
use super::{Engine, Protocol};
use crate::settings::SingleCopy;

/// Larger chunks save no more on system calls, and share the work less evenly.
const MAX_CHUNK_BYTES: usize = 512 << 10;
/// On a crowded node, a message up to this long is cheaper as frames: its sender can write them all in one turn.
const CROWDED_FRAMES_BYTES: usize = 256 << 10;
const PAGE: usize = 4096;

/// Where an offered message can be copied from.
pub struct Offer {
    /// 0 if it must come as frames.
    pub address: usize,
    pub claim: Option<u8>,
    /// Takes the place of the claim over libfabric.
    pub key: u64,
    /// What a direct copy would cost the sender later, in nanoseconds a KiB.
    pub toll: u16,
    pub likes_frames: bool,
}

/// Work that needs the transports, which a frame's handler does not have.
pub enum Chore {
    Fetch(TransferId, Offer),
    Help(TransferId, Words),
    CloseClaim(u8),
    Conceal(TransferId),
}

/// Copies the chunks of `length` bytes that this side can claim, calling `copy` with offset and length.
/// Returns how many bytes it claimed, and whether they were all copied.
fn copy_share(claim: &AtomicU32, length: usize, from_back: bool, copy: impl Fn(usize, usize) -> bool) -> (usize, bool) {
    let chunk = length.div_ceil(2).next_multiple_of(PAGE).min(MAX_CHUNK_BYTES);
    let chunks = length.div_ceil(chunk);
    let (mut claimed, mut is_copied) = (0, true);
    // The frames that end the transfer order the copies; the counter only divides them.
    for mine in (0..chunks).take_while(|_| (claim.fetch_add(1, Relaxed) as usize) < chunks) {
        let offset = chunk * if from_back { chunks - 1 - mine } else { mine };
        let len = chunk.min(length - offset);
        claimed += len;
        is_copied = is_copied && copy(offset, len);
    }
    (claimed, is_copied)
}

impl Engine {
    #[inline(never)]
    pub(super) fn do_chores(&mut self) -> bool {
        while let Some(chore) = self.protocol.chores.pop_front() {
            match chore {
                Chore::Fetch(receive, offer) => self.fetch(receive, offer),
                Chore::Help(send, words) => self.help(send, words),
                Chore::CloseClaim(claim) => self.transports.shm.close_claim(claim),
                Chore::Conceal(send) => self.transports.ofi().into_iter().for_each(|ofi| ofi.conceal(send)),
            }
            // The peer should not wait for the next copy to hear of this one.
            self.flush();
        }
        true
    }

    /// The member of the node that `process` is, if direct copies reach it.
    pub(super) fn member(&mut self, process: u32) -> Option<u32> {
        match self.protocol.peers.get(process).route(process, &self.transports) {
            Route::Shm(member) => Some(member).filter(|&member| self.transports.shm.can_copy(member)),
            _ => None,
        }
    }

    fn fetch(&mut self, id: TransferId, offer: Offer) {
        let receive = &self.protocol.transfers[id];
        let (peer, send, length, here) = (receive.peer, receive.token, receive.wanted(), receive.buffer.contiguous());
        if peer == self.me {
            receive.buffer.copy_from(&self.protocol.transfers[send].buffer.slice(0, length));
        }
        if peer == self.me || length == 0 {
            return self.protocol.copy_ended(id, true);
        }
        if let Route::Ofi(_) = self.protocol.peers.get(peer).route(peer, &self.transports) {
            return self.fetch_from_fabric(id, &offer);
        }
        let Some((here, member)) =
            here.filter(|_| offer.address != 0).and_then(|here| Some((here, self.member(peer)?)))
        else {
            return self.protocol.copy_ended(id, false);
        };
        self.heat.note(here, length);
        if self.single_copy == SingleCopy::Auto && self.prefers_frames(id, &offer) {
            self.protocol.transfers[id].stays_open = true;
            self.protocol.rescue.receives.push((id, offer.address));
            self.protocol.rescue.quiet_since = None;
            return self.protocol.copy_ended(id, false);
        }
        // On a crowded node the sender could lose its core in mid-chunk. In an exchange it has its own copy to do.
        let wants_help = !self.transports.shm.is_crowded() && !self.transports.shm.has_open_claims();
        let claim = offer.claim.filter(|_| wants_help).filter(|_| {
            let words = [id.into(), length as u64, here as u64];
            push_words(&mut self.transports, Route::Shm(member), Frame::about(Kind::Help, send), &words)
        });
        let shm = &self.transports.shm;
        // SAFETY: the range lies in the first `length` bytes of the receive's buffer.
        let copy = |offset, len| unsafe { shm.read_from(member, offer.address + offset, here.add(offset), len) };
        let (claimed, is_copied) = match claim {
            Some(claim) => copy_share(shm.claim(member, claim), length, false, copy),
            None => (length, copy(0, length)),
        };
        self.protocol.transfers[id].is_spoilt = !is_copied;
        if claimed == length {
            self.protocol.copy_ended(id, true);
        }
    }

    fn prefers_frames(&mut self, id: TransferId, offer: &Offer) -> bool {
        let receive = &mut self.protocol.transfers[id];
        // Timings would mostly show whose turn it was.
        if self.transports.shm.is_crowded() {
            return receive.wanted() <= CROWDED_FRAMES_BYTES;
        }
        let peer = self.protocol.peers.get(receive.peer);
        if receive.peer < self.me && (peer.open_offers > 0 || !peer.streams.is_empty()) {
            return offer.likes_frames;
        }
        receive.toll = Some(offer.toll);
        peer.race.get_or_insert_default().start(receive.wanted(), offer.toll) == Way::Frames
    }

    fn help(&mut self, id: TransferId, [receive, length, address]: Words) {
        // The receiver may have finished alone, and said so in the same batch of frames.
        let Transfer { peer, claim: Some(claim), ref buffer, .. } = self.protocol.transfers[id] else { return };
        let here = buffer.slice(0, length as usize).contiguous().expect("only a contiguous send has a claim");
        let Some(member) = self.member(peer) else { return };
        let shm = &self.transports.shm;
        // SAFETY: the receiver offered this range, and waits for every chunk that is claimed.
        let copy = |offset, len| unsafe { shm.write_to(member, address as usize + offset, here.add(offset), len) };
        let (claimed, is_copied) = copy_share(shm.claim(shm.me(), claim), length as usize, true, copy);
        if claimed > 0 {
            self.protocol.peers.tell(
                peer,
                Frame::about(Kind::Helped, receive as TransferId),
                [(!is_copied).into(), 0, 0],
            );
        }
    }
}

impl Protocol {
    /// Ends a receive whose direct copy is over, or asks for frames if that did not work.
    pub(super) fn copy_ended(&mut self, id: TransferId, is_copied: bool) {
        let receive = &self.transfers[id];
        let (peer, send) = (receive.peer, receive.token);
        if is_copied && !receive.is_spoilt {
            self.peers.tell(peer, Frame::about(Kind::Done, send), Words::default());
            self.offer_received(id);
        } else {
            self.peers.tell(
                peer,
                Frame::about(Kind::Accept, send),
                [id.into(), receive.wanted() as u64, receive.stays_open.into()],
            );
            self.transfers[id].awaits_data = true;
        }
    }

    /// All the bytes of an offered message are in the buffer of receive `id`.
    pub(super) fn offer_received(&mut self, id: TransferId) {
        let receive = &self.transfers[id];
        if let Some(toll) = receive.toll {
            self.peers.get(receive.peer).race.get_or_insert_default().finish(receive.wanted(), toll);
        }
        self.transfers.complete(id, Stage::Received);
    }

    /// The receiver is through with the counter or the registration of send `id`.
    pub(super) fn give_up_claim(&mut self, id: TransferId) {
        if let Some(claim) = self.transfers[id].claim.take() {
            self.chores.push_back(Chore::CloseClaim(claim));
            self.peers.get(self.transfers[id].peer).open_offers -= 1;
        }
        self.chores.extend(std::mem::take(&mut self.transfers[id].is_exposed).then_some(Chore::Conceal(id)));
    }
}
