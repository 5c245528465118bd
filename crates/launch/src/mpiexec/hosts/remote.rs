//! The command that starts an agent on another host.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::signals;

/// The flag that makes `mpiexec` an agent. The version of the one that asks follows it.
pub const AGENT_FLAG: &str = "--internal-agent";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Nobody is there to answer a question, and a terminal would change our bytes.
const SSH: &[&str] = &["ssh", "-x", "-T", "-o", "BatchMode=yes"];
/// One task that may use all that the allocation has on the node, with its bytes passed on at once.
const SRUN_FLAGS: &[&str] =
    &["--nodes=1", "--ntasks=1", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none", "--unbuffered", "--quiet"];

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
}

impl Default for Remote {
    fn default() -> Self {
        Self { kind: Kind::Ssh, program: Vec::new(), arguments: Vec::new(), patience: Duration::from_secs(30) }
    }
}

impl Remote {
    /// Starts the command, with pipes for its three streams. The host must have `mpiexec` where we have it.
    pub fn start_agent(&self, host: &str) -> Result<Child> {
        let own = env::current_exe().context("cannot find mpiexec's own file")?;
        let agent = [own.to_str().context("the path of mpiexec is not UTF-8")?, AGENT_FLAG, VERSION];
        let program = |usual: &[&'static str]| {
            let given = self.program.iter().chain(&self.arguments).map(String::as_str);
            Vec::from_iter(usual.iter().copied().filter(|_| self.program.is_empty()).chain(given))
        };
        let (quoted, node) = (shell_words::join(agent), format!("--nodelist={host}"));
        let words = match self.kind {
            Kind::Ssh => [&program(SSH)[..], &[host, &quoted]].concat(),
            Kind::Rsh => [&program(&["rsh"])[..], &[host, &quoted]].concat(),
            Kind::Lsf => [&program(&["blaunch"])[..], &[host, &quoted]].concat(),
            Kind::GridEngine => [&program(&["qrsh", "-inherit"])[..], &[host, &quoted]].concat(),
            Kind::Slurm => [&program(&["srun"])[..], SRUN_FLAGS, &[&node], &agent].concat(),
            Kind::Fork => agent.to_vec(),
        };
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // These describe the job's shape and its output, and would apply to the agent's step.
        for name in ["SLURM_NTASKS_PER_NODE", "SLURM_DISTRIBUTION", "SLURM_LABELIO"] {
            command.env_remove(name);
        }
        // Outside our group it is spared Ctrl-C, and so lives to carry the ranks' last words.
        command.process_group(0);
        // SAFETY: the closure makes system calls only.
        unsafe {
            command.pre_exec(|| {
                signals::reset_for_child();
                Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
            });
        }
        command.spawn().with_context(|| format!("cannot run '{}'", words[0]))
    }
}
