//! System V shared memory, to which the limit on the size of files does not apply.

use std::ffi::{c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::{fs, io, ptr};

use rustix::mm::munmap;
use rustix::param::page_size;

use crate::limits;

/// A segment of zeros that ends when no process has it attached. This value keeps its first page attached.
#[derive(Debug)]
pub struct Segment {
    id: c_int,
    len: usize,
    first_page: *mut c_void,
}

// SAFETY: the page belongs to the process, and is never read or written through this type.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

/// The IPC namespace, the number in it, and the length.
pub(crate) type Name = [u64; 3];

fn namespace() -> u64 {
    fs::metadata("/proc/self/ns/ipc").map_or(0, |link| link.ino())
}

fn attach(id: c_int, len: usize) -> io::Result<*mut c_void> {
    // SAFETY: the kernel picks the address, so no existing memory is replaced.
    let base = unsafe { libc::shmat(id, ptr::null(), 0) };
    if base as isize == -1 { Err(limits::explain_mapping(io::Error::last_os_error(), len)) } else { Ok(base) }
}

impl Segment {
    pub(crate) fn new(len: usize) -> io::Result<Self> {
        // SAFETY: the call touches no memory of this process.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, len, libc::SHM_NORESERVE | 0o600) };
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let segment = Self::hold(id, len);
        // Linux lets others attach a removed segment until its last user has gone, so a crash leaves nothing behind.
        // SAFETY: this command takes no buffer.
        unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
        segment
    }

    /// The segment of this name, which another process must still hold.
    pub(crate) fn open([its_namespace, id, len]: Name) -> io::Result<Self> {
        if its_namespace != namespace() {
            let why = "with the size of files limited (ulimit -f), the processes must be in one IPC namespace";
            return Err(io::Error::other(why));
        }
        Self::hold(id as c_int, len as usize)
    }

    fn hold(id: c_int, len: usize) -> io::Result<Self> {
        let segment = Self { id, len, first_page: attach(id, len)? };
        if len > page_size() {
            // SAFETY: the range is the rest of what has just been attached.
            unsafe { munmap(segment.first_page.byte_add(page_size()), len - page_size())? };
        }
        Ok(segment)
    }

    pub(crate) fn name(&self) -> Name {
        [namespace(), self.id as u64, self.len as u64]
    }

    pub(crate) fn size(&self) -> usize {
        self.len
    }

    /// Maps all of it, until `munmap`.
    pub(crate) fn attach(&self) -> io::Result<*mut c_void> {
        attach(self.id, self.len)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: the page is the one that `hold` kept.
        let _ = unsafe { munmap(self.first_page, page_size()) };
    }
}
