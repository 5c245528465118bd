//! Sending and polling.

use std::io;
use std::time::{Duration, Instant};

use rustix::event::epoll::EventFlags;

use super::inflow::{End, MAX_PAYLOAD};
use super::{Socket, Tcp};
use crate::{Abilities, Header, Network, ProcessId, Receiver, Room};

/// Up to this many links are read in turn, which saves a system call on each message.
const FEW_LINKS: usize = 2;
/// How often the poller is asked all the same, for new connections.
const SWEEP_EVERY: Duration = Duration::from_micros(100);
const CHECK_EVERY: Duration = Duration::from_millis(500);
/// A payload that is packed goes in parts that stay in the cache, and that the receiver unpacks meanwhile.
const MAX_COPIED: usize = 64 << 10;
/// A payload of up to this size is cheaper to copy than to give a vector of its own.
const MAX_UNLENT: usize = 1024;

impl Network for Tcp {
    fn abilities(&self) -> Abilities {
        Abilities { eager_limit: self.eager_limit, sends_in_place: true, reads_remotely: false }
    }

    fn reaches(&self, _: ProcessId) -> bool {
        true
    }

    fn send(
        &mut self,
        ProcessId(to): ProcessId,
        header: Header,
        len: usize,
        fill: &mut dyn FnMut(Room),
    ) -> Option<usize> {
        // SAFETY: nothing is lent.
        unsafe { self.send_frame(to, header, len.min(MAX_COPIED), fill, &[]) }
    }

    unsafe fn lend(&mut self, ProcessId(to): ProcessId, header: Header, bytes: &[u8]) -> Option<usize> {
        let (copied, lent) =
            if bytes.len() <= MAX_UNLENT { (bytes.len(), 0) } else { (0, bytes.len().min(MAX_PAYLOAD)) };
        // SAFETY: the room is for `copied` bytes, and the caller vouches for those that are lent.
        unsafe {
            self.send_frame(to, header, copied, &mut |room| room.at.copy_from(bytes.as_ptr(), copied), &bytes[..lent])
        }
    }

    fn holds(&self, ProcessId(to): ProcessId) -> bool {
        let Some(peer) = self.peers.get(&to) else { return false };
        peer.rider.is_some() && !peer.has_left
            || peer.link.is_some_and(|key| matches!(&self.sockets[key], Socket::Link(link) if link.holds()))
    }

    fn poll(&mut self, receiver: &mut dyn Receiver) -> io::Result<bool> {
        for key in self.senders.drain(..) {
            if let Some(Socket::Link(link)) = self.sockets.get_mut(key) {
                link.end_burst();
            }
        }
        let (now, mut ready) = (Instant::now(), std::mem::take(&mut self.ready));
        if self.links.len() > FEW_LINKS || now - self.last_sweep >= SWEEP_EVERY {
            self.last_sweep = now;
            self.poller.ready(&mut ready);
        } else {
            ready.extend(&self.links);
        }
        let mut moved = false;
        // A key may have been freed or reused on the way. Serving a socket that is not ready does no harm.
        for key in ready.drain(..) {
            match self.sockets.get(key) {
                Some(Socket::Link(_)) => {
                    moved |= self.serve(key, receiver);
                    continue;
                }
                Some(Socket::Listener(_)) => self.accept(key),
                Some(Socket::Handshake(_)) => self.shake(key),
                None => {}
            }
            self.deliver_riders(receiver);
            // The next step of a handshake is not far off.
            self.last_sweep = now - SWEEP_EVERY;
            moved = true;
        }
        self.ready = ready;
        if now - self.last_check >= CHECK_EVERY {
            self.last_check = now;
            self.check_hosts();
        }
        let failure = self.failures.pop_front_if(|failure| failure.due <= now);
        failure.map_or(Ok(moved), |failure| Err(io::Error::other(failure.message)))
    }

    /// No connection may be in the making either.
    fn is_delivered(&self) -> bool {
        self.failures.is_empty()
            && self.sockets.iter().all(|(_, socket)| match socket {
                Socket::Listener(_) => true,
                Socket::Handshake(_) => false,
                Socket::Link(link) => link.is_delivered(),
            })
    }
}

impl Tcp {
    unsafe fn send_frame(
        &mut self,
        to: u32,
        header: Header,
        copied: usize,
        fill: &mut dyn FnMut(Room),
        lent: &[u8],
    ) -> Option<usize> {
        let peer = self.peer(to);
        if peer.has_left {
            return Some(copied + lent.len());
        }
        let Some(key) = peer.link else {
            self.call(to);
            return if lent.is_empty() { self.send_rider(to, header, copied, fill) } else { None };
        };
        let link = self.link(key);
        if link.is_closing || link.holds() {
            return None;
        }
        let is_listed = link.has_run();
        // SAFETY: it holds no frame, and the caller vouches for `lent`.
        unsafe { link.send(header, copied, fill, lent) };
        if !is_listed && link.has_run() {
            self.senders.push(key);
        }
        self.settle(key);
        Some(copied + lent.len())
    }

    fn serve(&mut self, key: usize, receiver: &mut dyn Receiver) -> bool {
        let link = self.link(key);
        let (process, wrote) = (link.process, link.flush());
        match link.read(receiver) {
            Ok(read) => {
                self.settle(key);
                return read || wrote;
            }
            Err(End::Goodbye { is_final }) => {
                link.has_heard_goodbye = true;
                link.say_goodbye(false);
                let peer = self.peer(process);
                (peer.has_parted, peer.has_left) = (true, peer.has_left || is_final);
                self.settle(key);
            }
            Err(End::Malformed) => {
                self.lose(process, "lost", &"it sent a malformed frame");
                self.close(key);
            }
            Err(End::Lost(cause)) => self.break_off(key, &cause),
        }
        true
    }

    /// Makes the poller watch for what a link now waits for, or closes the link if that is nothing.
    pub(super) fn settle(&mut self, key: usize) {
        let Socket::Link(link) = &mut self.sockets[key] else { return };
        let mut events = if link.has_heard_goodbye { EventFlags::empty() } else { EventFlags::IN };
        events.set(EventFlags::OUT, link.holds());
        if events.is_empty() {
            self.close(key);
        } else if std::mem::replace(&mut link.watched, events) != events
            && let Err(error) = self.poller.rewatch(&link.stream, key, events)
        {
            self.break_off(key, &error);
        }
    }

    pub(super) fn close(&mut self, key: usize) {
        let Socket::Link(link) = self.sockets.remove(key) else { unreachable!("the key is a link's") };
        self.poller.forget(&link.stream);
        self.links.retain(|&other| other != key);
        self.peer(link.process).link = None;
        self.answer_parked(link.process);
    }

    fn break_off(&mut self, key: usize, cause: &io::Error) {
        let link = self.link(key);
        let (process, address) = (link.process, link.address);
        if link.may_end() {
            self.peer(process).has_left = true;
        } else {
            let cause = if cause.kind() == io::ErrorKind::TimedOut { &self.silence() } else { cause };
            self.lose(process, "lost", &format_args!("{address}: {cause}"));
        }
        self.close(key);
    }

    #[cold]
    fn check_hosts(&mut self) {
        for key in Vec::from_iter(self.sockets.iter().map(|(key, _)| key)) {
            match self.sockets.get(key) {
                Some(Socket::Link(link)) if tutti_sys::tcp::is_silent(&link.stream, self.timeout) => {
                    self.break_off(key, &self.silence());
                }
                Some(Socket::Handshake(_)) => self.check_handshake(key),
                _ => {}
            }
        }
    }
}
