//! Asking for memory in such a way that a shortage is an error, and not a signal later on.

use std::os::fd::AsFd;
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::retry_on_intr;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};

/// Reading the limits takes longer than getting this much.
const MODEST_BYTES: usize = 1 << 20;

/// Fails if taking `len` bytes would only wake the kernel's out-of-memory killer.
pub fn check_available(len: usize) -> io::Result<()> {
    let limits = (len > MODEST_BYTES).then(|| [free_on_host(), limit_of_groups()]);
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

/// The tightest limit of this process's control groups. "No limit" is written as `max`, which does not parse.
fn limit_of_groups() -> Option<usize> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let limit = |group| fs::read_to_string(Path::new("/sys/fs/cgroup").join(group).join("memory.max")).ok();
    let groups = Path::new(groups.lines().find_map(|line| line.strip_prefix("0::/"))?).ancestors();
    groups.filter_map(|group| limit(group)?.trim().parse().ok()).min()
}

/// Makes sure that touching a range of a memory file cannot raise `SIGBUS`. Only a kernel that never overcommits refuses
/// a page in that way; with any other the pages are left to their first touch, as those of `malloc` are.
pub fn reserve(file: impl AsFd, offset: usize, len: usize) -> io::Result<()> {
    static OVERCOMMITS: LazyLock<bool> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.trim() != "2"));
    if *OVERCOMMITS {
        return Ok(());
    }
    // A signal undoes the whole call, so a long one might never end under a profiler's timer.
    (0..len).step_by(MODEST_BYTES).try_for_each(|done| {
        let (at, len) = ((offset + done) as u64, MODEST_BYTES.min(len - done) as u64);
        Ok(retry_on_intr(|| fallocate(&file, FallocateFlags::empty(), at, len))?)
    })
}

/// Zeroed pages that last as long as the process, of which only those that are touched take memory.
pub(crate) fn sparse(len: usize) -> io::Result<*mut u8> {
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: the kernel picks an unused place, and the advice is about that alone.
    unsafe {
        let base = mmap_anonymous(std::ptr::null_mut(), len, access, flags)?;
        // A kernel with no huge pages refuses this.
        let _ = madvise(base, len, Advice::LinuxNoHugepage);
        Ok(base.cast())
    }
}
