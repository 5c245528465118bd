//! Finishing a message whose sender has stopped sending frames.
//!
//! A receiver that could have copied directly, and chose frames for speed, must not then wait for a sender that
//! has left the library. If frames stop coming, it takes over and copies the rest itself. Such a send therefore keeps
//! its buffer until the receiver says `Done` or `Stop`.

use std::time::{Duration, Instant};

use tutti_transport::{Member, ProcessId};

use crate::control::Control;
use crate::state::{Outcome, ReceiveState, State};
use crate::transfer::TransferId;
use crate::{Engine, Protocol};

/// Far longer than a sender inside the library takes over a frame.
const PATIENCE: Duration = Duration::from_micros(100);

#[derive(Default)]
pub struct Takeovers {
    /// The receives that could be finished by a direct copy, each with its sender and the address of its message.
    watched: Vec<(TransferId, Member, usize)>,
    /// When no data was first seen to be coming.
    quiet_since: Option<Instant>,
    /// The senders and receives of messages that were stopped, and may still have frames on their way.
    stopping: Vec<(ProcessId, TransferId)>,
}

impl Takeovers {
    #[inline(always)]
    pub fn is_watching(&self) -> bool {
        !self.watched.is_empty()
    }

    pub fn watch(&mut self, receive: TransferId, sender: Member, address: usize) {
        self.watched.push((receive, sender, address));
        self.quiet_since = None;
    }

    pub fn unwatch(&mut self, receive: TransferId) {
        self.watched.retain(|&(watched, ..)| watched != receive);
    }

    pub fn note_data(&mut self) {
        self.quiet_since = None;
    }

    /// Whether data frames for `receive` belong to an earlier one with that number, which has been taken over.
    pub fn is_stopping(&self, from: ProcessId, receive: TransferId) -> bool {
        self.stopping.contains(&(from, receive))
    }

    /// No more frames will come for a receive that was taken over.
    pub fn stopped(&mut self, from: ProcessId, receive: TransferId) {
        let position = self.stopping.iter().position(|&entry| entry == (from, receive));
        self.stopping.remove(position.expect("`Stopped` follows `Stop`"));
    }
}

impl Engine {
    /// Copies the rest of every watched message, if no data has come for a while. Returns whether it tried.
    #[inline(never)]
    pub(crate) fn take_over(&mut self) -> bool {
        let (protocol, neighbours) = (&mut self.protocol, self.transports.neighbours());
        let now = (protocol.clock)();
        if now - *protocol.takeovers.quiet_since.get_or_insert(now) < PATIENCE {
            return false;
        }
        for (id, sender, address) in std::mem::take(&mut protocol.takeovers.watched) {
            let receive = &protocol.transfers[id];
            let State::Receive(ReceiveState::Streaming { timed, .. }) = receive.state else {
                unreachable!("a receive is watched only while it streams");
            };
            let rest = receive.buffer.slice(receive.moved, receive.wanted() - receive.moved);
            let here = rest.contiguous().expect("the path needs that");
            // SAFETY: the range is the rest of the receive's buffer.
            if unsafe { neighbours.read_from(sender, address + receive.moved, here, rest.len()) } {
                protocol.takeovers.stopping.push((receive.peer, id));
                protocol.peers.tell(receive.peer, Control::Stop { send: receive.token });
                protocol.fetched(id, timed);
            }
        }
        true
    }
}

impl Protocol {
    /// The receiver of `send` has copied the rest.
    pub(crate) fn stop(&mut self, from: ProcessId, send: TransferId) {
        self.peers.get(from).streams.retain(|&streaming| streaming != send);
        self.peers.tell(from, Control::Stopped { receive: self.transfers[send].token });
        self.transfers.complete(send, Outcome::Sent);
    }
}
