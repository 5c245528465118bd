//! A job of one that started us in order to spawn. It is a rank like any other, except that it is not our child.

use std::iter;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::PollFlags;
use rustix::process::{self, PidfdFlags, Signal};

use crate::events::{self, Event};

pub struct Parent {
    process: OwnedFd,
    /// Whether it is to end with the job. It ends last, since its shell waits for it and not for our report.
    pub must_end: bool,
}

impl Parent {
    pub fn new() -> Result<Self> {
        let parent = process::getppid().context("there is no parent to serve")?;
        let process = process::pidfd_open(parent, PidfdFlags::empty()).context("cannot watch the parent")?;
        Ok(Self { process, must_end: false })
    }

    /// Gives it `grace` to clean up.
    pub fn end_if_required(&self, grace: Duration) {
        // Each step fails only if the process has ended already.
        if self.must_end {
            let _ = process::pidfd_send_signal(&self.process, Signal::TERM);
            let ended = (Event::Signal, self.process.as_fd(), PollFlags::IN);
            let _ = events::wait(iter::once(ended), &[Some(Instant::now() + grace)]);
            let _ = process::pidfd_send_signal(&self.process, Signal::KILL);
        }
    }
}
