//! Carries what the user types to rank 0.
//!
//! Any other standard input is simply inherited by that rank, which costs nothing and reads no byte too many.
//! But only the foreground process group may read the controlling terminal, and the ranks are not in it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::{PIPE_BUF, PipeFlags, pipe_with};

use crate::events::{Event, Interest};

/// How often we try the terminal while in the background. No signal tells of a return to the foreground.
const RETRY: Duration = Duration::from_millis(200);

pub struct Relay {
    terminal: OwnedFd,
    pipe: OwnedFd,
    /// Never more than `PIPE_BUF`, so that it goes into the pipe in one write.
    typed: Vec<u8>,
    paused_until: Option<Instant>,
}

impl Relay {
    /// If standard input is the controlling terminal, gives a relay and the end for rank 0 to read.
    pub fn new() -> io::Result<Option<(Self, OwnedFd)>> {
        if rustix::termios::tcgetpgrp(rustix::stdio::stdin()).is_err() {
            return Ok(None);
        }
        // Opened anew to be non-blocking, since a pager may take the keys that `poll` told us of.
        let terminal =
            rustix::fs::open("/dev/tty", OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
        let (theirs, pipe) = pipe_with(PipeFlags::CLOEXEC)?;
        Ok(Some((Self { terminal, pipe, typed: Vec::with_capacity(PIPE_BUF), paused_until: None }, theirs)))
    }

    /// When to look at the terminal again, if we are leaving it alone.
    pub fn pause(&self, now: Instant) -> Option<Instant> {
        self.paused_until.filter(|&until| until > now)
    }

    /// What to wait for.
    pub fn interest(&self, now: Instant) -> Option<Interest<'_>> {
        if self.typed.is_empty() {
            self.pause(now).is_none().then(|| (Event::Terminal, self.terminal.as_fd(), PollFlags::IN))
        } else {
            Some((Event::Terminal, self.pipe.as_fd(), PollFlags::OUT))
        }
    }

    /// Takes the step that was waited for. Gives nothing back once either side has closed.
    pub fn step(mut self, now: Instant) -> Option<Self> {
        if self.typed.is_empty() {
            match rustix::io::read(&self.terminal, spare_capacity(&mut self.typed)) {
                Ok(1..) | Err(Errno::AGAIN) => {}
                Err(Errno::IO) => self.paused_until = Some(now + RETRY),
                Ok(0) | Err(_) => return None,
            }
        } else {
            rustix::io::write(&self.pipe, &self.typed).ok()?;
            self.typed.clear();
        }
        Some(self)
    }
}
