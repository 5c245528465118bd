//! Shared memory that has no name on disk.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::{self, NonNull};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

/// A file of `len` zeros that lives in memory. A page costs nothing until it is touched.
pub fn memory_file(name: &str, len: usize) -> io::Result<OwnedFd> {
    let file = memfd_create(name, MemfdFlags::CLOEXEC)?;
    ftruncate(&file, len as u64)?;
    Ok(file)
}

/// A shared, writable, page-aligned view of a file.
#[derive(Debug)]
pub struct Mapping {
    base: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to the process, and this type gives out only raw pointers into it.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps the first `len` bytes of `file`.
    pub fn new(file: impl AsFd, len: usize) -> io::Result<Self> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let base = unsafe { mmap(ptr::null_mut(), len, access, flags, file, 0)? };
        Ok(Self { base: NonNull::new(base.cast()).expect("mmap never returns null"), len })
    }

    pub fn base(&self) -> *mut u8 {
        self.base.as_ptr()
    }

    pub fn size(&self) -> usize {
        self.len
    }

    /// Gives `bytes` their pages now. If the kernel will not, they get them on first touch.
    pub fn fault_in(&self, bytes: Range<usize>) {
        let start = bytes.start - bytes.start % rustix::param::page_size();
        assert!(bytes.end <= self.len);
        // SAFETY: this advice changes no memory.
        let _ = unsafe { madvise(self.base().add(start).cast(), bytes.end - start, Advice::LinuxPopulateWrite) };
    }

    /// Keeps the mapping out of core dumps, which would fill in every untouched page.
    pub fn hide_from_dumps(&self) {
        // SAFETY: this advice changes no memory. If it is refused, dumps are only larger.
        let _ = unsafe { madvise(self.base().cast(), self.len, Advice::LinuxDontDump) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is the one that `new` mapped.
        let _ = unsafe { munmap(self.base().cast(), self.len) };
    }
}
