//! How `libmpi` drives `libtutti_fine.so`, which keeps each fine-grain rank's state in the C, C++ and Fortran runtimes.

use std::ops::Range;

/// Ranks are counted from 0 in their process. `is_private` is false if they share the program's variables.
///
/// The functions have Rust's ABI, so both libraries must come from one build.
#[repr(C)]
pub struct Runtime {
    /// The memory of which each rank needs a copy, with the values that it starts with.
    pub variables: fn(is_private: bool) -> Vec<Range<usize>>,
    pub start: fn(count: usize, is_private: bool),
    /// Comes before each turn, while the last rank's variables are in place.
    pub turn_to: fn(rank: usize),
    /// A rank calls this before its constructors.
    pub begin: fn(),
    /// A rank calls this when it gets its turn back, to take its signals.
    pub deliver: fn(),
    /// A rank calls this after its destructors.
    pub end: fn(rank: usize),
    /// Comes when all ranks have ended, and leaves the runtimes fit for the process.
    pub finish: fn(),
}
