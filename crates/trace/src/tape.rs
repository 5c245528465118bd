//! A file that is appended to through a mapped window. What has been written outlives the process, however that ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{Ordering, compiler_fence};

use memmap2::{MmapMut, MmapOptions};
use serde::Serialize;
use tutti_sys::limits;

const WINDOW: usize = 256 << 10;
/// No entry is longer.
pub const ENTRY_MAX: usize = 8 << 10;

pub struct Tape {
    pub file: File,
    window: Option<MmapMut>,
    /// Where the window starts in the file, and how much of it is used.
    offset: u64,
    used: usize,
}

impl Tape {
    /// Continues `file` at `offset`.
    pub fn new(file: File, offset: u64) -> Self {
        Self { file, window: None, offset, used: 0 }
    }

    /// The first byte of an entry must not be zero. It is stored last, so a crash leaves no part of one.
    #[inline(always)]
    pub fn append(&mut self, entry: &impl Serialize) -> io::Result<()> {
        let room = match &mut self.window {
            Some(window) if self.used + ENTRY_MAX <= window.len() => &mut window[self.used..],
            _ => Self::slide(&self.file, &mut self.window, &mut self.offset, &mut self.used)?,
        };
        let cursor = Cursor { room, first: 0, len: 0 };
        self.used += postcard::serialize_with_flavor(entry, cursor).map_err(io::Error::other)?;
        Ok(())
    }

    #[cold]
    fn slide<'a>(
        file: &File,
        window: &'a mut Option<MmapMut>,
        offset: &mut u64,
        used: &mut usize,
    ) -> io::Result<&'a mut [u8]> {
        (*window, *offset, *used) = (None, *offset + *used as u64, 0);
        limits::check_file_size(*offset + ENTRY_MAX as u64)?;
        let len = limits::file_size().saturating_sub(*offset).min(WINDOW as u64) as usize;
        // Writing finds a full disk as an error, where a store into a hole would find it as SIGBUS.
        file.write_all_at(&vec![0; len], *offset)?;
        // SAFETY: the file is this process's own, and only this window changes these bytes.
        Ok(window.insert(unsafe { MmapOptions::new().offset(*offset).len(len).map_mut(file) }?))
    }

    /// Cuts off the room that has not been used.
    pub fn trim(&mut self) -> io::Result<()> {
        self.window = None;
        self.file.set_len(self.offset + self.used as u64)
    }
}

/// Writes an entry in place, holding back its first byte.
struct Cursor<'a> {
    room: &'a mut [u8],
    first: u8,
    len: usize,
}

impl postcard::ser_flavors::Flavor for Cursor<'_> {
    type Output = usize;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        match self.len {
            0 => self.first = byte,
            at => *self.room.get_mut(at).ok_or(postcard::Error::SerializeBufferFull)? = byte,
        }
        self.len += 1;
        Ok(())
    }

    #[inline(always)]
    fn finalize(self) -> postcard::Result<usize> {
        compiler_fence(Ordering::Release);
        self.room[0] = self.first;
        Ok(self.len)
    }
}
