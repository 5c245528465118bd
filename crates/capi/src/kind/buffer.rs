//! Choice buffers, and the ranks and tags of messages.

use std::ffi::c_void;

use tutti_core::{Buffer, Peer};
use tutti_datatype::Datatype;

use super::{non_negative, value};
use crate::abi;
use crate::failure::{Failure, Result, refuse};
use crate::state::state;

/// The address of a buffer whose contents a count and a datatype describe.
#[derive(Clone, Copy)]
pub struct Choice {
    pub address: *mut u8,
    pub name: &'static str,
}

pub type SendBuf = Choice;
pub type RecvBuf = Choice;

value!(Choice: *mut c_void = |raw, name| Ok(Choice { address: raw.cast(), name }));

impl Choice {
    pub const FIRST_PAGE: std::ops::Range<isize> = 0..4096;

    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.address as isize == abi::IN_PLACE
    }

    /// The buffer of `count` elements at this address.
    #[inline(always)]
    pub fn of(self, count: usize, datatype: &Datatype) -> Result<Buffer> {
        if self.address.is_null() || self.is_in_place() {
            Self::check_special(self.name, self.is_in_place(), count, datatype)?;
        }
        // SAFETY: the caller of a procedure vouches for its buffers until the operation is complete.
        Ok(unsafe { Buffer::new(self.address, count, datatype) }?)
    }

    /// The same for a message, whose type `TUTTI_CHECK` compares with the other end's.
    #[inline(always)]
    pub fn message(self, count: usize, datatype: &Datatype) -> Result<Buffer> {
        let buffer = self.of(count, datatype)?;
        // SAFETY: it has just been made of these.
        Ok(if state().is_checking.get() { unsafe { buffer.typed(self.address, datatype) } } else { buffer })
    }

    /// Null is also `MPI_BOTTOM`, for a type whose displacements are addresses. No data lies in the first page.
    #[cold]
    fn check_special(name: &str, is_in_place: bool, count: usize, datatype: &Datatype) -> Result<()> {
        let what = if is_in_place { "MPI_IN_PLACE, which it cannot be here" } else { "a null pointer" };
        if count > 0 && datatype.size() > 0 && (is_in_place || Self::FIRST_PAGE.contains(&datatype.true_lb())) {
            return Err(Failure::new(abi::ERR_BUFFER, format!("{name} is {what}, with a count of {count}")));
        }
        Ok(())
    }
}

/// A rank to send to or receive from. The core checks it against the communicator.
pub type Dest = Peer;
pub type Source = Peer;

value!(Peer: i32 = |raw, name| match raw {
    0.. => Ok(Peer::Rank(raw as u32)),
    abi::ANY_SOURCE => Ok(Peer::Any),
    abi::PROC_NULL => Ok(Peer::Null),
    _ => Err(refuse(abi::ERR_RANK, name, raw.into(), "which is negative")),
});

pub struct SendTag(pub i32);

/// `None` is `MPI_ANY_TAG`.
pub struct RecvTag(pub Option<i32>);

value!(SendTag: i32 = |raw, name| non_negative(abi::ERR_TAG, name, raw).map(|_| SendTag(raw)));
value!(RecvTag: i32 = |raw, name| match raw {
    abi::ANY_TAG => Ok(RecvTag(None)),
    _ => non_negative(abi::ERR_TAG, name, raw).map(|_| RecvTag(Some(raw))),
});
