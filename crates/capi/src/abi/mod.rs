//! Everything that differs between ABIs: constants, the encoding of predefined handles, the status, and data symbols.
//!
//! The rest of the crate is the same for every ABI. Built with `--cfg standard_abi`, it is the standard ABI's library.

#[allow(dead_code, reason = "the header has constants that the library never looks at")]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}
#[cfg_attr(not(standard_abi), path = "mpich.rs")]
#[cfg_attr(standard_abi, path = "standard.rs")]
mod layout;

pub use constants::*;
pub use layout::*;
