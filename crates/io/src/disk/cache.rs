//! Getting past what the client of a network file system remembers. NFS trusts a size or a name for up to a minute.
//!
//! Taking a lock drops the cached bytes. A failure shows again in the call that follows.

use std::os::fd::{AsFd, AsRawFd};
use std::path::{self, Path};
use std::sync::LazyLock;

use rustix::fs::{Advice, AtFlags, CWD, Mode, OFlags, StatxFlags, fadvise, open, statx};

/// Whether this host may have two caches of one NFS file.
static HAS_UNSHARED_MOUNT: LazyLock<bool> = LazyLock::new(|| {
    let mounts = std::fs::read("/proc/self/mounts").unwrap_or_default();
    String::from_utf8_lossy(&mounts).contains(",nosharecache")
});

/// An NFS client that holds a delegation trusts its cache, even under a lock. The server recalls that for another host's
/// write, but not for one through a second cache of this host. An open for writing gives it back and brings
/// the size, and the advice drops the bytes.
pub fn refresh_delegated(file: impl AsFd) {
    if *HAS_UNSHARED_MOUNT {
        let path = format!("/proc/self/fd/{}", file.as_fd().as_raw_fd());
        let _ = open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty());
        let _ = fadvise(file, 0, None, Advice::DontNeed);
    }
}

/// Asks the server for the size of an open file.
pub fn refresh_size(file: impl AsFd) {
    let _ = statx(file, c"", AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC, StatxFlags::SIZE);
}

/// Asks the server about each folder on the way to `path`. The client forgets the names in those that have changed.
pub fn refresh_names(path: &Path) {
    let Ok(path) = path::absolute(path) else { return };
    for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
        let _ = statx(CWD, folder, AtFlags::STATX_FORCE_SYNC, StatxFlags::MTIME);
    }
}
