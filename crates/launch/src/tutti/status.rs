//! `tutti status`.

use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use tutti_boot::status::{Question, ask, launchers};

fn describe(pid: u32, picture: &str) -> String {
    format!("The job of mpiexec {pid}:{picture}\n")
}

pub fn of_one(question: Question, pid: u32) -> Result<String> {
    ensure!(launchers()?.contains(&pid), "process {pid} is not an mpiexec of Tutti");
    Ok(describe(pid, &ask(question, pid).with_context(|| format!("cannot ask mpiexec {pid}"))?))
}

pub fn of_all(question: Question) -> Result<String> {
    let describe = |pid| match ask(question, pid) {
        Ok(picture) => Some(describe(pid, &picture)),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Some(describe(pid, " no answer; it may be stopped")),
        // It is another user's, or has just ended.
        Err(_) => None,
    };
    let text: String = launchers()?.into_iter().filter_map(describe).collect();
    ensure!(!text.is_empty(), "you have no mpiexec running on this host");
    Ok(text)
}
