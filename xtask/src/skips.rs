//! Tests that could not run for want of a tool. Cargo counts them as passed, so they are kept in a log.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

fn log() -> PathBuf {
    crate::target().join("skipped-tests.txt")
}

/// Notes that `test` did not run because `tool` is missing.
pub fn record(test: &str, tool: &str) -> io::Result<()> {
    let line = format!("skipped {test}: needs {tool}\n");
    // Unlike `eprint!`, this gets past the test runner's capture.
    io::stderr().write_all(line.as_bytes())?;
    OpenOptions::new().create(true).append(true).open(log())?.write_all(line.as_bytes())
}

/// Empties the log, and gives its lines.
pub fn take() -> io::Result<String> {
    match fs::read_to_string(log()) {
        Ok(lines) => fs::remove_file(log()).map(|()| lines),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error),
    }
}
