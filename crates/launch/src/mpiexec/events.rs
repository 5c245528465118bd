//! The one `poll` in which `mpiexec` and its agents sleep.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};

use tutti_boot::status::Question;

use crate::hosts::Host;
use crate::message::{Id, Source};

#[derive(Clone, Copy)]
pub enum Event {
    Signal,
    Request(Id),
    /// A rank whose connection was closed is making a new one.
    Callback,
    Output(Source),
    /// Something that is queued can be written.
    Room,
    /// `tutti status` is calling.
    Status(Question),
    Terminal,
    Input,
    /// Orders have come for this agent.
    Orders,
    /// Reports have come from the agent on a host.
    Reports(Host),
    /// The command that started that agent has written to its standard error.
    Complaint(Host),
    /// The `srun` with this number has written to its standard output, or to its standard error.
    StepOutput(usize),
    StepComplaint(usize),
}

/// An event, with the descriptor and the condition that announce it.
pub type Interest<'a> = (Event, BorrowedFd<'a>, PollFlags);

/// Sleeps until some of `interests` are ready, or until the first of `deadlines`.
pub fn wait<'a>(interests: impl Iterator<Item = Interest<'a>>, deadlines: &[Option<Instant>]) -> Result<Vec<Event>> {
    let (events, mut descriptors): (Vec<_>, Vec<_>) =
        interests.map(|(event, descriptor, flags)| (event, PollFd::from_borrowed_fd(descriptor, flags))).unzip();
    let wake = deadlines.iter().flatten().min();
    let timeout = wake.and_then(|wake| wake.saturating_duration_since(Instant::now()).try_into().ok());
    rustix::io::retry_on_intr(|| poll(&mut descriptors, timeout.as_ref())).context("cannot wait for the ranks")?;
    let ready = events.into_iter().zip(descriptors).filter(|(_, descriptor)| !descriptor.revents().is_empty());
    Ok(ready.map(|(event, _)| event).collect())
}
