//! Turns a section of the command line, or a command to spawn, into what `execve` needs, once for all its ranks.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::Access;
use serde::{Deserialize, Serialize};
use tutti_boot::{INITIAL_ERRHANDLER, callback};
use tutti_core::MachineSetting;

use crate::message::{Launch, Share};
use crate::options::{Environment, Section};

/// What an enclosing job leaves in the environment that would mislead our ranks.
const OUTER_JOB: [&str; 7] =
    ["PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED", "PMIX_RANK", "PMIX_NAMESPACE", callback::VARIABLE];
/// The variables that hold a process's rank, and its number on its host. Wrapper scripts read those of their own MPI.
const RANK: [&str; 3] = ["PMI_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK"];
const LOCAL_RANK: [&str; 4] =
    ["MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MV2_COMM_WORLD_LOCAL_RANK"];
const SIZE: [&str; 4] = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "OMPI_UNIVERSE_SIZE", "MV2_COMM_WORLD_SIZE"];
const LOCAL_SIZE: [&str; 3] = ["MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"];
/// In the agents' step these would count agents, and mislead a script.
const OF_WHOLE_JOB: [&str; 7] = [
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_TASKS_PER_NODE",
    "SLURM_STEP_NUM_TASKS",
    "SLURM_PROCID",
    "SLURM_EXTERNAL_LAUNCHER",
];
/// The settings that flags stand for.
const FOR_LIBRARY: [(&str, &str); 6] = [
    ("TUTTI_REPRODUCIBLE", "--reproducible"),
    ("TUTTI_PROFILE", "--profile"),
    ("TUTTI_NFG", "-nfg"),
    ("TUTTI_CHECK", "--check"),
    (crate::trace::SETTING, "--trace"),
    (INITIAL_ERRHANDLER, "-initial-errhandler"),
];
/// Open MPI's own library cannot join our job, and would make each rank a job of one without a word. Asked for a component
/// that does not exist, it stops in `MPI_Init` and prints the name.
const OPEN_MPI_GUARD: (&str, &str) = ("OMPI_MCA_bml", "this job has Tutti's mpiexec: start it with `tutti run`");
/// The kernel looks no further into a file to tell its format.
const HEAD_BYTES: u64 = 256;
/// Where to look when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A program as it is sent to the hosts, each of which looks for the files by itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recipe {
    /// The program and its arguments.
    command: Vec<OsString>,
    pub variables: BTreeMap<OsString, OsString>,
    /// The names of those that flags have set.
    given: Vec<OsString>,
    pub folder: Option<OsString>,
    search_path: Option<OsString>,
}

/// A program ready to start.
pub struct Program {
    pub file: CString,
    pub arguments: Vec<CString>,
    /// The variables that all its ranks share, each as `NAME=VALUE`.
    pub environment: Vec<CString>,
    pub folder: Option<CString>,
    /// What the file's `#!` line names, if it has one.
    interpreter: Option<OsString>,
}

/// The error for a program that is missing or cannot be executed.
#[derive(Debug)]
pub struct CannotRun {
    name: String,
    kind: io::ErrorKind,
}

impl Recipe {
    pub fn new(section: &Section, global: &Environment) -> Self {
        let mut variables = BTreeMap::new();
        if !(global.isolated || section.environment.isolated) {
            let is_excluded =
                |name: &OsString| global.excluded.contains(name) || section.environment.excluded.contains(name);
            variables.extend(env::vars_os().filter(|(name, _)| !is_excluded(name)));
        }
        variables.extend(global.assignments().chain(section.environment.assignments()).cloned());
        variables.retain(|name, _| !OUTER_JOB.iter().chain(&RANK).chain(&LOCAL_RANK).any(|stale| name == stale));
        let (folder, search_path) = (section.folder.clone().map(Into::into), section.search_path.clone());
        let given =
            global.assignments().chain(section.environment.assignments()).map(|(name, _)| name.clone()).collect();
        Self { command: section.command.clone(), variables, given, folder, search_path }
    }

