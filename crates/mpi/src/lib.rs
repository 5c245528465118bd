//! MPI for Rust: safe, typed, and with no C library.
//!
//! ```
//! use tutti_mpi::op::Sum;
//!
//! tutti_mpi::run(|world| {
//!     let total = world.all_reduce(world.rank(), Sum)?;
//!     println!("I am rank {} of {}, and the ranks add up to {total}", world.rank(), world.size());
//!     Ok(())
//! });
//! ```
//!
//! Start the program with `mpiexec` or `srun`, or by itself as a job of one rank.
//!
//! | For | See |
//! |---|---|
//! | Starting and ending a rank | [`run`], [`Session`] |
//! | What can be sent | [`Data`](trait@Data), [`Complex`], [`Stride`] |
//! | Messages, collectives and new communicators | [`Comm`], [`op`], [`Group`] |
//! | Nonblocking calls and `.await` | [`Start`], [`Request`] |
//! | The same operation many times | [`Prepare`], [`Persistent`], [`PartitionedSend`] |
//! | Sums whose bits never change | [`Comm::sum_exact`], [`op::ExactSum`] |
//! | Intercommunicators and other jobs | [`Comm::bridge`], [`Comm::spawn`], [`Port`] |
//! | Topologies | [`Comm::grid`], [`Comm::graph`] |
//! | One-sided communication | [`Window`] |
//! | Parallel files | [`File`] |
//! | Several ranks inside `cargo test` | [`testing`] |
//!
//! All handles are [`Send`] and [`Sync`], as under `MPI_THREAD_MULTIPLE`. Dropping one frees it, and but for the
//! last [`Session`] never waits for another rank.

#![warn(missing_docs)]

mod buffer;
mod collective;
mod comm;
mod data;
mod error;
mod file;
mod group;
mod inter;
mod job;
mod lifetime;
mod message;
#[cfg(doctest)]
mod misuse;
pub mod op;
mod partitioned;
mod persistent;
mod reactor;
mod request;
mod session;
mod start;
mod stride;
pub mod testing;
mod topology;
mod window;

pub use buffer::{Buffer, BufferMut};
pub use comm::Comm;
pub use data::Data;
#[doc(hidden)]
pub use data::Layout as __Layout;
pub use error::{Error, ErrorKind, Result};
pub use file::{Access, File};
pub use group::Group;
pub use inter::{Port, Root};
pub use lifetime::run;
pub use message::{Mode, Source, Status, Tag};
#[doc(no_inline)]
pub use num_complex::Complex;
pub use partitioned::{Arrivals, Partition, PartitionedReceive, PartitionedSend};
pub use persistent::{Persistent, Prepare};
pub use request::{Request, block_on};
pub use session::Session;
pub use start::Start;
pub use stride::Stride;
pub use topology::{Grid, balanced_dims};
pub use tutti_mpi_derive::Data;
pub use window::{Epoch, Lock, Window};

/// A number for the core. One that is too large stays too large, so that the core refuses it.
#[inline(always)]
fn narrow(number: usize) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}
