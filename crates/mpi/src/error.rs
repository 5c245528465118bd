//! What a call can fail with.

use std::fmt;

use tutti_core::Class;

/// The result of a call.
///
/// ```
/// tutti_mpi::testing::run(1, |world| {
///     let greet = || -> tutti_mpi::Result<usize> { world.barrier().map(|()| world.size()) };
///     assert_eq!(greet()?, 1);
///     Ok(())
/// });
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Its text names the call and the cause.
///
/// A collective call with a bad argument also fails on the ranks that would wait for it.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let error = world.send(&[0], 9, 0).unwrap_err();
///     assert_eq!(error.to_string(), "send: dest is 9, but the communicator has 2 ranks");
///     Ok(())
/// });
/// ```
#[derive(Clone)]
pub struct Error {
    call: &'static str,
    cause: tutti_core::Error,
}

/// The kinds of [`Error`].
///
/// ```
/// tutti_mpi::testing::run(1, |world| {
///     world.send(&[1, 2], 0, 0)?;
///     assert_eq!(world.receive_into(&mut [0], 0, 0).unwrap_err().kind(), tutti_mpi::ErrorKind::Truncated);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A rank or a root is not in the communicator.
    Rank,
    /// A tag is negative.
    Tag,
    /// A slice or a message does not have the length that the call needs.
    Length,
    /// A message is longer than the buffer for it.
    Truncated,
    /// An access lies outside a window.
    Range,
    /// Some other argument is wrong.
    Argument,
    /// A file does not exist.
    NotFound,
    /// A file exists already.
    AlreadyExists,
    /// A file may not be used in this way.
    PermissionDenied,
    /// Some other failure of a file.
    Io,
    /// There is not enough memory.
    OutOfMemory,
    /// Anything else. A later version may give such an error a kind of its own.
    Other,
}

impl Error {
    #[cold]
    pub(crate) fn new(call: &'static str, cause: tutti_core::Error) -> Self {
        Self { call, cause }
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        use Class::*;
        match self.cause.class() {
            Rank | Root => ErrorKind::Rank,
            Tag => ErrorKind::Tag,
            Count => ErrorKind::Length,
            Truncate => ErrorKind::Truncated,
            RmaRange | Disp => ErrorKind::Range,
            Arg | Dims | Group | NotSame | Op | RmaSync | Topology | Type => ErrorKind::Argument,
            NoSuchFile => ErrorKind::NotFound,
            FileExists => ErrorKind::AlreadyExists,
            Access | ReadOnly => ErrorKind::PermissionDenied,
            BadFile | FileInUse | Io | NoSpace | Quota => ErrorKind::Io,
            NoMem => ErrorKind::OutOfMemory,
            _ => ErrorKind::Other,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.call, self.cause)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind())
    }
}

impl std::error::Error for Error {}
