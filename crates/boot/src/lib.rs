//! How a process learns of its job from a launcher.
//!
//! [`Job`] is all that the library sees: who it is, where the other ranks are, and a small key-value
//! store for exchanging addresses. It also spawns jobs and publishes names.
//! [`wire`] and [`spawn`] are the PMI-1 format, which `mpiexec` shares.

mod abort;
mod alone;
pub mod callback;
mod client;
mod detect;
mod error;
mod hydra;
mod job;
mod nodes;
pub mod picture;
mod pmix;
pub mod python;
pub mod spawn;
pub mod stack;
pub mod status;
pub mod watch;
pub mod wire;

pub use abort::{abort, abort_status, format_into};
pub use error::{Error, Result};
pub use job::Job;
pub use nodes::{NodeId, NodeMap};
pub use spawn::Command;

/// The setting by which `mpiexec` passes on `-initial-errhandler` and its spawn key.
pub const INITIAL_ERRHANDLER: &str = "TUTTI_INITIAL_ERRHANDLER";
