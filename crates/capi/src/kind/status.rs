//! Statuses.

use std::ffi::c_void;
use std::ptr::NonNull;

use tutti_core::{Peer, Status};

use super::{Decode, non_null};
use crate::abi;
use crate::failure::{Failure, Result, null_pointer};

/// What a completed operation tells its caller, but for the error.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
}

impl Envelope {
    pub const EMPTY: Self = Self { source: abi::ANY_SOURCE, tag: abi::ANY_TAG, bytes: 0, cancelled: false };
}

impl From<&Status> for Envelope {
    #[inline]
    fn from(status: &Status) -> Self {
        let source = match status.source {
            Peer::Rank(rank) => rank as i32,
            Peer::Any => abi::ANY_SOURCE,
            Peer::Null => abi::PROC_NULL,
        };
        Self {
            source,
            tag: status.tag.unwrap_or(abi::ANY_TAG),
            bytes: status.bytes as u64,
            cancelled: status.cancelled,
        }
    }
}

impl abi::Status {
    #[inline]
    pub fn envelope(&self) -> Envelope {
        let (bytes, cancelled) = self.outcome();
        Envelope { source: self.source, tag: self.tag, bytes, cancelled }
    }

    #[inline]
    pub fn set_envelope(&mut self, Envelope { source, tag, bytes, cancelled }: Envelope) {
        (self.source, self.tag) = (source, tag);
        self.set_outcome(bytes, cancelled);
    }
}

/// A status that the call reads or changes, which therefore cannot be ignored.
pub struct StatusMut(NonNull<abi::Status>);

pub type StatusIn = StatusMut;

impl<C> Decode<*mut C> for StatusMut {
    #[inline(always)]
    unsafe fn decode(raw: *mut C, name: &'static str) -> Result<Self> {
        if raw as isize == abi::STATUS_IGNORE {
            return Err(Failure::new(abi::ERR_ARG, format!("{name} is MPI_STATUS_IGNORE")));
        }
        non_null(raw, name).map(Self)
    }
}

impl StatusMut {
    #[inline]
    pub fn read(&self) -> abi::Status {
        // SAFETY: decoding promised a status.
        unsafe { self.0.read() }
    }

    #[inline]
    pub fn change(&self, change: impl FnOnce(&mut abi::Status)) {
        // SAFETY: decoding promised a status, and the reference ends with this call.
        change(unsafe { &mut *self.0.as_ptr() });
    }
}

/// A place for a status, unless the caller ignores it.
pub struct StatusOut(Option<StatusMut>);

impl Decode<*mut c_void> for StatusOut {
    #[inline(always)]
    unsafe fn decode(raw: *mut c_void, name: &'static str) -> Result<Self> {
        Ok(Self(if raw as isize == abi::STATUS_IGNORE { None } else { Some(StatusMut(non_null(raw, name)?)) }))
    }
}

impl StatusOut {
    /// Leaves the error field alone, as a call that completes one operation must.
    #[inline]
    pub fn set(&self, envelope: Envelope) {
        if let Some(status) = &self.0 {
            status.change(|status| status.set_envelope(envelope));
        }
    }

    /// Sets the status of an operation, and returns the error that it ended with.
    #[inline]
    pub fn give(&self, status: Status) -> Result<()> {
        self.set((&status).into());
        status.error.map_or(Ok(()), |error| Err(error.into()))
    }

    #[inline]
    pub fn set_error(&self, code: i32) {
        if let Some(status) = &self.0 {
            status.change(|status| status.error = code);
        }
    }

    #[inline]
    pub fn set_empty(&self) {
        self.set(Envelope::EMPTY);
        self.set_error(abi::SUCCESS);
    }
}

/// An array of statuses, unless the caller ignores them.
pub struct StatusesOut {
    start: *mut abi::Status,
    name: &'static str,
}

impl Decode<*mut c_void> for StatusesOut {
    #[inline(always)]
    unsafe fn decode(raw: *mut c_void, name: &'static str) -> Result<Self> {
        Ok(Self { start: raw.cast(), name })
    }
}

impl StatusesOut {
    /// The places of `len` statuses.
    #[inline]
    pub fn places(&self, len: usize) -> Result<impl Iterator<Item = StatusOut>> {
        let (start, ignored) = (self.start, self.start as isize == abi::STATUSES_IGNORE);
        if start.is_null() && !ignored && len > 0 {
            return Err(null_pointer(self.name));
        }
        Ok((0..len).map(move |i| StatusOut(NonNull::new(start.wrapping_add(i)).filter(|_| !ignored).map(StatusMut))))
    }
}
