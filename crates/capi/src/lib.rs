//! The C interface of Tutti. Only this crate knows C.
//!
//! A procedure is one function with `#[mpi(...)]`, from which `tutti-gen` makes its exports and its line of `mpi.h`;
//! that crate's documentation has the grammar. The types of its parameters are the [`kind`]s, and the objects that
//! the chapters define. Whatever differs between ABIs is in [`abi`].
//!
//! Bodies run inside [`state::GATE`]. The core lets go of it while a call blocks, and so do we around every callback
//! of the user's, so no `RefCell` may be borrowed across either.

#![allow(clippy::unnecessary_cast, reason = "the width of a handle depends on the ABI")]

mod abi;
mod failure;
mod fast_path;
mod kind;
mod state;
mod table;

mod attribute;
mod collective;
mod comm;
mod datatype;
mod dynamic;
mod environment;
mod errhandler;
mod error_class;
mod error_code;
mod error_message;
mod fault;
mod file;
mod fine;
mod fortran_status;
mod gpu;
mod group;
mod info;
mod interop;
mod leftovers;
mod lifetime;
mod op;
mod p2p;
mod request;
mod session;
mod status;
mod tool;
mod topo;
mod trace;
mod window;
