//! The command that starts an agent on another host.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::hosts::door::Door;
use crate::signals;

/// The flag that makes `mpiexec` an agent. The version of the one that asks follows it.
pub const AGENT_FLAG: &str = "--internal-agent";
/// The same for an agent that is to wait for a call.
pub const STEP_AGENT_FLAG: &str = "--internal-step-agent";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Nobody is there to answer a question, and a terminal would change our bytes.
const SSH: &[&str] = &["ssh", "-x", "-T", "-o", "BatchMode=yes"];
/// One task on each node, which may use all that the allocation has there, and outlives the others.
const SRUN_FLAGS: &[&str] = &[
    "--ntasks-per-node=1",
    "--whole",
    "--overlap",
    "--cpu-bind=none",
    "--mpi=none",
    "--quiet",
    "--kill-on-bad-exit=0",
    "--wait=0",
    "--no-kill",
];
/// These describe the job's shape and its output, and would apply to the agents' step.
const OF_JOB: [&str; 13] = [
    "SLURM_DISTRIBUTION",
    "SLURM_EXACT",
    "SLURM_GPUS",
    "SLURM_GPUS_PER_TASK",
    "SLURM_GPU_BIND",
    "SLURM_LABELIO",
    "SLURM_NTASKS_PER_CORE",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_SOCKET",
    "SLURM_NTASKS_PER_TRES",
    "SLURM_TRES_BIND",
    "SLURM_TRES_PER_TASK",
];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Ssh,
    Rsh,
    Slurm,
    Lsf,
    GridEngine,
    /// Every host is a pretend one on this machine.
    Fork,
}

impl FromStr for Kind {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text {
            "ssh" => Self::Ssh,
            "rsh" => Self::Rsh,
            "slurm" | "srun" => Self::Slurm,
            "lsf" | "blaunch" => Self::Lsf,
            "sge" | "qrsh" => Self::GridEngine,
            "fork" => Self::Fork,
            _ => bail!(
                "'{text}' is not ssh, rsh, slurm, lsf, sge or fork; -launcher-exec runs any command that works as ssh does"
            ),
        })
    }
}

/// How other hosts are reached.
#[derive(Clone, Serialize, Deserialize)]
pub struct Remote {
    pub kind: Kind,
    /// What to run in place of `ssh` or `srun`, if anything.
    pub program: Vec<String>,
    /// More for that command.
    pub arguments: Vec<String>,
    /// For how long a host may be silent.
    pub patience: Duration,
    /// The agents that are running already, by host.
    pub doors: BTreeMap<String, Door>,
}

impl Default for Remote {
    fn default() -> Self {
        Self {
            kind: Kind::Ssh,
            program: Vec::new(),
            arguments: Vec::new(),
            patience: Duration::from_secs(30),
            doors: BTreeMap::new(),
        }
    }
}

impl Remote {
    /// Starts the command, with pipes for its three streams. The host must have `mpiexec` where we have it.
    pub fn start_agent(&self, host: &str) -> Result<Child> {
        let own = own_file()?;
        let agent = [&own, AGENT_FLAG, VERSION];
        let usual = match self.kind {
            Kind::Ssh => SSH,
            Kind::Rsh => &["rsh"],
            Kind::Lsf => &["blaunch"],
            Kind::GridEngine => &["qrsh", "-inherit"],
            Kind::Slurm => bail!("no step has started its agent"),
            Kind::Fork => return spawn(&mut command(&agent)),
        };
        spawn(&mut command(&[&self.words(usual)[..], &[host, &shell_words::join(agent)]].concat()))
    }

    /// The same for all of Slurm's `nodes` at once.
    pub fn start_step(&self, nodes: &BTreeSet<&str>, gpus_per_node: Option<u32>) -> Result<Child> {
        let mut srun = command(&[&self.words(&["srun"]), SRUN_FLAGS].concat());
        srun.args(["nodes", "ntasks"].map(|flag| format!("--{flag}={}", nodes.len())));
        srun.arg(format!("--nodelist={}", Vec::from_iter(nodes.iter().copied()).join(",")));
        srun.args(gpus_per_node.map(|count| format!("--gpus-per-node={count}")));
        OF_JOB.iter().for_each(|name| _ = srun.env_remove(name));
        spawn(srun.env("SLURM_EXTERNAL_LAUNCHER", "1").args([&own_file()?, STEP_AGENT_FLAG, VERSION]))
    }

    fn words<'a>(&'a self, usual: &[&'a str]) -> Vec<&'a str> {
        let given = self.program.iter().chain(&self.arguments).map(String::as_str);
        usual.iter().copied().filter(|_| self.program.is_empty()).chain(given).collect()
    }
}

fn own_file() -> Result<String> {
    let own = env::current_exe().context("cannot find mpiexec's own file")?;
    Ok(own.to_str().context("the path of mpiexec is not UTF-8")?.into())
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| format!("cannot run '{}'", command.get_program().display()))
}

fn command(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Outside our group it is spared Ctrl-C, and so lives to carry the ranks' last words.
    command.process_group(0);
    // SAFETY: the closure makes system calls only.
    unsafe {
        command.pre_exec(|| {
            signals::reset_for_child();
            Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
        });
    }
    command
}
