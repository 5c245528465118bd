//! A piece of a local file in memory, where short runs cost a copy each and not a system call.
//!
//! Stores go to the one page cache, so they leave the bytes between them to other writers. All pages are faulted in by
//! a system call first, which fails where a store would raise `SIGBUS`.

use std::ffi::c_void;
use std::ops::Range;

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

use super::{Disk, System};
use crate::Direction;

/// The kernel caches and maps an aligned piece of this size as one page.
pub const HUGE_PAGE: u64 = 2 << 20;
/// A disk with less to spare is written by system calls alone.
const SPARE_BYTES: u64 = 64 << 20;

pub struct Mapped {
    base: *mut c_void,
    /// The offset of `base` in the file.
    pub start: u64,
}

impl Disk {
    pub fn can_map(&self) -> bool {
        self.system == System::Local && self.is_readable
    }

    pub fn has_room_for(&self, len: u64) -> bool {
        rustix::fs::fstatvfs(&self.file).is_ok_and(|facts| facts.f_bavail * facts.f_frsize > len + SPARE_BYTES)
    }

    /// Maps `range`, which lies in the file and in one huge page. If this is refused, plain calls will tell why.
    pub fn map(&self, range: Range<u64>, direction: Direction) -> Option<Mapped> {
        let (access, populate) = match direction {
            Direction::Read => (ProtFlags::READ, Advice::LinuxPopulateRead),
            Direction::Write => (ProtFlags::READ | ProtFlags::WRITE, Advice::LinuxPopulateWrite),
        };
        let start = range.start - range.start % HUGE_PAGE;
        assert!(range.end <= start + HUGE_PAGE, "a mapped range lies in one huge page");
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let base =
            unsafe { mmap(std::ptr::null_mut(), HUGE_PAGE as usize, access, MapFlags::SHARED, &self.file, start) };
        let mapped = Mapped { base: base.ok()?, start };
        let (first, end) = ((range.start - start) as usize, (range.end - start) as usize);
        let first = first - first % rustix::param::page_size();
        // SAFETY: the advice is for the new mapping, and changes no byte of it.
        unsafe {
            if end - first > HUGE_PAGE as usize / 2 {
                let _ = madvise(mapped.base, HUGE_PAGE as usize, Advice::LinuxHugepage);
            }
            madvise(mapped.base.byte_add(first), end - first, populate).ok()?;
        }
        Some(mapped)
    }
}

impl Mapped {
    pub fn base(&self) -> *mut u8 {
        self.base.cast()
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: the range is the one that `map` mapped.
        let _ = unsafe { munmap(self.base, HUGE_PAGE as usize) };
    }
}
