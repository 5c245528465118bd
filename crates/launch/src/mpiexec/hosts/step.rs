//! One Slurm step that starts the agents of many hosts.
//!
//! Slurm deals out a job's GPUs, and Slingshot its network keys, step by step. So the hosts must share one.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;

use crate::events::{self, Event, Interest};
use crate::hosts::door::Door;
use crate::hosts::helper::Helper;
use crate::hosts::remote::Remote;
use crate::hosts::{HERE, nodelist};
use crate::message::{Report, Share};

pub struct Step {
    pub helper: Helper,
    /// `None` once it has ended.
    output: Option<OwnedFd>,
    /// Closing it sends away the agents that have not been called.
    input: Option<OwnedFd>,
    received: Vec<u8>,
    /// The nodes whose agents have yet to speak, with the names that we have for them.
    awaited: BTreeMap<String, String>,
    last_heard: Instant,
}

/// Slurm's name for this host, if it is one of the job's.
pub fn own_node() -> Option<String> {
    env::var("SLURMD_NODENAME").ok()
}

/// How many GPUs the job has on each of `nodes`, if it has asked for them by the job or by the task. A step would inherit
/// that request, which does not suit one task on each node.
fn gpus_on(nodes: &BTreeSet<&str>) -> Result<Vec<u32>> {
    let by_tasks = env::var("SLURM_TRES_PER_TASK").is_ok_and(|resources| resources.contains("gpu"));
    let is_asked = by_tasks || ["SLURM_GPUS", "SLURM_GPUS_PER_TASK"].iter().any(|name| env::var_os(name).is_some());
    let Some(job) = env::var("SLURM_JOB_ID").ok().filter(|_| is_asked) else { return Ok(Vec::new()) };
    let shown =
        Command::new("scontrol").args(["--details", "show", "job", &job]).output().context("cannot run scontrol")?;
    gpus_in(&String::from_utf8_lossy(&shown.stdout), nodes)
}

/// Reads lines such as `Nodes=n[1-2] CPU_IDs=0-1 Mem=1 GRES=gpu:a100:2(IDX:0,2)`.
fn gpus_in(details: &str, nodes: &BTreeSet<&str>) -> Result<Vec<u32>> {
    let mut counts = Vec::new();
    for line in details.lines() {
        let field = |name| line.split_whitespace().find_map(|word| word.strip_prefix(name));
        let Some((list, resources)) = field("Nodes=").zip(field("GRES=")) else { continue };
        if nodelist::expand(list)?.iter().any(|node| nodes.contains(&**node)) {
            let gpus = resources.split(',').filter(|resource| resource.starts_with("gpu:"));
            counts.push(gpus.filter_map(|gpu| gpu.split('(').next()?.rsplit(':').next()?.parse::<u32>().ok()).sum());
        }
    }
    Ok(counts)
}

impl Step {
    pub fn start(shares: &[&Share], remote: &Remote, reports: &mut Vec<Report>) -> Result<Self> {
        let node = |share: &Share| own_node().filter(|_| share.host == HERE).unwrap_or_else(|| share.name.clone());
        let awaited = BTreeMap::from_iter(shares.iter().map(|share| (node(share), share.name.clone())));
        let nodes = BTreeSet::from_iter(awaited.keys().map(String::as_str));
        let gpus = gpus_on(&nodes)?;
        let (fewest, most) = (gpus.iter().min().copied(), gpus.iter().max().copied());
        if let Some(fewest) = fewest.filter(|_| fewest != most) {
            let advice = "ask for them with --gpus-per-node";
            reports.push(Report::Notice(format!(
                "the hosts differ in their GPUs, so Slurm may show only {fewest} of each: {advice}"
            )));
        }
        let (helper, output, input) = Helper::new(remote.start_step(&nodes, fewest)?)?;
        let (output, input) = (Some(output), Some(input));
        Ok(Self { helper, output, input, received: Vec::new(), awaited, last_heard: Instant::now() })
    }

    /// What to wait for, if this is the step with that `number`.
    pub fn interests(&self, number: usize) -> impl Iterator<Item = Interest<'_>> {
        let output = self.output.iter().map(move |output| (Event::StepOutput(number), output.as_fd(), PollFlags::IN));
        output.chain(self.helper.interest(Event::StepComplaint(number)))
    }

    /// Reads output that `poll` found ready. Gives the doors that it names, by host.
    pub fn read(&mut self) -> Vec<(String, Door)> {
        self.received.reserve(1 << 16);
        self.output.take_if(|output| !matches!(rustix::io::read(output, spare_capacity(&mut self.received)), Ok(1..)));
        let whole = self.received.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let lines = Vec::from_iter(self.received.drain(..whole));
        self.last_heard = Instant::now();
        let doors = Vec::from_iter(String::from_utf8_lossy(&lines).lines().filter_map(Door::from_line));
        doors.into_iter().filter_map(|(node, door)| Some((self.awaited.remove(&node)?, door))).collect()
    }

    /// Until when the agents that have not spoken are waited for, if there are any.
    pub fn deadline(&self, now: Instant, patience: Duration) -> Result<Option<Instant>> {
        let Some(node) = self.awaited.keys().next() else { return Ok(None) };
        if self.output.is_none() {
            bail!("cannot reach host {node}: srun has ended");
        }
        ensure!(
            now < self.last_heard + patience,
            "cannot reach host {node}: no answer for {} s",
            patience.as_secs_f64()
        );
        Ok(Some(self.last_heard + patience))
    }

    /// Waits for `srun` to end, as it does once all its agents have.
    pub fn see_off(&mut self, deadline: Instant) {
        self.input = None;
        while let Some(output) = &self.output
            && let Ok([_]) =
                events::wait([(Event::Orders, output.as_fd(), PollFlags::IN)].into_iter(), &[Some(deadline)]).as_deref()
        {
            self.read();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_counted_on_the_nodes_of_the_step() {
        let details = "NumNodes=4 JOB_GRES=gpu:7
            Nodes=n[1-2] CPU_IDs=0-1 GRES=gpu:a100:2(IDX:0,2),mps:9,gpu:1g.5gb:1(IDX:3)
            Nodes=n3 CPU_IDs=0 GRES=gpu:1(IDX:0)\nNodes=n4 CPU_IDs=0 GRES=";
        assert_eq!(gpus_in(details, &["n2", "n4"].into()).unwrap(), [3, 0]);
    }
}
