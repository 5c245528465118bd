//! The launcher's end of a rank's PMI socket. It never blocks, whatever the rank does.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use tutti_boot::wire::{LINE_MAX, Message};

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
        Ok((Self { socket: Some(ours), received: Vec::new(), unsent: Vec::new() }, theirs))
    }

    /// What to wait for.
    pub fn interest(&self) -> Option<(BorrowedFd<'_>, PollFlags)> {
        let flags = if self.unsent.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        Some((self.socket.as_ref()?.as_fd(), flags))
    }

    /// The requests that have arrived whole. An endless line comes out as a request with no command.
    pub fn receive(&mut self) -> Vec<Message> {
        let mut chunk = [0; LINE_MAX];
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
            self.received.extend_from_slice(&chunk[..length]);
            while let Some(end) = self.received.iter().position(|&byte| byte == b'\n') {
                requests.push(Message::from_line(self.received.drain(..=end).as_slice()));
            }
            if self.received.len() >= LINE_MAX {
                requests.push(Message::from_line(b"(an endless line)"));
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

    /// Queues a reply for the next `flush`.
    pub fn queue(&mut self, reply: &Message) {
        self.unsent.extend(reply.to_line());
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
