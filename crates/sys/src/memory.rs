//! Asking for memory in such a way that a shortage is an error, and not a signal later on.

use std::sync::LazyLock;
use std::{fs, io};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::retry_on_intr;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};

use crate::{SharedMemory, cgroup, limits};

/// Reading the limits takes longer than getting this much.
const MODEST_BYTES: usize = 1 << 20;

/// Fails if taking `len` bytes would only wake the kernel's out-of-memory killer.
pub fn check_available(len: usize) -> io::Result<()> {
    let limits = (len > MODEST_BYTES).then(|| [free_on_host(), cgroup::memory_limit()]);
    match limits.into_iter().flatten().flatten().min() {
        Some(limit) if len > limit => {
            Err(io::Error::new(io::ErrorKind::OutOfMemory, format!("{len} bytes are wanted and {limit} are free")))
        }
        _ => Ok(()),
    }
}

fn free_on_host() -> Option<usize> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let kib = |key| text.split_once(key)?.1.split_whitespace().next()?.parse::<usize>().ok();
    Some((kib("MemAvailable:")? + kib("SwapFree:")?) << 10)
}

/// Makes sure that touching a range of `memory` cannot raise `SIGBUS`. Only a kernel that never overcommits refuses
/// a page in that way; with any other the pages are left to their first touch, as those of `malloc` are.
pub fn reserve(memory: &SharedMemory, offset: usize, len: usize) -> io::Result<()> {
    static OVERCOMMITS: LazyLock<bool> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.trim() != "2"));
    // Such a kernel has counted all of a segment when it was made.
    let SharedMemory::File(file) = memory else { return Ok(()) };
    if *OVERCOMMITS {
        return Ok(());
    }
    // A signal undoes the whole call, so a long one might never end under a profiler's timer.
    (0..len).step_by(MODEST_BYTES).try_for_each(|done| {
        let (at, len) = ((offset + done) as u64, MODEST_BYTES.min(len - done) as u64);
        Ok(retry_on_intr(|| fallocate(file, FallocateFlags::empty(), at, len))?)
    })
}

/// Zeroed pages that last as long as the process, of which only those that are touched take memory.
pub(crate) fn sparse(len: usize) -> io::Result<*mut u8> {
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: the kernel picks an unused place, and the advice is about that alone.
    unsafe {
        let base = mmap_anonymous(std::ptr::null_mut(), len, access, flags)
            .map_err(|cause| limits::explain_mapping(cause.into(), len))?;
        // A kernel with no huge pages refuses this.
        let _ = madvise(base, len, Advice::LinuxNoHugepage);
        Ok(base.cast())
    }
}
