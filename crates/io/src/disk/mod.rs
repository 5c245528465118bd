//! One rank's descriptor of a file, and the system calls on it.
//!
//! Any of them may take long, so they are made outside the gate, and several threads may be in them at once. Those that
//! open, read, write, resize, sync and close go through libc, where profilers look for them.

mod cache;
mod lock;
mod lustre;
mod mapped;
mod name;
mod sigbus;

use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

pub use lock::Lock;
pub use mapped::HUGE_PAGE;
pub use name::{delete, remove, without_prefix};
use rustix::fs::FsWord;
use rustix::io::{Errno, retry_on_intr};
pub use sigbus::Catcher;
use tutti_core::{Class, Error, Result};

use crate::Direction;

/// A gap of this many bytes between the runs of a write gets no blocks.
pub const HOLE: u64 = 32 << 10;
/// A disk with less to spare gives blocks only to the bytes that are written.
const SPARE_BYTES: u64 = 64 << 20;
/// Fewer bytes than this are not worth the call that gives them their blocks.
const BULK_BYTES: u64 = 256 << 10;

/// How a file is dealt to its servers. Zero is unknown.
#[derive(Clone, Copy, Default)]
pub struct Striping {
    pub unit: u64,
    pub factor: u64,
}

impl Striping {
    /// A factor that may be asked for, and is never found.
    pub const ALL_SERVERS: u64 = u64::MAX;
}

/// GPFS, BeeGFS and CephFS, which lock and place whole blocks, and give their size as `st_blksize`.
const OF_BLOCKS: [FsWord; 3] = [0x4750_4653, 0x1983_0326, 0x00c3_6400];

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum System {
    /// It has one page cache, and a block that has been given room is rewritten where it is.
    Local,
    Nfs,
    Lustre,
    Other,
}

impl System {
    fn of(magic: Option<FsWord>) -> Self {
        match magic {
            Some(libc::EXT4_SUPER_MAGIC | libc::XFS_SUPER_MAGIC | libc::TMPFS_MAGIC) => Self::Local,
            Some(libc::NFS_SUPER_MAGIC) => Self::Nfs,
            Some(lustre::SUPER_MAGIC) => Self::Lustre,
            _ => Self::Other,
        }
    }

    /// Where a new file at `path` would be.
    fn of_new_file(path: &Path) -> Self {
        Self::of(path::absolute(path).ok().and_then(|path| Some(rustix::fs::statfs(path.parent()?).ok()?.f_type)))
    }
}

pub struct Disk {
    file: fs::File,
    /// As the user gave it.
    name: PathBuf,
    pub system: System,
    pub is_readable: bool,
    pub can_map: bool,
    is_regular: bool,
    /// Whether `ulimit -f` set no limit when it was last read.
    was_unlimited: AtomicBool,
    /// Whether it is on tmpfs.
    is_in_memory: bool,
    locks: lock::Locks,
}

#[cold]
fn failure(action: &str, name: &Path, cause: io::Error) -> Error {
    let class = match Errno::from_io_error(&cause) {
        Some(Errno::NOENT) => Class::NoSuchFile,
        Some(Errno::EXIST) => Class::FileExists,
        Some(Errno::ACCESS | Errno::PERM) => Class::Access,
        Some(Errno::ROFS) => Class::ReadOnly,
        Some(Errno::NOSPC) => Class::NoSpace,
        Some(Errno::DQUOT) => Class::Quota,
        Some(Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP) => Class::BadFile,
        Some(Errno::BUSY | Errno::TXTBSY) => Class::FileInUse,
        _ => Class::Io,
    };
    Error::new(class, format_args!("cannot {action} '{}': {cause}", name.display()))
}

impl Disk {
    fn check<T>(&self, action: &str, outcome: Result<T, impl Into<io::Error>>) -> Result<T> {
        outcome.map_err(|cause| failure(action, &self.name, cause.into()))
    }

    /// The striping of a file on a parallel file system, if it tells. Blocks count only where no unit is `wanted`.
    pub fn striping(&self, wanted: Striping) -> Option<Striping> {
        if self.system == System::Lustre {
            return lustre::striping(&self.file);
        }
        let has_blocks = wanted.unit == 0 && OF_BLOCKS.contains(&rustix::fs::fstatfs(&self.file).ok()?.f_type);
        Some(Striping { unit: self.file.metadata().ok().filter(|_| has_blocks)?.blksize(), ..wanted })
    }

    /// The size now, with what other hosts have written.
    pub fn size(&self) -> Result<u64> {
        if self.system == System::Nfs {
            cache::refresh_delegated(&self.file);
        }
        if matches!(self.system, System::Nfs | System::Other) {
            cache::refresh_size(&self.file);
        }
        Ok(self.check("get the size of", self.file.metadata())?.len())
    }

