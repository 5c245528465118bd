//! Everything that differs between ABIs: constants, the encoding of predefined handles, the status, and data symbols.
//!
//! The rest of the crate is the same for every ABI. The build script sets `cfg(abi)` by the name of the package.

#[allow(dead_code, reason = "the header has constants that the library never looks at")]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}
#[cfg_attr(abi = "mpich", path = "mpich/mod.rs")]
#[cfg_attr(abi = "standard", path = "standard.rs")]
#[cfg_attr(abi = "open_mpi", path = "open_mpi/mod.rs")]
mod layout;
#[cfg(not(abi = "open_mpi"))]
mod plain;

pub use constants::*;
pub use layout::*;

/// The language of a user's function that the library calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Fortran,
    /// By `MPI_KEYVAL_CREATE`, whose functions take values of the default kind.
    OldFortran,
}

impl Language {
    /// A handle as such a function takes it. One that is narrower than a pointer is the low end of this.
    pub fn handle(self, handle: Handle) -> usize {
        if self == Self::C { export(handle) as usize } else { to_fortran(handle) as u32 as usize }
    }
}
