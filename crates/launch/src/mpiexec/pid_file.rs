//! `--report-pid`: where a job script learns the process id of `mpiexec`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Whether writing there would destroy more than an earlier id: the program, say, when the file's name was forgotten.
fn holds_more(path: &Path) -> io::Result<bool> {
    const LONGEST_ID: u64 = 12;
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(LONGEST_ID + 1).read_to_end(&mut start)?;
    }
    Ok(start.len() as u64 > LONGEST_ID || !start.trim_ascii().iter().all(u8::is_ascii_digit))
}

pub fn write(path: &Path) -> Result<()> {
    let line = format!("{}\n", std::process::id());
    let context = || format!("cannot write the process id to '{}'", path.display());
    match path.to_str() {
        Some("-") => rustix::io::write(rustix::stdio::stdout(), line.as_bytes()).map(drop).with_context(context),
        Some("+") => rustix::io::write(rustix::stdio::stderr(), line.as_bytes()).map(drop).with_context(context),
        _ => {
            ensure!(!holds_more(path).with_context(context)?, "{}: it holds something else", context());
            fs::write(path, line).with_context(context)
        }
    }
}
