//! The calls that take a file's name: opening and deleting.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::{fs, io};

use rustix::io::Errno;
use tutti_core::{Class, Comm, Result};

use super::{Disk, Striping, System, cache, failure, lustre, mapped};
use crate::Mode;

/// What other libraries let a name start with, to choose a driver. The kernel tells us the file system.
const PREFIXES: [&str; 11] =
    ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:", "beegfs:", "daos:", "ime:", "quobyte:"];

pub fn without_prefix(name: &Path) -> &Path {
    let bytes = name.as_os_str().as_bytes();
    let has =
        |prefix: &&&str| bytes.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix.as_bytes()));
    Path::new(OsStr::from_bytes(&bytes[PREFIXES.iter().find(has).map_or(0, |prefix| prefix.len())..]))
}

/// `MPI_File_delete`. `comm` is any of the calling rank's.
pub fn delete(comm: &Comm, name: &Path) -> Result<()> {
    comm.outside(|| remove(name))
}

pub fn remove(name: &Path) -> Result<()> {
    let path = without_prefix(name);
    let removed = match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            cache::refresh_names(path);
            fs::remove_file(path)
        }
        removed => removed,
    };
    removed.map_err(|cause| failure("delete", name, cause))
}

impl Disk {
    /// Opens the file that has this name now, whatever had it when this host last looked.
    /// A file that this creates on Lustre gets the `wanted` striping.
    pub fn open(name: &Path, mode: Mode, wanted: Striping) -> Result<Self> {
        let (path, opened) = (without_prefix(name), Self::open_as_cached(name, mode, wanted));
        let may_be_stale = match &opened {
            Ok(disk) => disk.system == System::Nfs && !mode.contains(Mode::CREATE | Mode::EXCLUSIVE),
            // The last is the class of `ESTALE`.
            Err(error) => matches!(error.class(), Class::NoSuchFile | Class::FileExists | Class::Io),
        };
        if !may_be_stale {
            return opened;
        }
        cache::refresh_names(path);
        opened.ok().filter(|disk| disk.is_at(path)).map_or_else(|| Self::open_as_cached(name, mode, wanted), Ok)
    }

    /// Opens a file that another rank has just opened with this `mode`.
    pub fn open_after_first(name: &Path, mode: Mode) -> Result<Self> {
        let open = |mode| Self::open(name, mode, Striping::default());
        let is_on_nfs = || System::of_new_file(without_prefix(name)) == System::Nfs;
        match open(mode - Mode::CREATE) {
            // Two changes to a folder within a tick of the server's clock look like one, but a create always asks.
            // Elsewhere it would make a second file, as in a folder of which each host has its own.
            Err(error) if error.class() == Class::NoSuchFile && mode.contains(Mode::CREATE) && is_on_nfs() => {
                open(mode - Mode::EXCLUSIVE)
            }
            opened => opened,
        }
    }

    fn is_at(&self, path: &Path) -> bool {
        cache::refresh_delegated(&self.file);
        matches!((self.file.metadata(), fs::metadata(path)), (Ok(open), Ok(named)) if open.ino() == named.ino())
    }

    fn open_as_cached(name: &Path, mode: Mode, wanted: Striping) -> Result<Self> {
        let (path, creates) = (without_prefix(name), mode.contains(Mode::CREATE));
        let sets_layout = creates && wanted.unit.max(wanted.factor) > 0 && System::of_new_file(path) == System::Lustre;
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
            return Self::open_as_cached(name, mode - Mode::CREATE, wanted);
        }
        let kind = file.metadata().map_err(refused)?.file_type();
        if kind.is_dir() {
            return Err(refused(Errno::ISDIR.into()));
        }
        let magic = rustix::fs::fstatfs(&file).ok().filter(|_| kind.is_file()).map(|facts| facts.f_type);
        let system = System::of(magic);
        Ok(Self {
            file,
            name: name.into(),
            system,
            is_readable,
            can_map: mapped::suits(system, is_readable),
            is_regular: kind.is_file(),
            was_unlimited: false.into(),
            is_in_memory: magic == Some(libc::TMPFS_MAGIC),
            locks: Default::default(),
        })
    }
}
