//! Finishing a message whose sender has stopped sending frames.
//!
//! A receiver that could have copied directly, and chose frames for speed, must not then wait for a sender that
//! has left the library. If frames stop coming, it copies the rest itself. Such a send therefore stays open until
//! the receiver says `Done` or `Stop`.

use std::time::{Duration, Instant};

use super::frame::{Frame, Kind, Words};
use super::transfer::{Stage, TransferId};
use super::{Engine, Protocol};

/// Far longer than a sender inside the library takes over a frame.
const PATIENCE: Duration = Duration::from_micros(100);
/// A message this long, with its source, outgrows a rank's share of the caches. Writing it past them saves reading it.
const UNCACHED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Rescue {
    /// The receives that could be finished by a direct copy, each with the address of its message.
    pub receives: Vec<(TransferId, usize)>,
    /// When no data was first seen to be coming.
    pub quiet_since: Option<Instant>,
    /// The senders and receives of messages that were stopped, and may still have frames on their way.
    stopping: Vec<(u32, TransferId)>,
}

impl Engine {
    /// Returns whether anything moved.
    #[inline(never)]
    pub(super) fn rescue(&mut self) -> bool {
        let rescue = &mut self.protocol.rescue;
        if rescue.quiet_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
            return false;
        }
        for (id, address) in std::mem::take(&mut rescue.receives) {
            let receive = &self.protocol.transfers[id];
            let (peer, send, moved) = (receive.peer, receive.token, receive.moved);
            let rest = receive.buffer.slice(moved, receive.wanted() - moved);
            let (Some(here), Some(member)) = (rest.contiguous(), self.member(peer)) else { continue };
            // SAFETY: the range is the rest of the receive's buffer.
            if unsafe { self.transports.shm.read_from(member, address + moved, here, rest.len()) } {
                self.protocol.rescue.stopping.push((peer, id));
                self.protocol.peers.tell(peer, Frame::about(Kind::Stop, send), Words::default());
                self.protocol.offer_received(id);
            }
        }
        true
    }
}

impl Protocol {
    /// Takes the next part of the bytes for receive `id`.
    pub(super) fn data(&mut self, from: u32, id: TransferId, part: &[u8]) {
        self.rescue.quiet_since = None;
        if self.rescue.stopping.contains(&(from, id)) {
            return;
        }
        let receive = &mut self.transfers[id];
        if receive.wanted() >= UNCACHED_BYTES {
            receive.buffer.write_past_caches(receive.moved, part);
            receive.moved += part.len();
        } else {
            receive.append(part);
        }
        if receive.moved == receive.wanted() {
            if receive.stays_open {
                self.rescue.receives.retain(|&(open, _)| open != id);
                self.peers.tell(from, Frame::about(Kind::Done, receive.token), Words::default());
            }
            self.offer_received(id);
        }
    }

    /// The receiver of send `id` has copied the rest.
    pub(super) fn stop(&mut self, from: u32, id: TransferId) {
        self.peers.get(from).streams.retain(|&send| send != id);
        self.peers.tell(from, Frame::about(Kind::Stopped, self.transfers[id].token), Words::default());
        self.end_send(id, Stage::Sent);
    }

    /// No more frames will come for the receive that was `id`.
    pub(super) fn stopped(&mut self, from: u32, id: TransferId) {
        let stopping = &mut self.rescue.stopping;
        stopping
            .remove(stopping.iter().position(|&entry| entry == (from, id)).expect("an answer follows its question"));
    }
}
