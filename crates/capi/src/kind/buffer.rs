//! Choice buffers, and the ranks and tags of messages.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tutti_core::{Buffer, Mirror, Peer};
use tutti_datatype::Datatype;
use tutti_sys::sanitizers;

use super::{non_negative, value};
use crate::failure::{Failure, Result, refuse};
use crate::state::state;
use crate::{abi, gpu};

/// The addresses up to this one, counted from -1, get a closer look. `MPI_IN_PLACE` is -1 or 1.
static INSPECTED: AtomicUsize = AtomicUsize::new(2);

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

    /// Has every buffer inspected from now on, if `TUTTI_CHECK`, a sanitizer or a GPU needs that. Returns whether one
    /// of the first two does.
    pub fn review_inspection() -> bool {
        let is_needed = state().is_checking.get() || sanitizers::has_address_sanitizer();
        INSPECTED.fetch_max(if is_needed || gpu::is_watched() { usize::MAX } else { 0 }, Relaxed);
        is_needed
    }

    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.address as isize == abi::IN_PLACE
    }

    /// Whether this needs no closer look. One comparison finds null, `MPI_IN_PLACE` and the jobs that look at all buffers.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.address.addr().wrapping_add(1) > INSPECTED.load(Relaxed)
    }

    /// The buffer of `count` elements at this address.
    #[inline(always)]
    pub fn of(self, count: usize, datatype: &Datatype) -> Result<Buffer> {
        if !self.is_plain() {
            std::hint::cold_path();
            self.check_special(count, datatype)?;
            return Self::inspect(self.address, count, datatype);
        }
        // SAFETY: the caller of a procedure vouches for its buffers until the operation is complete.
        Ok(unsafe { Buffer::new(self.address, count, datatype) }?)
    }

    /// The same for an address that is not special, with its kind of memory and what the tools that watch the program need.
    #[cold]
    pub fn inspect(address: *mut u8, count: usize, datatype: &Datatype) -> Result<Buffer> {
        // SAFETY: as above.
        let buffer = unsafe { Buffer::new(address, count, datatype) }?;
        if sanitizers::has_address_sanitizer() {
            for [address, len] in buffer.runs() {
                sanitizers::check_range(address, len);
            }
        }
        // SAFETY: it has just been made of these.
        gpu::place(if state().is_checking.get() { unsafe { buffer.typed(address, datatype) } } else { buffer })
    }

    /// The same elements, where the processor can reach them.
    pub fn mirror(self, count: usize, datatype: &Datatype) -> Result<Mirror> {
        let buffer = self.of(count, datatype)?;
        // SAFETY: it has just been made of these.
        Ok(unsafe { Mirror::new(buffer, self.address, count, datatype) }?)
    }

    /// Null is also `MPI_BOTTOM`, for a type whose displacements are addresses. No data lies in the first page.
    #[cold]
    pub fn check_special(self, count: usize, datatype: &Datatype) -> Result<()> {
        let (name, is_in_place) = (self.name, self.is_in_place());
        let is_bad = is_in_place || self.address.is_null() && Self::FIRST_PAGE.contains(&datatype.true_lb());
        let what = if is_in_place { "MPI_IN_PLACE, which it cannot be here" } else { "a null pointer" };
        if count > 0 && datatype.size() > 0 && is_bad {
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
