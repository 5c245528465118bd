//! A piece of a local file in memory, where short runs cost a copy each and not a system call.
//!
//! Stores go to the one page cache, so they leave the bytes between them to other writers.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

use super::{Catcher, Disk, HOLE, System};
use crate::Direction;

/// The kernel caches and maps an aligned piece of this size as one page.
pub const HUGE_PAGE: u64 = 2 << 20;

/// Whether a profiler or a file system in user space stands in for libc's reads and writes. It would miss mapped bytes.
static IS_INTERPOSED: LazyLock<bool> = LazyLock::new(|| {
    [libc::pread64 as *const c_void, libc::pwrite64 as *const c_void].into_iter().any(|function| {
        // SAFETY: all zeros is a valid record, and a call that succeeds gives it the path of a loaded object.
        let path = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(function, &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname).to_string_lossy())
        };
        // Before glibc 2.34, libpthread has them too.
        path.is_some_and(|path| !["/libc.so.6", "/libpthread.so.0"].iter().any(|name| path.ends_with(name)))
    })
});

/// Whether a descriptor of this kind may be mapped.
pub fn suits(system: System, is_readable: bool) -> bool {
    system == System::Local && is_readable && !*IS_INTERPOSED
}

struct Mapped(*mut c_void);

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: the range is the one that was mapped.
        let _ = unsafe { munmap(self.0, HUGE_PAGE as usize) };
    }
}

impl Disk {
    /// Whether a mapped read could fill holes, as it does on tmpfs.
    pub fn grows_when_mapped(&self) -> bool {
        self.is_in_memory && self.file.metadata().is_ok_and(|facts| facts.blocks() * 512 < facts.len())
    }

    /// Maps `range`, which lies in one huge page, and gives `copy` the address and the file offset of that page.
    /// Returns false if some of the range could not be had. Plain calls must then move it again, and will tell why.
    pub fn copy_mapped(
        &self,
        catcher: &Catcher,
        range: Range<u64>,
        direction: Direction,
        copy: impl FnOnce(*mut u8, u64),
    ) -> bool {
        // A huge page that is written gets blocks for all its bytes.
        let (access, populate, least_for_huge) = match direction {
            Direction::Read => (ProtFlags::READ, Advice::LinuxPopulateRead, HUGE_PAGE / 2),
            Direction::Write => (ProtFlags::READ | ProtFlags::WRITE, Advice::LinuxPopulateWrite, HUGE_PAGE - HOLE),
        };
        let start = range.start - range.start % HUGE_PAGE;
        assert!(range.end <= start + HUGE_PAGE, "a mapped range lies in one huge page");
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let base =
            unsafe { mmap(std::ptr::null_mut(), HUGE_PAGE as usize, access, MapFlags::SHARED, &self.file, start) };
        let Ok(mapped) = base.map(Mapped) else { return false };
        let (first, end) = ((range.start - start) as usize, (range.end - start) as usize);
        let first = first - first % rustix::param::page_size();
        // SAFETY: the advice changes no byte of the new mapping, which nothing else knows of.
        unsafe {
            if end - first > least_for_huge as usize {
                let _ = madvise(mapped.0, HUGE_PAGE as usize, Advice::LinuxHugepage);
            }
            // Before Linux 5.14 this advice is unknown, and the copy faults the pages in.
            matches!(madvise(mapped.0.byte_add(first), end - first, populate), Ok(()) | Err(Errno::INVAL))
                && catcher.run(mapped.0, || copy(mapped.0.cast(), start))
        }
    }
}
