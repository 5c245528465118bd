//! Turns a section of the command line, or a command to spawn, into what `execve` needs, once for all its ranks.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::fmt::{self, Display};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use crate::message::{Launch, Share};
use crate::options::{Environment, Section};

/// What an enclosing job leaves in the environment that would mislead our ranks.
const OUTER_JOB: [&str; 7] =
    ["PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED", "PMIX_RANK", "PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE"];
/// The variables that hold a process's rank.
const RANK_VARIABLES: [&str; 2] = ["PMI_RANK", "MPI_LOCALRANKID"];
/// Where to look when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A program as it is sent to the hosts, each of which looks for the files by itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    /// The program and its arguments.
    command: Vec<OsString>,
    variables: BTreeMap<OsString, OsString>,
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
    /// Whether its ranks only act as if they were bound.
    pub has_pretend_machine: bool,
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
            variables.extend(env::vars_os());
        }
        variables.extend(global.assignments().chain(section.environment.assignments()).cloned());
        variables.retain(|name, _| !OUTER_JOB.iter().chain(&RANK_VARIABLES).any(|stale| name == stale));
        let (folder, search_path) = (section.folder.clone().map(Into::into), section.search_path.clone());
        Self { command: section.command.clone(), variables, folder, search_path }
    }

    /// The recipe for a command that a rank of this one spawns.
    pub fn for_child(&self, command: tutti_boot::Command) -> Self {
        Self {
            command: [vec![command.program], command.arguments].concat(),
            variables: self.variables.clone(),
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
        let ours = [
            ("PMI_FD", pmi_fd.to_string()),
            ("PMI_SIZE", launch.size.to_string()),
            ("PMI_HOSTNAME", share.name.clone()),
            ("MPI_LOCALNRANKS", share.ranks.len().to_string()),
        ];
        variables.extend(ours.map(|(name, value)| (name.into(), value.into())));
        variables.extend((launch.world > 0).then(|| ("PMI_SPAWNED".into(), "1".into())));
        crate::fine::preload(&mut variables)?;
        let has_pretend_machine = crate::bind::apply_to_pretend_machine(&mut variables, launch.binding);

        let path = variables.get(OsStr::new("PATH")).cloned().or_else(|| env::var_os("PATH"));
        let file = find(recipe, &path.unwrap_or_else(|| DEFAULT_PATH.into()))?;
        let assignments = variables.iter().map(|(name, value)| OsString::from_iter([name, OsStr::new("="), value]));
        Ok(Self {
            file: c_string(file),
            arguments: crate::java::with_jar(&recipe.command).iter().map(c_string).collect(),
            environment: assignments.map(c_string).collect(),
            folder: folder.map(c_string),
            has_pretend_machine,
        })
    }

    /// Names the program in an error that starting it gave.
    pub fn cannot_run(&self, error: io::Error) -> anyhow::Error {
        CannotRun::because(OsStr::from_bytes(self.arguments[0].as_bytes()), error)
    }
}

/// The variables that differ from rank to rank.
pub fn rank_environment(rank: u32, local_rank: usize) -> [CString; RANK_VARIABLES.len()] {
    let [global, local] = RANK_VARIABLES;
    [format!("{global}={rank}"), format!("{local}={local_rank}")].map(c_string)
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
