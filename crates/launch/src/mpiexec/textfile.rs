//! The files that users write for `mpiexec`: host files, rank files and config files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Room for a line for each of a million ranks.
const MOST_BYTES: u64 = 64 << 20;

/// Gives `parse` the text of the file at `path`, and names the file in any error.
pub fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read '{}'", path.display()))?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "'{}' is longer than {} MiB", path.display(), MOST_BYTES >> 20);
    parse(&encoding_rs::UTF_8.decode(&bytes).0).with_context(|| format!("'{}'", path.display()))
}

/// Each line with its number, whichever way lines end, and without the spaces around it.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim))
}

/// What `parse` makes of each line that has more than a comment. It sees no space beside a `=` or a `:`.
pub fn records<T>(text: &str, mut parse: impl FnMut(&str) -> Result<T>) -> Result<Vec<T>> {
    let tight = |line: &str, sign| Vec::from_iter(line.split(sign).map(str::trim)).join(sign);
    lines(text)
        .map(|(number, line)| (number, line.split('#').next().unwrap_or_default().trim()))
        .filter(|(_, line)| !line.is_empty())
        .map(|(number, line)| parse(&tight(&tight(line, "="), ":")).with_context(|| format!("line {number}")))
        .collect()
}
