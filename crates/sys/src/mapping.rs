//! Shared memory that has no name on disk.

use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::ptr::{self, NonNull};

use rustix::fs::{MemfdFlags, fstat, ftruncate, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

use crate::limits;
use crate::segment::Segment;

/// Zeroed memory that processes can [hand over](crate::handover) and map. A page costs nothing until it is touched.
#[derive(Debug)]
pub enum SharedMemory {
    File(OwnedFd),
    /// For more bytes than a file may hold.
    Segment(Segment),
}

impl SharedMemory {
    /// At least one byte is made, since nothing empty can be mapped.
    pub fn new(name: &str, len: usize) -> io::Result<Self> {
        let len = len.max(1);
        if let Err(limit) = limits::check_file_size(len as u64) {
            let explain = |cause| io::Error::other(format!("{limit}, and System V refuses {len} bytes: {cause}"));
            return Segment::new(len).map(Self::Segment).map_err(explain);
        }
        let file = memfd_create(name, MemfdFlags::CLOEXEC)?;
        ftruncate(&file, len as u64)?;
        Ok(Self::File(file))
    }

    pub fn size(&self) -> io::Result<usize> {
        match self {
            Self::File(file) => Ok(fstat(file)?.st_size as usize),
            Self::Segment(segment) => Ok(segment.size()),
        }
    }
}

/// A writable, page-aligned view of all of a [`SharedMemory`].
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
    pub fn new(memory: &SharedMemory) -> io::Result<Self> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::NORESERVE);
        let len = memory.size()?;
        let base = match memory {
            // SAFETY: the kernel picks the address, so no existing memory is replaced.
            SharedMemory::File(file) => unsafe { mmap(ptr::null_mut(), len, access, flags, file, 0) }
                .map_err(|cause| limits::explain_mapping(cause.into(), len))?,
            SharedMemory::Segment(segment) => segment.attach()?,
        };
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
