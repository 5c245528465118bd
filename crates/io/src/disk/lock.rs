//! Byte-range locks. They belong to the open file description, so closing another descriptor does not drop them.

use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::io::retry_on_intr;
use tutti_core::Result;

use super::{Disk, os_result};
use crate::Direction;

/// It is never held across an await, so a rank that waits for one waits only for a system call of another's.
#[must_use]
pub struct Lock<'a> {
    disk: &'a Disk,
    range: Range<u64>,
}

impl Disk {
    /// Gives nothing while another lock is held, which must cover `range`.
    pub fn lock(&self, range: Range<u64>, direction: Direction) -> Result<Option<Lock<'_>>> {
        if self.is_locked.get() || range.is_empty() {
            return Ok(None);
        }
        let kind = if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK };
        self.check("lock", self.set_lock(&range, kind))?;
        self.is_locked.set(true);
        Ok(Some(Lock { disk: self, range }))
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
        self.disk.is_locked.set(false);
    }
}