    /// Takes the variables that Slurm sets host by host from this process, unless a flag has set them.
    pub fn take_variables_of_step(&mut self) {
        let is_of_host = |name: &str| {
            ["SLURM", "SLINGSHOT_"].iter().any(|start| name.starts_with(start))
                || name.ends_with("_VISIBLE_DEVICES")
                || ["GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"].contains(&name)
        };
        let is_taken = |name: &OsString| name.to_str().is_some_and(is_of_host) && !self.given.contains(name);
        self.variables
            .extend(env::vars_os().filter(|(name, _)| is_taken(name) && !OF_WHOLE_JOB.iter().any(|kept| name == kept)));
    }

    /// The machine that its ranks act on. They report a description that is wrong.
    pub fn machine(&self) -> MachineSetting {
        let text = self.variables.get(OsStr::new(MachineSetting::NAME));
        text.and_then(|text| text.to_string_lossy().trim().parse().ok()).unwrap_or_default()
    }

    /// A flag that it has been given which another MPI library would ignore.
    pub fn flag_for_library(&self) -> Option<&'static str> {
        let is_set = |name| {
            self.variables
                .get(OsStr::new(name))
                .is_some_and(|value| !["", "0", "off"].contains(&&*value.to_string_lossy()))
        };
        FOR_LIBRARY.into_iter().find(|(name, _)| is_set(*name)).map(|(_, flag)| flag)
    }

    /// The recipe for a command that a rank of this one spawns.
    pub fn for_child(&self, command: tutti_boot::Command) -> Self {
        let mut variables = self.variables.clone();
        variables.remove(OsStr::new(INITIAL_ERRHANDLER));
        variables.extend(command.errhandler.map(|name| (INITIAL_ERRHANDLER.into(), name)));
        Self {
            command: [vec![command.program], command.arguments].concat(),
            variables,
            given: self.given.clone(),
            folder: command.folder.map(Into::into).or_else(|| self.folder.clone()),
            search_path: command.search_path.or_else(|| self.search_path.clone()),
        }
    }
}

impl Program {
    /// Checks and prepares a recipe for this host's ranks, which find the launcher on descriptor `pmi_fd`.
    pub fn new(recipe: &Recipe, launch: &Launch, share: &Share, pmi_fd: i32) -> Result<Self> {
        let mut variables = recipe.variables.clone();
        let folder = recipe.folder.as_ref().map(|folder| checked_folder(folder.as_ref())).transpose()?;
        variables.extend(folder.clone().map(|folder| ("PWD".into(), folder.into())));
        let sizes = SIZE.map(|name| (name, launch.size.to_string()));
        let local_sizes = LOCAL_SIZE.map(|name| (name, share.ranks.len().to_string()));
        let ours = [("PMI_FD", pmi_fd.to_string()), ("PMI_HOSTNAME", share.name.clone())];
        variables
            .extend(ours.into_iter().chain(sizes).chain(local_sizes).map(|(name, value)| (name.into(), value.into())));
        variables.extend((launch.world > 0).then(|| ("PMI_SPAWNED".into(), "1".into())));
        if launch.size > 1 || launch.world > 0 || recipe.flag_for_library().is_some() {
            variables.entry(OPEN_MPI_GUARD.0.into()).or_insert(OPEN_MPI_GUARD.1.into());
        }
        crate::ranks::fine::preload(&mut variables)?;
        // Each rank then gets its own.
        if launch.recipes[share.ranks[0].1 as usize].machine().shape.is_some() {
            variables.remove(OsStr::new(MachineSetting::NAME));
        }
        if launch.placement.gpus_per_rank.is_some() {
            variables.remove(OsStr::new(super::gpus::VARIABLE));
        }

        let path = variables.get(OsStr::new("PATH")).cloned().or_else(|| env::var_os("PATH"));
        let mut file = find(recipe, &path.unwrap_or_else(|| DEFAULT_PATH.into()))?;
        let (mut arguments, first_line) =
            (crate::ranks::java::with_jar(&recipe.command), first_line(&file).unwrap_or(vec![0]));
        let interpreter = first_line
            .strip_prefix(b"#!")
            .and_then(|line| line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty()));
        // A shell runs text with no such line by itself.
        if interpreter.is_none() && !first_line.contains(&0) {
            arguments.splice(..1, ["sh".into(), std::mem::replace(&mut file, "/bin/sh".into()).into()]);
        }
        let assignments = variables.iter().map(|(name, value)| OsString::from_iter([name, OsStr::new("="), value]));
        Ok(Self {
            file: c_string(file),
            arguments: arguments.iter().map(c_string).collect(),
            environment: assignments.map(c_string).collect(),
            folder: folder.map(c_string),
            interpreter: interpreter.map(|name| OsStr::from_bytes(name).into()),
        })
    }

    /// gdb, with this program loaded.
    pub fn under_gdb(&self) -> Result<Self> {
        let recipe = Recipe { command: vec!["gdb".into()], ..Recipe::default() };
        let file = c_string(find(&recipe, &env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into()))?);
        let arguments = [&[c"gdb", c"-q", c"--args", &self.file].map(CString::from)[..], &self.arguments[1..]].concat();
        Ok(Self {
            file,
            arguments,
            environment: self.environment.clone(),
            folder: self.folder.clone(),
            interpreter: None,
        })
    }

    /// Names the program in an error that starting it gave.
    pub fn cannot_run(&self, error: io::Error) -> anyhow::Error {
        // The file itself has been found.
        let error = match (error.kind(), &self.interpreter) {
            (kind @ io::ErrorKind::NotFound, Some(name)) => {
                io::Error::new(kind, format!("its interpreter {name:?} is missing"))
            }
            (kind @ io::ErrorKind::NotFound, None) => {
                io::Error::new(kind, "its interpreter, the dynamic loader, is missing")
            }
            _ => error,
        };
        CannotRun::because(OsStr::from_bytes(self.arguments[0].as_bytes()), error)
    }
}

