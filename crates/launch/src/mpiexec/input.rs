//! Carries standard input to a rank on another host, a chunk at a time, so that a slow rank slows the writer.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::events::{Event, Interest};
use crate::hosts::Host;
use crate::message::Order;

const CHUNK_BYTES: usize = 256 << 10;

/// The end in `mpiexec`.
pub struct Tap {
    input: OwnedFd,
    host: Host,
    /// Whether the last chunk is still on its way, or was the end.
    pub busy: bool,
}

impl Tap {
    pub fn new(input: OwnedFd, host: Host) -> Self {
        Self { input, host, busy: false }
    }

    pub fn interest(&self) -> Option<Interest<'_>> {
        (!self.busy).then(|| (Event::Input, self.input.as_fd(), PollFlags::IN))
    }

    /// Reads what `poll` found ready.
    pub fn read(&mut self) -> Option<Order> {
        let mut bytes = Vec::with_capacity(CHUNK_BYTES);
        self.busy = rustix::io::read(&self.input, spare_capacity(&mut bytes)) != Err(Errno::AGAIN);
        self.busy.then_some(Order::Input { host: self.host, bytes })
    }
}

/// The end in the agent.
pub struct Feed {
    pipe: OwnedFd,
    unsent: Vec<u8>,
}

impl Feed {
    /// Also gives the end for the rank to read.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (theirs, pipe) = pipe_with(PipeFlags::CLOEXEC)?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok((Self { pipe, unsent: Vec::new() }, theirs))
    }

    /// Takes the next chunk, or closes the pipe if that is empty.
    pub fn offer(self, bytes: Vec<u8>) -> Option<Self> {
        (!bytes.is_empty()).then_some(Self { unsent: bytes, ..self })
    }

    pub fn interest(&self) -> Option<Interest<'_>> {
        (!self.unsent.is_empty()).then(|| (Event::Room, self.pipe.as_fd(), PollFlags::OUT))
    }

    /// Writes what fits, and says whether that finished a chunk. Once the rank has closed its end, none is.
    pub fn flush(&mut self) -> bool {
        if self.unsent.is_empty() {
            return false;
        }
        let written = rustix::io::write(&self.pipe, &self.unsent);
        match written {
            Ok(length) => drop(self.unsent.drain(..length)),
            Err(Errno::AGAIN) => {}
            Err(_) => self.unsent.clear(),
        }
        written.is_ok() && self.unsent.is_empty()
    }
}
