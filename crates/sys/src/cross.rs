//! Copying straight between the memory of two processes.

use std::{fs, io};

use libc::{c_ulong, iovec, pid_t, ssize_t};
use rustix::process::{PTracer, Pid, getppid, set_ptracer};

type Call = unsafe extern "C" fn(pid_t, *const iovec, c_ulong, *const iovec, c_ulong, c_ulong) -> ssize_t;

/// An address and a length, laid out as an `iovec` is.
pub type Run = [usize; 2];

/// What a copy does to the other process's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    fn call(self) -> Call {
        if self == Self::Read { libc::process_vm_readv } else { libc::process_vm_writev }
    }
}

/// In place of a pid, this names the calling process. Its memory is copied with no help or check from the kernel.
pub const THIS_PROCESS: u32 = u32::MAX;

/// Lets the launcher's other descendants copy to and from this process, which Yama otherwise forbids.
pub fn admit_other_ranks() {
    if let Some(parent) = getppid() {
        // A kernel without Yama refuses the call, and needs none.
        let _ = set_ptracer(PTracer::ProcessID(first_outside_rank(parent)));
    }
}

/// Goes up from `process` past the wrappers of a rank, which are those that were started with its number.
fn first_outside_rank(mut process: Pid) -> Pid {
    let parent_in_rank = |process: Pid| {
        let read = |file| fs::read(format!("/proc/{}/{file}", process.as_raw_pid())).ok();
        let is_rank = |entry: &[u8]| entry.starts_with(b"PMI_RANK=") || entry.starts_with(b"PMIX_RANK=");
        read("environ")?.split(|&byte| byte == 0).find(|entry| is_rank(entry))?;
        let status = read("status")?;
        Pid::from_raw(String::from_utf8_lossy(&status).split_once("\nPPid:\t")?.1.lines().next()?.parse().ok()?)
    };
    while let Some(parent) = parent_in_rank(process) {
        process = parent;
    }
    process
}

/// Why the ranks of this host cannot copy between each other, if they cannot.
pub fn hindrance() -> Option<String> {
    let (from, mut to) = (0_u8, 0_u8);
    // SAFETY: it is one byte at each end.
    if let Err(cause) = unsafe { read(std::process::id(), &raw const from as usize, &mut to, 1) } {
        return Some(format!("process_vm_readv: {cause}"));
    }
    let scope: u32 = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok()?.trim().parse().ok()?;
    (scope > 1).then(|| format!("kernel.yama.ptrace_scope is {scope}"))
}

/// Copies `len` bytes from `remote` in process `pid` to `local`.
///
/// # Safety
/// `local` must be valid for writing `len` bytes, and in [`THIS_PROCESS`] so must `remote` for reading.
pub unsafe fn read(pid: u32, remote: usize, local: *mut u8, len: usize) -> io::Result<()> {
    // SAFETY: passed on to the caller.
    unsafe { copy(Direction::Read, pid, remote, local, len) }
}

/// Copies `len` bytes from `local` to `remote` in process `pid`.
///
/// # Safety
/// That process must have offered the range for writing.
pub unsafe fn write(pid: u32, remote: usize, local: *const u8, len: usize) -> io::Result<()> {
    // SAFETY: passed on to the caller; the local range is only read.
    unsafe { copy(Direction::Write, pid, remote, local.cast_mut(), len) }
}

/// Copies between `runs` of process `pid`, of which there are at most 1024, and as many contiguous bytes at `local`.
///
/// # Safety
/// As for [`read`] or [`write`].
pub unsafe fn copy_runs(pid: u32, direction: Direction, runs: &[Run], local: *mut u8) -> io::Result<()> {
    if runs.len() == 1 || pid == THIS_PROCESS {
        let mut local = local;
        for &[remote, len] in runs {
            // SAFETY: passed on to the caller.
            unsafe { copy(direction, pid, remote, local, len) }?;
            local = local.wrapping_add(len);
        }
        return Ok(());
    }
    let here = iovec { iov_base: local.cast(), iov_len: runs.iter().map(|[_, len]| len).sum() };
    // SAFETY: as in `copy`.
    match unsafe { direction.call()(pid as pid_t, &here, 1, runs.as_ptr().cast(), runs.len() as c_ulong, 0) } {
        ..0 => Err(io::Error::last_os_error()),
        moved if moved as usize == here.iov_len => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

unsafe fn copy(direction: Direction, pid: u32, remote: usize, local: *mut u8, len: usize) -> io::Result<()> {
    if pid == THIS_PROCESS {
        let (from, to) = if direction == Direction::Read { (remote as _, local) } else { (local, remote as _) };
        // SAFETY: within one process, the caller vouches for both ranges.
        unsafe { std::ptr::copy(from, to, len) };
        return Ok(());
    }
    let mut done = 0;
    // One call moves at most 2 GiB.
    while done < len {
        let here = iovec { iov_base: local.wrapping_add(done).cast(), iov_len: len - done };
        let there = iovec { iov_base: (remote + done) as *mut _, iov_len: len - done };
        // SAFETY: the kernel checks both ranges, and the caller vouches for the one that is written.
        match unsafe { direction.call()(pid as pid_t, &here, 1, &there, 1, 0) } {
            moved if moved > 0 => done += moved as usize,
            _ => return Err(io::Error::last_os_error()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_launcher_is_found_above_two_wrappers() {
        let mut wrapper = Command::new("sh");
        wrapper.args(["-c", "sh -c 'echo $$; read end'; true"]).env("PMI_RANK", "3");
        let mut wrapper = wrapper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let inner = BufReader::new(wrapper.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let found = first_outside_rank(Pid::from_raw(inner.parse().unwrap()).unwrap());
        wrapper.wait().unwrap();
        assert_eq!(found, rustix::process::getpid());
    }
}
