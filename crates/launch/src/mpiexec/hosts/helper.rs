//! A command that we have run to start agents, such as `ssh` or `srun`.

use std::os::fd::{AsFd, OwnedFd};
use std::process::Child;

use anyhow::Result;
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::events::{Event, Interest};

/// How much of the end of the command's standard error is kept, to be quoted if it fails.
const COMPLAINT_MAX: usize = 2048;

/// Dropping this kills the command.
pub struct Helper {
    /// Until it is reaped.
    pub process: Option<Pid>,
    errors: Option<OwnedFd>,
    complaint: Vec<u8>,
}

impl Helper {
    /// Takes a child whose three streams are pipes. Also gives its output and its input.
    pub fn new(mut child: Child) -> Result<(Self, OwnedFd, OwnedFd)> {
        let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = streams else { unreachable!("all three are pipes") };
        rustix::io::ioctl_fionbio(&errors, true)?;
        let helper =
            Self { process: Some(Pid::from_child(&child)), errors: Some(errors.into()), complaint: Vec::new() };
        Ok((helper, output.into(), input.into()))
    }

    pub fn interest(&self, event: Event) -> Option<Interest<'_>> {
        Some((event, self.errors.as_ref()?.as_fd(), PollFlags::IN))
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

    /// What it has said, as indented lines that each start with a newline.
    pub fn last_words(&mut self) -> String {
        self.read_complaint();
        let complaint = String::from_utf8_lossy(&self.complaint);
        complaint.lines().filter(|line| !line.trim().is_empty()).flat_map(|line| ["\n  ", line.trim_end()]).collect()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // A failure means that it has just ended.
        let _ = self.process.map(|process| kill_process_group(process, Signal::KILL));
    }
}
