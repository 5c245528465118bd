//! Byte-range locks. They belong to the open file description, so closing another descriptor does not drop them.
//!
//! The kernel sees the threads that share a descriptor as one owner, so they first take turns among themselves.

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::{Condvar, Mutex, MutexGuard};

use rustix::io::retry_on_intr;
use tutti_core::Result;

use super::{Disk, System, cache, os_result};
use crate::Direction;

/// The ranges that this rank's threads have locked or are locking. None overlaps another.
#[derive(Default)]
pub struct Locks {
    held: Mutex<Vec<Range<u64>>>,
    released: Condvar,
}

const SOUND: &str = "no thread panics while it changes the ranges";

impl Locks {
    fn held(&self) -> MutexGuard<'_, Vec<Range<u64>>> {
        self.held.lock().expect(SOUND)
    }

    fn take(&self, range: &Range<u64>) {
        let overlaps = |held: &Range<u64>| held.start < range.end && range.start < held.end;
        self.released.wait_while(self.held(), |held| held.iter().any(overlaps)).expect(SOUND).push(range.clone());
    }

    fn release(&self, range: &Range<u64>) {
        self.held().retain(|held| held != range);
        self.released.notify_all();
    }
}

/// It is never held across an await, so a rank that waits for one waits only for a system call of another's.
#[must_use]
pub struct Lock<'a> {
    disk: &'a Disk,
    range: Range<u64>,
}

impl Disk {
    /// `range` is not empty, and the calling thread holds no other lock.
    pub fn lock(&self, range: Range<u64>, direction: Direction) -> Result<Lock<'_>> {
        self.locks.take(&range);
        let lock = Lock { disk: self, range };
        let kind = if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK };
        self.check("lock", self.set_lock(&lock.range, kind))?;
        if self.system == System::Nfs {
            cache::refresh_delegated(&self.file);
        }
        Ok(lock)
    }

    fn set_lock(&self, range: &Range<u64>, kind: libc::c_int) -> rustix::io::Result<()> {
        let (l_start, l_len) = (range.start as i64, (range.end - range.start) as i64);
        let lock = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
        // SAFETY: this command reads one `flock`.
        retry_on_intr(|| os_result(unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) }))
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // If this fails, the lock goes when the file is closed.
        let _ = self.disk.set_lock(&self.range, libc::F_UNLCK);
        self.disk.locks.release(&self.range);
    }
}
