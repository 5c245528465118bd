//! A short first frame rides on the hello, so that it arrives even if its sender makes no further call.
//!
//! A hello may be lost, doubled or crossed with another, so the sender cannot know whether it was taken. It sends the frame
//! again as the first of the link, and a receiver that has taken it skips those bytes.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use super::inflow::Prefix;
use super::{Socket, Tcp};
use crate::{Header, ProcessId, Receiver, Room};

const MOST_BYTES: usize = 1024;
/// How long a send waits for the other host's kernel to accept its connection.
const DIAL_WAIT: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Rider {
    is_present: u32,
    pub header: Header,
    len: u64,
    bytes: [u8; MOST_BYTES],
}

impl Rider {
    pub fn payload(&self) -> &[u8] {
        &self.bytes[..MOST_BYTES.min(self.len as usize)]
    }
}

impl Tcp {
    /// Takes a frame of `len` bytes for a process that has just been dialled, if it can ride.
    pub(super) fn send_rider(
        &mut self,
        to: u32,
        header: Header,
        len: usize,
        fill: &mut dyn FnMut(Room),
    ) -> Option<usize> {
        let (is_of_job, peer) = (to < self.job_size, self.peer(to));
        if !is_of_job || len > MOST_BYTES || peer.has_had_link || peer.rider.is_some() || peer.call.is_none() {
            return None;
        }
        let rider = peer.rider.insert(Box::new(Rider { is_present: 1, header, len: len as u64, ..Rider::zeroed() }));
        fill(Room::plain(rider.bytes.as_mut_ptr(), len));
        let keys = peer.handshakes.clone();
        let streams = keys.iter().filter_map(|&key| match &self.sockets[key] {
            Socket::Handshake(handshake) => Some(&handshake.stream),
            _ => None,
        });
        tutti_sys::tcp::await_dialling(streams, DIAL_WAIT);
        self.say_hellos(to);
        Some(len)
    }

    /// Keeps what has come with a hello from `process`, unless it has come before.
    pub(super) fn take_rider(&mut self, process: u32, rider: Rider) {
        let peer = self.peer(process);
        if rider.is_present == 1 && !peer.has_had_link && peer.ridden == 0 {
            peer.ridden = size_of::<Prefix>() + rider.payload().len();
            self.riders.push((process, rider));
        }
    }

    pub(super) fn deliver_riders(&mut self, receiver: &mut dyn Receiver) {
        for (process, rider) in std::mem::take(&mut self.riders) {
            if !receiver.receive(ProcessId(process), &rider.header, rider.payload()) {
                self.lose(process, "lost", &"it sent a malformed frame");
            }
        }
    }

    /// Does what the riders call for at both ends of the new link `key`.
    pub(super) fn repeat_rider(&mut self, process: u32, key: usize) {
        let peer = self.peer(process);
        peer.has_had_link = true;
        let (rider, ridden) = (peer.rider.take(), std::mem::take(&mut peer.ridden));
        self.link(key).skip(ridden);
        if let Some(rider) = rider {
            let payload = rider.payload();
            // SAFETY: a room is as long as was asked for. A new link holds no frame, and nothing is lent.
            unsafe {
                let fill = &mut |room: Room| room.at.copy_from(payload.as_ptr(), payload.len());
                self.link(key).send(rider.header, payload.len(), fill, &[]);
            }
            self.link(key).end_burst();
            self.settle(key);
        }
    }
}
