//! Finds the CUDA driver at run time, and copies to and from its memory. Nothing here knows MPI.
//!
//! A rank never loads or starts the driver: a program that has device memory has done both. Copies pass through pinned
//! memory. Reads run ahead and writes run behind, until [`settle`].

mod devices;
pub mod driver;
mod loader;
mod memory;
mod staging;
mod transfers;

pub use devices::{Device, devices};
pub use driver::{Error, Result};
pub use loader::{is_installed, is_loaded};
pub use memory::{Kind, kind_of};
pub use transfers::{failure, on_failed_read, prepare, read, settle, write};
