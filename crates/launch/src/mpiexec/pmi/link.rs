//! The launcher's end of a rank's PMI socket. It never blocks, whatever the rank does.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use tutti_boot::wire::{Message, NODE_MEMORY, escape};
use tutti_sys::{SharedMemory, handover};

use crate::events::{Event, Interest};

/// Room for the longest argument that Linux allows, escaped, in a request to spawn.
const LINE_MAX: usize = 400 << 10;
const READ_BYTES: usize = 4096;

pub struct Link {
    /// `None` once the rank has closed its end.
    socket: Option<OwnedFd>,
    received: Vec<u8>,
    unsent: Vec<u8>,
}

impl Link {
    /// Also gives the rank's end.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = net::socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        Ok((Self::over(ours), theirs))
    }

    pub fn over(socket: OwnedFd) -> Self {
        Self { socket: Some(socket), received: Vec::new(), unsent: Vec::new() }
    }

    pub fn is_closed(&self) -> bool {
        self.socket.is_none()
    }

    /// What to wait for.
    pub fn interest(&self, event: Event) -> Option<Interest<'_>> {
        let flags = if self.unsent.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        Some((event, self.socket.as_ref()?.as_fd(), flags))
    }

    /// The lines that have arrived whole, without their newlines. An endless one comes out as a bad request.
    pub fn receive(&mut self) -> Vec<Vec<u8>> {
        let mut chunk = [0; READ_BYTES];
        let mut requests = Vec::new();
        while let Some(socket) = &self.socket {
            let length = match net::recv(socket, &mut chunk, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN) => break,
                Ok((0, _)) | Err(_) => {
                    self.socket = None;
                    break;
                }
                Ok((length, _)) => length,
            };
            for piece in chunk[..length].split_inclusive(|&byte| byte == b'\n') {
                self.received.extend_from_slice(piece);
                if self.received.pop_if(|last| *last == b'\n').is_some() {
                    requests.push(std::mem::take(&mut self.received));
                }
            }
            if self.received.len() >= LINE_MAX {
                requests.push(b"(an endless line)".to_vec());
                self.socket = None;
            }
            if !requests.is_empty() {
                break;
            }
        }
        requests
    }

    /// Refuses further requests, so that `receive` comes to an end.
    pub fn stop_listening(&self) {
        // It fails only if the socket is closed already.
        let _ = self.socket.as_ref().map(|socket| net::shutdown(socket, net::Shutdown::Read));
    }

    /// Answers a request for shared memory: first with the memory, and then with a line that says how that went.
    pub fn hand_over(&mut self, memory: io::Result<&SharedMemory>) {
        // The rank has read all earlier replies, so there is room. If it has gone, its exit says why.
        let _ = self.socket.as_ref().map(|socket| handover::send(socket, memory.as_ref().ok().copied()));
        let reply = match memory {
            Ok(_) => Message::new(NODE_MEMORY),
            Err(cause) => Message::new(NODE_MEMORY).with("msg", escape(cause.to_string().as_bytes())),
        };
        self.queue(&reply.to_line());
    }

    /// Queues a reply for the next `flush`.
    pub fn queue(&mut self, line: &[u8]) {
        self.unsent.extend(line);
    }

    /// Sends as much as the socket takes.
    pub fn flush(&mut self) {
        let Some(socket) = self.socket.as_ref().filter(|_| !self.unsent.is_empty()) else { return };
        match net::send(socket, &self.unsent, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
            Ok(length) => drop(self.unsent.drain(..length)),
            Err(Errno::AGAIN) => {}
            // The rank has gone, and its exit says why.
            Err(_) => self.unsent.clear(),
        }
    }
}