    /// Fails if `ulimit -f` forbids the file to reach `end`. The kernel's answer to that is `SIGXFSZ`, which kills.
    pub fn check_limit(&self, action: &str, end: u64) -> Result<()> {
        let limit = if self.is_regular { tutti_sys::limits::file_size() } else { u64::MAX };
        self.was_unlimited.store(limit == u64::MAX, Ordering::Relaxed);
        if end <= limit {
            return Ok(());
        }
        let cause = format!("File too large: it would have {end} bytes, and `ulimit -f` allows {limit}");
        self.check(action, Err(io::Error::other(cause)))
    }

    /// Whether a write of `len` bytes needs [`Self::check_limit`], which would add a fifth to the time of a short one.
    pub fn may_meet_limit(&self, len: usize) -> bool {
        len >= 4096 || !self.was_unlimited.load(Ordering::Relaxed)
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        // Asking also matters to an NFS client, which does not pass on a change to the size that it has cached.
        if size > self.size()? {
            self.check_limit("resize", size)?;
        }
        self.check("resize", self.file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        if size > self.size()? {
            self.check_limit("preallocate", size)?;
        }
        match self.fallocate(0..size) {
            _ if size == 0 => Ok(()),
            Err(Errno::OPNOTSUPP) => self.append_zeros(size),
            outcome => self.check("preallocate", outcome),
        }
    }

    fn fallocate(&self, range: Range<u64>) -> rustix::io::Result<()> {
        let (start, len) = (range.start as i64, (range.end - range.start) as i64);
        // SAFETY: the call touches no memory.
        retry_on_intr(|| os_result(unsafe { libc::fallocate(self.file.as_raw_fd(), 0, start, len) }))
    }

    fn append_zeros(&self, size: u64) -> Result<()> {
        // Every write on NFS takes a lock, so none can come between finding the end and writing there.
        let _lock = (self.system == System::Nfs).then(|| self.lock(0..size, Direction::Write)).transpose()?;
        let zeros = vec![0; 1 << 20];
        let write = |at| self.write(at, &zeros[..zeros.len().min((size - at) as usize)]);
        (self.size()?..size).step_by(zeros.len()).try_for_each(write)
    }

    /// Whether [`Self::allocate`] may be worth a call for `len` bytes.
    pub fn allocates(&self, len: u64) -> bool {
        self.system == System::Local && len >= BULK_BYTES
    }

    /// Gives blocks to a `range` of a local file that is about to be written, since one call for all is the cheapest way.
    /// The write leaves no [`HOLE`] in it. A failure shows again in the write.
    pub fn allocate(&self, range: Range<u64>) {
        let len = range.end - range.start;
        let lacks_blocks = |facts: fs::Metadata| facts.len() < range.end || facts.blocks() * 512 < facts.len();
        let has_room = |facts: rustix::fs::StatVfs| facts.f_bavail * facts.f_frsize > len + SPARE_BYTES;
        if self.allocates(len)
            && self.file.metadata().is_ok_and(lacks_blocks)
            && rustix::fs::fstatvfs(&self.file).is_ok_and(has_room)
            && self.check_limit("write to", range.end).is_ok()
        {
            let _ = self.fallocate(range);
        }
    }

    /// Fills `bytes`, unless the file ends first. Returns how many it read.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < bytes.len() {
            match self.file.read_at(&mut bytes[done..], offset + done as u64) {
                Ok(0) => break,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                outcome => done += self.check("read", outcome)?,
            }
        }
        Ok(done)
    }

    /// The same, with zeros past the end of the file.
    pub fn read_padded(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        self.read(offset, bytes).inspect(|&len| bytes[len..].fill(0))
    }

    /// The caller has checked the limit.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.check("write to", self.file.write_all_at(bytes, offset))
    }

    pub fn sync(&self) -> Result<()> {
        match self.file.sync_data() {
            // A device such as /dev/null has nothing to store.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => Ok(()),
            outcome => self.check("sync", outcome),
        }
    }

    /// Reports the errors that a network file system keeps until a descriptor is closed.
    pub fn close(self) -> Result<()> {
        // SAFETY: nothing else owns the descriptor.
        os_result(unsafe { libc::close(self.file.into_raw_fd()) })
            .map_err(|cause| failure("close", &self.name, cause.into()))
    }
}

fn os_result(returned: libc::c_int) -> rustix::io::Result<()> {
    if returned >= 0 { Ok(()) } else { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)) }
}
