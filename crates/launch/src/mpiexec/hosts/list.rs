//! Lists of hosts, as flags and host files give them.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::nodelist;
use crate::options::count;
use crate::placement::{Bind, words};
use crate::textfile;

/// The longest name that DNS has, with room for a user's.
const NAME_MAX: usize = 300;

/// A host, and how many ranks it takes before the next one has its turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub slots: u32,
    /// How its ranks are bound, if not as the job's.
    pub bind: Option<Bind>,
}

impl Entry {
    pub fn new(name: String, slots: u32) -> Self {
        Self { name, slots, bind: None }
    }
}

/// Reads `a:3,b,c:2`.
pub fn from_flag(text: &str) -> Result<Vec<Entry>> {
    text.split(',').map(|word| entry(word.trim())).collect()
}

/// Reads a host file in the syntax of Hydra (`a:3`) or of Open MPI (`a slots=3`).
pub fn from_file(path: &Path) -> Result<Vec<Entry>> {
    textfile::read(path, from_lines)
}

/// Reads `n[1-4]`.
pub fn from_ranges(text: &str) -> Result<Vec<Entry>> {
    nodelist::expand(text)?.iter().map(|name| entry(name)).collect()
}

fn from_lines(text: &str) -> Result<Vec<Entry>> {
    let entries = textfile::records(text, from_line)?;
    ensure!(!entries.is_empty(), "it names no host");
    Ok(entries)
}

fn from_line(line: &str) -> Result<Entry> {
    let mut words = line.split_whitespace();
    let mut host = entry(words.next().unwrap_or_default())?;
    let (mut slots, mut most) = (None, None);
    for word in words {
        match word.split_once('=') {
            Some(("slots" | "cpu" | "count", number)) => slots = Some(count(number)?),
            Some(("max_slots" | "max-slots", number)) => most = Some(count(number)?),
            Some(("user" | "username", user)) => host.name = checked_name(&format!("{user}@{}", host.name))?,
            Some(("binding", how)) => host.bind = Some(words::bind(how)?),
            // Hydra's choice of interface. All are tried.
            Some(("ifhn", _)) => {}
            _ => bail!("'{word}' is not slots=N, max_slots=N, user=NAME or binding=HOW, and a line names one host"),
        }
    }
    host.slots = slots.or(most).unwrap_or(host.slots);
    Ok(host)
}

/// Reads `NAME` or `NAME:SLOTS`. An IPv6 address needs brackets only before slots.
fn entry(word: &str) -> Result<Entry> {
    let (name, slots) = match word.rsplit_once(':') {
        Some((name, slots)) if !name.contains(':') || name.ends_with(']') => (name, count(slots)?),
        _ => (word, 1),
    };
    let bare = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    Ok(Entry::new(checked_name(bare.unwrap_or(name))?, slots))
}

/// A name becomes an argument of `ssh`, which must not take it for a flag or hand it to a shell.
pub fn checked_name(name: &str) -> Result<String> {
    ensure!(name.len() <= NAME_MAX, "a host's name is longer than {NAME_MAX} bytes");
    let plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:@%".contains(letter));
    ensure!(plain && !name.is_empty() && !name.starts_with('-'), "{name:?} is not a host's name");
    Ok(name.to_owned())
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn shown(entries: Result<Vec<Entry>>) -> String {
        match entries {
            Ok(entries) => Vec::from_iter(entries.iter().map(|host| format!("{}*{}", host.name, host.slots))).join(" "),
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn host_files() {
        for (text, expected) in [
            ("a:3\nb\n", "a*3 b*1"),
            ("# rack 1\r\n\r\n  a\tslots=3  max_slots=8 # big\r\nb max-slots=2", "a*3 b*2"),
            ("a : 3\rb slots = 2 user=me\r", "a*3 me@b*2"),
            ("fd00::1\n[fd00::2]:4\n[fd00::3]", "fd00::1*1 fd00::2*4 fd00::3*1"),
            ("# nothing\n", "it names no host"),
            ("a\r\nb:0", "line 2: '0' is not a number from 1 to 2147483647"),
            ("a b", "line 1: 'b' is not slots=N, max_slots=N, user=NAME or binding=HOW, and a line names one host"),
            ("-oProxyCommand", "line 1: \"-oProxyCommand\" is not a host's name"),
            ("a;b", "line 1: \"a;b\" is not a host's name"),
        ] {
            assert_eq!(shown(from_lines(text)), expected);
        }
    }
}
