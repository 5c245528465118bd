//! One rank's descriptor of a file, and the system calls on it.

mod lock;
mod lustre;
mod mapped;

use std::cell::Cell;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use lock::Lock;
pub use mapped::HUGE_PAGE;
use rustix::fs::{FallocateFlags, StatFs};
use rustix::io::{Errno, retry_on_intr};
use tutti_core::{Class, Error, Result};

use crate::Mode;

/// What other libraries let a name start with, to choose a driver. The kernel tells us the file system.
const PREFIXES: [&str; 11] =
    ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:", "beegfs:", "daos:", "ime:", "quobyte:"];

/// Fewer bytes than this are not worth the call that gives them their blocks.
const BULK_BYTES: u64 = 256 << 10;

/// How a file is dealt to its servers. Zero is unknown.
#[derive(Clone, Copy, Default)]
pub struct Striping {
    pub unit: u64,
    pub factor: u64,
}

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
    fn of(facts: rustix::io::Result<StatFs>) -> Self {
        match facts.map(|facts| facts.f_type) {
            Ok(libc::EXT4_SUPER_MAGIC | libc::XFS_SUPER_MAGIC | libc::TMPFS_MAGIC) => Self::Local,
            Ok(libc::NFS_SUPER_MAGIC) => Self::Nfs,
            Ok(lustre::SUPER_MAGIC) => Self::Lustre,
            _ => Self::Other,
        }
    }
}

pub struct Disk {
    file: fs::File,
    /// As the user gave it.
    pub name: PathBuf,
    pub system: System,
    pub is_readable: bool,
    is_locked: Cell<bool>,
}

pub fn without_prefix(name: &Path) -> &Path {
    let bytes = name.as_os_str().as_bytes();
    let has =
        |prefix: &&&str| bytes.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix.as_bytes()));
    Path::new(OsStr::from_bytes(&bytes[PREFIXES.iter().find(has).map_or(0, |prefix| prefix.len())..]))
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

/// `MPI_File_delete`.
pub fn delete(name: &Path) -> Result<()> {
    fs::remove_file(without_prefix(name)).map_err(|cause| failure("delete", name, cause))
}

impl Disk {
    /// A file that this creates on Lustre gets the `wanted` striping.
    pub fn open(name: &Path, mode: Mode, wanted: Striping) -> Result<Self> {
        let (path, creates) = (without_prefix(name), mode.contains(Mode::CREATE));
        let sets_layout = creates && wanted.unit + wanted.factor > 0 && lustre::would_hold(path);
        let mut options = fs::OpenOptions::new();
        options.write(!mode.contains(Mode::READ_ONLY)).create(creates);
        options.create_new(creates && mode.contains(Mode::EXCLUSIVE));
        options.custom_flags(if sets_layout { lustre::DELAY_LAYOUT } else { 0 });
        // Mapping and sieving need to read, even if the user only writes.
        let (opened, is_readable) = match options.read(true).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied && mode.contains(Mode::WRITE_ONLY) => {
                (options.read(false).open(path), false)
            }
            opened => (opened, true),
        };
        let refused = |cause| failure("open", name, cause);
        let file = opened.map_err(refused)?;
        if sets_layout {
            lustre::set_striping(&file, wanted);
            // Opening it again gives it the usual layout if that one was refused.
            return Self::open(name, mode - Mode::CREATE, wanted);
        }
        let kind = file.metadata().map_err(refused)?.file_type();
        if kind.is_dir() {
            return Err(refused(Errno::ISDIR.into()));
        }
        let system = if kind.is_file() { System::of(rustix::fs::fstatfs(&file)) } else { System::Other };
        Ok(Self { file, name: name.into(), system, is_readable, is_locked: Cell::new(false) })
    }

    fn check<T>(&self, action: &str, outcome: Result<T, impl Into<io::Error>>) -> Result<T> {
        outcome.map_err(|cause| failure(action, &self.name, cause.into()))
    }

    /// The file's own striping, if its file system tells.
    pub fn striping(&self) -> Option<Striping> {
        (self.system == System::Lustre).then(|| lustre::striping(&self.file))?
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.check("get the size of", self.file.metadata())?.len())
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        self.check("resize", self.file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        match retry_on_intr(|| rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, size)) {
            _ if size == 0 => Ok(()),
            Err(Errno::OPNOTSUPP) => self.append_zeros(size),
            outcome => self.check("preallocate", outcome),
        }
    }

    fn append_zeros(&self, size: u64) -> Result<()> {
        let zeros = vec![0; 1 << 20];
        let write = |at| self.write(at, &zeros[..zeros.len().min((size - at) as usize)]);
        (self.size()?..size).step_by(zeros.len()).try_for_each(write)
    }

    /// Gives blocks to a `range` of a local file that is about to be written, since one call for all is the cheapest way.
    /// A failure shows again in the write.
    pub fn allocate(&self, range: Range<u64>) {
        let lacks_blocks = |facts: fs::Metadata| facts.len() < range.end || facts.blocks() * 512 < facts.len();
        let len = range.end - range.start;
        if self.system == System::Local && len >= BULK_BYTES && self.file.metadata().is_ok_and(lacks_blocks) {
            let _ = rustix::fs::fallocate(&self.file, FallocateFlags::empty(), range.start, len);
        }
    }

    /// Fills `bytes`, unless the file ends first. Returns how many it read.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < bytes.len() {
            let outcome = retry_on_intr(|| rustix::io::pread(&self.file, &mut bytes[done..], offset + done as u64));
            match self.check("read", outcome)? {
                0 => break,
                len => done += len,
            }
        }
        Ok(done)
    }

    /// Fills `bytes`, with zeros past the end of the file.
    pub fn read_padded(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.read(offset, bytes).map(|len| bytes[len..].fill(0))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.check("write to", self.file.write_all_at(bytes, offset))
    }

    pub fn sync(&self) -> Result<()> {
        match rustix::fs::fdatasync(&self.file) {
            // A device such as /dev/null has nothing to store.
            Err(Errno::INVAL) => Ok(()),
            outcome => self.check("sync", outcome),
        }
    }

    /// Reports the errors that a network file system keeps until a descriptor is closed.
    pub fn flush(&self) -> Result<()> {
        if self.system == System::Local {
            return Ok(());
        }
        let copy = self.check("close", self.file.try_clone())?;
        // SAFETY: nothing else owns the copy.
        self.check("close", os_result(unsafe { libc::close(copy.into_raw_fd()) }))
    }
}

fn os_result(returned: libc::c_int) -> rustix::io::Result<()> {
    if returned >= 0 { Ok(()) } else { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)) }
}
