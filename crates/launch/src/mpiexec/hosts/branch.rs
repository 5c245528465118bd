//! An agent that we started, and the hosts that are reached through it.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use anyhow::Result;
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::events::{self, Event, Interest};
use crate::hosts::Host;
use crate::hosts::channel::Channel;
use crate::hosts::remote::Remote;
use crate::message::Report;

/// How much of the end of the command's standard error is kept, to be quoted if it fails.
const COMPLAINT_MAX: usize = 2048;

/// Dropping this kills the command.
pub struct Branch {
    name: String,
    pub hosts: BTreeSet<Host>,
    pub channel: Channel,
    /// The command, until it is reaped.
    pub process: Option<Pid>,
    errors: Option<OwnedFd>,
    complaint: Vec<u8>,
}

impl Branch {
    pub fn start(name: &str, remote: &Remote) -> Result<Self> {
        let mut child = remote.start_agent(name)?;
        let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = streams else { unreachable!("all three are pipes") };
        rustix::io::ioctl_fionbio(&errors, true)?;
        Ok(Self {
            name: name.to_owned(),
            hosts: BTreeSet::new(),
            channel: Channel::to_agent(output.into(), input.into())?,
            process: Some(Pid::from_child(&child)),
            errors: Some(errors.into()),
            complaint: Vec::new(),
        })
    }

    /// What to wait for, if the agent is on `host`.
    pub fn interests(&self, host: Host, listening: bool) -> impl Iterator<Item = Interest<'_>> {
        let errors = self.errors.iter().map(move |errors| (Event::Complaint(host), errors.as_fd(), PollFlags::IN));
        self.channel.interests(listening.then_some(Event::Reports(host))).chain(errors)
    }

    pub fn read_complaint(&mut self) {
        let mut chunk = [0; 1 << 16];
        match self.errors.as_ref().map(|errors| rustix::io::read(errors, &mut chunk)) {
            Some(Ok(length @ 1..)) => self.complaint.extend(&chunk[..length]),
            Some(Err(Errno::AGAIN)) => {}
            _ => self.errors = None,
        }
        self.complaint.drain(..self.complaint.len().saturating_sub(COMPLAINT_MAX));
    }

    /// Gives up on the branch, and says why in the command's own words if it has any.
    pub fn lose(mut self, error: &anyhow::Error) -> Report {
        self.read_complaint();
        let what = if self.channel.is_greeted() { "lost" } else { "cannot reach" };
        let mut reason = format!("{what} host {}: {error}", self.name);
        for line in String::from_utf8_lossy(&self.complaint).lines().filter(|line| !line.trim().is_empty()) {
            reason.extend(["\n  ", line.trim_end()]);
        }
        Report::Lost { hosts: self.hosts.iter().copied().collect(), reason }
    }

    /// Waits for an agent whose channel we have closed to hang up, as it does once its ranks are killed.
    pub fn see_off(&mut self, deadline: Instant) {
        while self.channel.is_greeted()
            && events::wait(self.channel.interests(Some(Event::Orders)), &[Some(deadline)]).is_ok()
            && Instant::now() < deadline
            && self.channel.receive::<Report>().is_ok()
        {}
    }
}

impl Drop for Branch {
    fn drop(&mut self) {
        // A failure means that it has just ended.
        let _ = self.process.map(|process| kill_process_group(process, Signal::KILL));
    }
}
