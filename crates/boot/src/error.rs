use std::io;
use std::path::PathBuf;

/// The result of a dealing with the launcher.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a dealing with the launcher failed. The text is meant for the user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "this program was started by {launcher}, which offers no PMI-1 or PMIx connection to join the job by; {remedy}"
    )]
    ForeignLauncher { launcher: &'static str, remedy: &'static str },
    #[error(
        "the launcher's connection (PMI_FD={0}) did not reach this process: a wrapper must keep that descriptor \
         open, and a program meant to run on its own needs PMI_FD=-1"
    )]
    LostDescriptor(i32),
    #[error("the launcher's variable {0} is missing or not valid")]
    Variable(&'static str),
    #[error("cannot talk to the launcher: {0}")]
    Io(#[from] io::Error),
    #[error("the launcher answered '{request}' with '{reply}'")]
    Reply { request: String, reply: String },
    #[error("cannot share memory with the other ranks of this host: {0}")]
    NodeMemory(io::Error),
    #[error("'{0}' is not a valid key for the launcher's store")]
    InvalidKey(String),
    #[error("the launcher's store has no value for '{0}'")]
    MissingKey(String),
    #[error("a service's name and its port are together longer than the {0} bytes that the launcher takes")]
    NameTooLong(usize),
    #[error("{0}")]
    Spawn(String),
    #[error("a job that this process spawned has failed")]
    SpawnedJobFailed,
    #[error("cannot start '{}', which a job of one needs to spawn or to publish: {cause}", program.display())]
    NoHelper { program: PathBuf, cause: io::Error },
    #[error("this program was started by a PMIx launcher, whose library must be on LD_LIBRARY_PATH: {0}")]
    NoPmix(libloading::Error),
    #[error("cannot talk to the launcher: {call} failed with {reason}")]
    Pmix { call: &'static str, reason: String },
}
