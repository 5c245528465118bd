//! Strings.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use super::{Decode, non_null};
use crate::failure::Result;

/// A string that the caller passes in, which need not be UTF-8.
pub struct Text(pub Vec<u8>);

impl Decode<*mut c_void> for Text {
    unsafe fn decode(raw: *mut c_void, name: &'static str) -> Result<Self> {
        // SAFETY: the caller promises a string that ends with a zero.
        Ok(Self(unsafe { CStr::from_ptr(non_null::<c_char, _>(raw, name)?.as_ptr()) }.to_bytes().into()))
    }
}

impl Text {
    /// The name of an object, in which trailing blanks mean nothing.
    pub fn into_object_name(mut self) -> Vec<u8> {
        self.0.truncate(self.0.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1));
        self.0
    }
}

/// Room for a string. It may be null if the caller says that there is no room.
pub struct TextOut {
    start: *mut c_void,
    name: &'static str,
}

impl Decode<*mut c_void> for TextOut {
    unsafe fn decode(start: *mut c_void, name: &'static str) -> Result<Self> {
        Ok(Self { start, name })
    }
}

impl TextOut {
    pub fn is_null(&self) -> bool {
        self.start.is_null()
    }

    /// Writes as much of `text` as fits in `room` bytes with its closing zero, and returns that length.
    pub fn write(&self, text: impl AsRef<[u8]>, room: i32) -> Result<i32> {
        let Some(longest) = usize::try_from(room).ok().and_then(|room| room.checked_sub(1)) else { return Ok(0) };
        let (text, start): (_, NonNull<u8>) = (text.as_ref(), non_null(self.start, self.name)?);
        let len = text.len().min(longest);
        // SAFETY: decoding promised the room that the standard gives for this parameter, and `len < room`.
        unsafe {
            start.as_ptr().copy_from_nonoverlapping(text.as_ptr(), len);
            start.add(len).write(0);
        }
        Ok(len as i32)
    }
}

/// A parameter that the library does not look at.
pub struct Ignored;

/// The program's arguments. The library asks the system for them, so that every language gets the same answer.
pub type Argc = Ignored;
pub type Argv = Ignored;
pub type Arguments = Ignored;

impl<C> Decode<*mut C> for Ignored {
    unsafe fn decode(_: *mut C, _: &'static str) -> Result<Self> {
        Ok(Self)
    }
}
