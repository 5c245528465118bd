//! The connection to an agent: frames over the standard input and output of the command that started it.
//!
//! That command has proved who we are. Under Slurm it is a socket instead, from [`super::door`]. Nothing here blocks.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::events::{Event, Interest};

/// An agent's first bytes. Whatever comes before them was printed by the user's login scripts.
const GREETING: &[u8] = b"\0tutti-agent\0";
const FRAME_MAX: usize = 256 << 20;
const READ_BYTES: usize = 256 << 10;
/// Past this backlog an agent takes in no more.
const BACKLOG_MAX: usize = 256 << 10;
/// How many beats go into the time for which the other end may be silent.
const BEATS: u32 = 10;

pub struct Channel {
    input: OwnedFd,
    /// `None` once closed.
    output: Option<OwnedFd>,
    received: Vec<u8>,
    unsent: VecDeque<u8>,
    greeted: bool,
    last_beat: Instant,
    /// Silence is counted in our own beats, so that the time for which we are stopped ourselves does not count.
    silent_beats: u32,
}

impl Channel {
    /// The end of whoever started the agent.
    pub fn to_agent(input: OwnedFd, output: OwnedFd) -> io::Result<Self> {
        [&input, &output].into_iter().try_for_each(|end| rustix::io::ioctl_fionbio(end, true))?;
        let (received, unsent, last_beat) = (Vec::new(), VecDeque::new(), Instant::now());
        Ok(Self { input, output: Some(output), received, unsent, greeted: false, last_beat, silent_beats: 0 })
    }

    /// The agent's end.
    pub fn of_agent(input: BorrowedFd, output: BorrowedFd) -> io::Result<Self> {
        let channel = Self::to_agent(input.try_clone_to_owned()?, output.try_clone_to_owned()?)?;
        Ok(Self { greeted: true, unsent: GREETING.to_vec().into(), ..channel })
    }

    /// Whether the other end has ever spoken.
    pub fn is_greeted(&self) -> bool {
        self.greeted
    }

    pub fn is_congested(&self) -> bool {
        self.unsent.len() >= BACKLOG_MAX
    }

    /// What to wait for: `arrival`, if any is given, and room for what is queued.
    pub fn interests(&self, arrival: Option<Event>) -> impl Iterator<Item = Interest<'_>> {
        let output = self.output.as_ref().filter(|_| !self.unsent.is_empty());
        let room = output.map(|output| (Event::Room, output.as_fd(), PollFlags::OUT));
        arrival.map(|event| (event, self.input.as_fd(), PollFlags::IN)).into_iter().chain(room)
    }

    /// Queues a message for the next `flush`.
    pub fn queue(&mut self, message: &impl Serialize) {
        let body = postcard::to_stdvec(message).expect("our messages can be encoded");
        self.unsent.extend((body.len() as u32).to_le_bytes());
        self.unsent.extend(body);
    }

    pub fn flush(&mut self) {
        let Some(output) = self.output.as_ref().filter(|_| !self.unsent.is_empty()) else { return };
        match rustix::io::write(output, self.unsent.as_slices().0) {
            Ok(length) => drop(self.unsent.drain(..length)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            // The other end has gone, which reading will show.
            Err(_) => self.close(),
        }
    }

    /// Tells the other end that we have no more to say.
    pub fn close(&mut self) {
        // Only a socket needs this, and a pipe refuses it.
        let _ = self.output.take().map(|output| rustix::net::shutdown(output, rustix::net::Shutdown::Write));
    }

    /// The messages that have arrived whole.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        self.received.reserve(READ_BYTES);
        match rustix::io::read(&self.input, spare_capacity(&mut self.received)) {
            Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => bail!("the connection closed"),
        }
        if !self.greeted {
            let start = self.received.windows(GREETING.len()).position(|bytes| bytes == GREETING);
            self.greeted = start.is_some();
            let noise = start.map_or(self.received.len().saturating_sub(GREETING.len()), |at| at + GREETING.len());
            self.received.drain(..noise);
            if !self.greeted {
                return Ok(Vec::new());
            }
        }
        self.silent_beats = 0;
        let (mut messages, mut rest) = (Vec::new(), &self.received[..]);
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            ensure!(length <= FRAME_MAX, "something else wrote into the connection");
            let Some((body, after)) = after.split_at_checked(length) else { break };
            if length > 0 {
                messages.push(postcard::from_bytes(body).ok().context("something else wrote into the connection")?);
            }
            rest = after;
        }
        self.received.drain(..self.received.len() - rest.len());
        Ok(messages)
    }

    pub fn next_beat(&self, patience: Duration) -> Instant {
        self.last_beat + patience / BEATS
    }

    /// Shows that we live, if that is due. Fails if we are `listening` and have heard nothing for `patience`.
    pub fn beat(&mut self, now: Instant, patience: Duration, listening: bool) -> Result<()> {
        if now >= self.next_beat(patience) {
            self.last_beat = now;
            if self.unsent.is_empty() {
                self.queue(&());
            }
            self.silent_beats += u32::from(listening);
            ensure!(self.silent_beats < BEATS, "no answer for {} s", patience.as_secs_f64());
        }
        Ok(())
    }
}
