//! A descriptor that any process of the host can make readable, knowing only its name.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::handover::address;

pub struct Doorbell {
    socket: UnixDatagram,
    name: u64,
}

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        let name = crate::random()? | 1;
        let socket = UnixDatagram::bind_addr(&address(name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, name })
    }

    /// What others pass to [`ring`]. It is never 0.
    pub fn name(&self) -> u64 {
        self.name
    }

    /// Sleeps until the bell rings or `other` is readable. Returns false if `limit` passed first.
    pub fn wait(&self, other: BorrowedFd, limit: Duration) -> bool {
        let mut watched = [self.socket.as_fd(), other].map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
        let ready = poll(&mut watched, Timespec::try_from(limit).ok().as_ref());
        while !watched[0].revents().is_empty() && self.socket.recv(&mut []).is_ok() {}
        ready != Ok(0)
    }
}

/// Never blocks. It fails if the bell is gone, or so full of rings that one more would say nothing.
pub fn ring(name: u64) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(&[], &address(name)?).map(drop)
}
