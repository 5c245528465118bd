//! MPI-IO. This crate knows nothing of handles or C.
//!
//! A call becomes a [`pattern`] of file bytes and a buffer. One rank moves them by itself ([`independent`]), or the
//! ranks hand them to aggregators ([`collective`]). Only [`disk`] talks to the kernel, and never inside the gate.

mod access;
mod collective;
mod disk;
mod file;
mod hints;
mod independent;
mod mode;
mod ordered;
mod pattern;
mod pointer;
mod representation;
mod team;
mod view;

pub use access::{Direction, Position};
pub use disk::delete;
pub use file::File;
pub use mode::Mode;
pub use pointer::Whence;
pub use representation::{Converter, Data, Representation};
pub use view::ViewSpec;
