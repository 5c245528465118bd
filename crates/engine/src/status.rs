//! Who a message is for or from, and how an operation ended.

use crate::Error;

/// The other end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// A rank of the communicator; on an intercommunicator, of its remote group.
    Rank(u32),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Null,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: Peer,
    /// `None` is `MPI_ANY_TAG`.
    pub tag: Option<i32>,
    /// How much was received.
    pub bytes: usize,
    pub cancelled: bool,
    pub error: Option<Error>,
}

impl Status {
    /// The standard's empty status.
    pub const EMPTY: Self = Self { source: Peer::Any, tag: None, bytes: 0, cancelled: false, error: None };
    /// The status of a receive from `MPI_PROC_NULL`.
    pub const NULL: Self = Self { source: Peer::Null, tag: None, bytes: 0, cancelled: false, error: None };

    #[inline]
    pub fn of(source: u32, tag: i32, bytes: usize) -> Self {
        Self { source: Peer::Rank(source), tag: Some(tag), bytes, cancelled: false, error: None }
    }

    /// Moves the error, if there is one, out of the status.
    #[inline]
    pub fn into_result(mut self) -> Result<Self, Error> {
        self.error.take().map_or(Ok(self), Err)
    }
}

impl From<Result<(), Error>> for Status {
    fn from(result: Result<(), Error>) -> Self {
        Self { error: result.err(), ..Self::EMPTY }
    }
}
