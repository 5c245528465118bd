//! The hosts that a batch system has given the job, or that a variable names.

use std::path::Path;
use std::{env, iter};

use anyhow::{Context, Result, bail};

use super::list::{self, Entry, checked_name};
use super::nodelist;
use crate::options::count;
use crate::textfile;

type Reader = fn(&str) -> Result<Vec<Entry>>;

/// The first of these variables that is set decides.
const SOURCES: [(&str, Reader); 10] = [
    ("HYDRA_HOST_FILE", from_file),
    ("I_MPI_HYDRA_HOST_FILE", from_file),
    ("SLURM_JOB_NODELIST", |nodes| {
        env::var("SLURM_TASKS_PER_NODE").map_or(Ok(Vec::new()), |tasks| from_slurm(nodes, &tasks))
    }),
    ("PBS_NODEFILE", from_file),
    ("LSB_MCPU_HOSTS", from_lsf),
    ("LSB_DJOB_HOSTFILE", from_file),
    ("LSB_HOSTS", |names| names.split_whitespace().map(|name| Ok(Entry::new(checked_name(name)?, 1))).collect()),
    ("PE_HOSTFILE", |path| textfile::read(path.as_ref(), from_grid_engine)),
    ("COBALT_NODEFILE", from_file),
    ("LOADL_HOSTFILE", from_file),
];

/// There are none outside a batch job.
pub fn hosts() -> Result<Vec<Entry>> {
    let given = |(name, read)| Some((name, read, env::var(name).ok().filter(|value| !value.is_empty())?));
    let Some((name, read, value)): Option<(_, Reader, _)> = SOURCES.into_iter().find_map(given) else {
        return Ok(Vec::new());
    };
    let (mut hosts, own) = (read(&value).context(name)?, super::own_name());
    // A batch system may know this host by a longer name than it has for itself.
    hosts.iter_mut().filter(|host| host.name.split('.').next() == Some(&own)).for_each(|host| host.name = own.clone());
    Ok(hosts)
}

fn from_file(path: &str) -> Result<Vec<Entry>> {
    list::from_file(Path::new(path))
}

/// Reads nodes such as `n[1-4]`, and their tasks such as `2(x3),1`.
fn from_slurm(nodes: &str, tasks: &str) -> Result<Vec<Entry>> {
    let read = || {
        let names = nodelist::expand(nodes)?;
        let runs = tasks.split(',').map(|run| {
            let (slots, times) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
            Ok(iter::repeat_n(count(slots)?, count(times)? as usize))
        });
        let slots = runs.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        names.iter().zip(slots).map(|(name, slots)| Ok(Entry::new(checked_name(name)?, slots))).collect::<Result<_>>()
    };
    read().with_context(|| format!("cannot read Slurm's allocation, {tasks} on {nodes}"))
}

/// Reads `a 2 b 1`.
fn from_lsf(text: &str) -> Result<Vec<Entry>> {
    Vec::from_iter(text.split_whitespace()).chunks(2).map(host_and_slots).collect()
}

/// Reads lines such as `a 2 all.q@a UNDEFINED`.
fn from_grid_engine(text: &str) -> Result<Vec<Entry>> {
    textfile::records(text, |line| host_and_slots(&Vec::from_iter(line.split_whitespace())))
}

fn host_and_slots(words: &[&str]) -> Result<Entry> {
    let [name, slots, ..] = words else { bail!("'{}' lacks its number of slots", words.concat()) };
    Ok(Entry::new(checked_name(name)?, count(slots)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosts::list::tests::shown;

    #[test]
    fn allocations_keep_their_order() {
        assert_eq!(shown(from_slurm("n[9-10],gpu[01,03]", "2(x3),1")), "n9*2 n10*2 gpu01*2 gpu03*1");
        assert_eq!(shown(from_lsf("b 2 a 1 ")), "b*2 a*1");
        assert_eq!(shown(from_lsf("b 2 a")), "'a' lacks its number of slots");
        assert_eq!(shown(from_grid_engine("b 2 all.q@b 0,0:0,1\na 1 all.q@a <NULL>\n")), "b*2 a*1");
    }
}
