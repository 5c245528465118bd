//! A job of one that started us in order to spawn. It is a rank like any other, except that it is not our child.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal};

pub struct Parent {
    pid: Pid,
    /// Whether it is to end with the job. It ends last, since its shell waits for it and not for our report.
    pub must_end: bool,
}

impl Parent {
    pub fn new() -> Result<Self> {
        Ok(Self { pid: process::getppid().context("there is no parent to serve")?, must_end: false })
    }

    /// Gives it `grace` to clean up.
    pub fn end_if_required(&self, grace: Duration) {
        // Its id can pass to another process only after we have passed to another parent. Linux 4.18 has no pidfd.
        let (lives, deadline) = (|| process::getppid() == Some(self.pid), Instant::now() + grace);
        if self.must_end && lives() {
            let _ = process::kill_process(self.pid, Signal::TERM);
            while lives() && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(5));
            }
            if lives() {
                let _ = process::kill_process(self.pid, Signal::KILL);
            }
        }
    }
}