/// The variables that differ from rank to rank.
pub fn rank_environment(
    rank: u32,
    local_rank: usize,
    callback: Option<String>,
    machine: Option<MachineSetting>,
    gpus: Option<&String>,
) -> Vec<CString> {
    let ranks = RANK
        .map(|name| format!("{name}={rank}"))
        .into_iter()
        .chain(LOCAL_RANK.map(|name| format!("{name}={local_rank}")));
    let callback = callback.map(|name| format!("{}={name}", callback::VARIABLE));
    ranks
        .chain(callback)
        .chain(gpus.map(|gpus| format!("{}={gpus}", super::gpus::VARIABLE)))
        .chain(machine.map(|machine| format!("{}={machine}", MachineSetting::NAME)))
        .map(c_string)
        .collect()
}

fn first_line(file: &Path) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    File::open(file)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    head.truncate(head.iter().position(|&byte| byte == b'\n').unwrap_or(head.len()));
    Ok(head)
}

fn checked_folder(folder: &Path) -> Result<PathBuf> {
    let context = || format!("cannot work in '{}'", folder.display());
    let absolute = folder.canonicalize().with_context(context)?;
    ensure!(absolute.is_dir(), "{}: not a directory", context());
    rustix::fs::access(&absolute, Access::EXEC_OK).with_context(context)?;
    Ok(absolute)
}

/// Searches as a shell would, and then the working folder as other launchers do. A relative path counts from
/// the ranks' folder or, failing that, from ours.
fn find(recipe: &Recipe, path: &OsStr) -> Result<PathBuf> {
    let name = &recipe.command[0];
    let mut candidates = Vec::new();
    if !name.as_bytes().contains(&b'/') {
        let lists = recipe.search_path.as_deref().into_iter().chain([path]);
        candidates.extend(lists.flat_map(env::split_paths).map(|folder| folder.join(name)));
    }
    candidates.extend(recipe.folder.iter().map(|folder| Path::new(folder).join(name)));
    candidates.push(name.into());

    let mut error = rustix::io::Errno::NOENT;
    for file in candidates.iter().filter(|file| file.is_file()) {
        match rustix::fs::access(file, Access::EXEC_OK) {
            Ok(()) => return Ok(path::absolute(file)?),
            Err(refusal) => error = refusal,
        }
    }
    Err(CannotRun::because(name, error.into()))
}

fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).expect("arguments and variables come from C strings")
}

impl CannotRun {
    fn because(name: &OsStr, error: io::Error) -> anyhow::Error {
        let context = Self { name: name.display().to_string(), kind: error.kind() };
        anyhow::Error::new(error).context(context)
    }

    /// The status that a shell gives in the same case.
    pub fn status(&self) -> u8 {
        if self.kind == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

impl Display for CannotRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cannot run '{}'", self.name)
    }
}
