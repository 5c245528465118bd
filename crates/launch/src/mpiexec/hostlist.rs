//! Lists of hosts, as flags, host files and Slurm give them.

use std::path::Path;
use std::{env, fs, iter};

use anyhow::{Context, Result, bail, ensure};

use crate::nodelist;
use crate::options::count;

/// The longest name that DNS has, with room for a user's.
const NAME_MAX: usize = 300;

/// A host, and how many ranks it takes before the next one has its turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub slots: u32,
}

/// Reads `a:3,b,c:2`.
pub fn from_flag(text: &str) -> Result<Vec<Entry>> {
    text.split(',').map(|word| entry(word.trim())).collect()
}

/// Reads a host file in the syntax of Hydra (`a:3`) or of Open MPI (`a slots=3`).
pub fn from_file(path: &Path) -> Result<Vec<Entry>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))?;
    from_lines(&encoding_rs::UTF_8.decode(&bytes).0).with_context(|| format!("'{}'", path.display()))
}

/// The hosts of the Slurm allocation that we run in. There are none outside one.
pub fn from_slurm() -> Result<Vec<Entry>> {
    let (Ok(nodes), Ok(tasks)) = (env::var("SLURM_JOB_NODELIST"), env::var("SLURM_TASKS_PER_NODE")) else {
        return Ok(Vec::new());
    };
    from_allocation(&nodes, &tasks).with_context(|| format!("cannot read Slurm's allocation, {tasks} on {nodes}"))
}

/// Reads nodes such as `n[1-4]`, and their tasks such as `2(x3),1`.
fn from_allocation(nodes: &str, tasks: &str) -> Result<Vec<Entry>> {
    let names = nodelist::expand(nodes)?;
    let runs = tasks.split(',').map(|run| {
        let (slots, times) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        Ok(iter::repeat_n(count(slots)?, count(times)? as usize))
    });
    let slots = runs.collect::<Result<Vec<_>>>()?.into_iter().flatten();
    names.iter().zip(slots).map(|(name, slots)| Ok(Entry { name: checked_name(name)?, slots })).collect()
}

fn from_lines(text: &str) -> Result<Vec<Entry>> {
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')));
    let lines = lines.map(|(number, line)| (number, line.split('#').next().unwrap_or_default().trim()));
    let entries = lines
        .filter(|(_, line)| !line.is_empty())
        .map(|(number, line)| from_line(line).with_context(|| format!("line {number}")))
        .collect::<Result<Vec<_>>>()?;
    ensure!(!entries.is_empty(), "it names no host");
    Ok(entries)
}

fn from_line(line: &str) -> Result<Entry> {
    let tight = |line: &str, sign| line.split(sign).map(str::trim).collect::<Vec<_>>().join(sign);
    let line = tight(&tight(line, "="), ":");
    let mut words = line.split_whitespace();
    let mut host = entry(words.next().unwrap_or_default())?;
    let (mut slots, mut most) = (None, None);
    for word in words {
        match word.split_once('=') {
            Some(("slots" | "cpu" | "count", number)) => slots = Some(count(number)?),
            Some(("max_slots" | "max-slots", number)) => most = Some(count(number)?),
            Some(("user" | "username", user)) => host.name = checked_name(&format!("{user}@{}", host.name))?,
            _ => bail!("'{word}' is not slots=N, max_slots=N or user=NAME, and a line names one host"),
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
    Ok(Entry { name: checked_name(bare.unwrap_or(name))?, slots })
}

/// A name becomes an argument of `ssh`, which must not take it for a flag or hand it to a shell.
fn checked_name(name: &str) -> Result<String> {
    ensure!(name.len() <= NAME_MAX, "a host's name is longer than {NAME_MAX} bytes");
    let plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:@%".contains(letter));
    ensure!(plain && !name.is_empty() && !name.starts_with('-'), "{name:?} is not a host's name");
    Ok(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(entries: Result<Vec<Entry>>) -> String {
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
            ("a b", "line 1: 'b' is not slots=N, max_slots=N or user=NAME, and a line names one host"),
            ("-oProxyCommand", "line 1: \"-oProxyCommand\" is not a host's name"),
            ("a;b", "line 1: \"a;b\" is not a host's name"),
        ] {
            assert_eq!(shown(from_lines(text)), expected);
        }
    }

    #[test]
    fn allocations_keep_their_order() {
        assert_eq!(shown(from_allocation("n[9-10],gpu[01,03]", "2(x3),1")), "n9*2 n10*2 gpu01*2 gpu03*1");
    }
}
