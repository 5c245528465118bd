//! How a process learns of its job from a launcher.
//!
//! [`Job`] is all that the library sees: who it is, where the other ranks are, and a small key-value
//! store for exchanging addresses. [`wire`] is the PMI-1 format, which `mpiexec` shares.

mod client;
mod detect;
mod error;
mod job;
mod nodes;
pub mod wire;

pub use error::{Error, Result};
pub use job::{Job, abort_status};
pub use nodes::NodeMap;
