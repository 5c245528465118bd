//! MPI datatypes and reduction kernels. This crate knows nothing of handles, C or I/O.
//!
//! A [`Datatype`] stays symbolic. Its constructor keeps its arguments, for decoding, and reduces them to a
//! layout of runs, strides and tables. One walk over that layout can start at any byte of the packed stream,
//! and serves packing, unpacking and [`Datatype::runs`] alike.

mod array;
mod basic;
mod construct;
mod copy;
mod datatype;
mod digest;
mod error;
pub mod exact;
mod external;
mod foreign;
mod fortran;
mod layout;
mod op;
mod progression;
mod runs;
mod section;
mod signature;
mod typemap;
mod walk;
mod wire;

pub use array::{Distribution, Order};
pub use basic::Basic;
pub use construct::{Constructor, StructBounds};
pub use datatype::Datatype;
pub use error::{Error, ErrorKind};
pub use fortran::TypeClass;
pub use op::{Kernel, Op};
pub use progression::Progression;
pub use runs::Runs;
pub use section::Section;
