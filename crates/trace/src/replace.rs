//! Replacing what an earlier job or report has left, and nothing else.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{self, Path, PathBuf};

use rustix::fs::{Access, access};
use tutti_sys::limits::LimitedFile;

use crate::{Error, Result, folder_of, format, json, logs_in};

/// A kind of file that Tutti writes.
pub struct Kind {
    /// What such a file is called in a message.
    pub name: &'static str,
    /// How every such file starts.
    pub signature: &'static [u8],
}

pub(crate) const TRACE: Kind = Kind { name: "trace", signature: json::SIGNATURE.as_bytes() };
const LOG: Kind = Kind { name: "log", signature: &format::MAGIC };

impl Kind {
    /// Whether writing to `path` would lose nothing but a file of this kind.
    fn may_replace(&self, path: &Path) -> io::Result<bool> {
        let kind = match fs::metadata(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(true),
            found => found?.file_type(),
        };
        if !kind.is_file() {
            return Ok(kind.is_fifo() || kind.is_char_device());
        }
        let mut start = Vec::new();
        File::open(path)?.take(self.signature.len() as u64).read_to_end(&mut start)?;
        Ok(start.is_empty() || start == self.signature)
    }

    fn check(&self, path: &Path) -> Result<()> {
        if self.may_replace(path).map_err(Error::at(path))? {
            return Ok(());
        }
        Err(Error::new(path, format!("this exists and is not a {} of Tutti's, so it is left as it is", self.name)))
    }

    /// Starts a file of this kind, unless `path` holds anything else.
    pub fn create(&self, path: &Path) -> Result<LimitedFile> {
        self.check(path)?;
        File::create(path).and_then(LimitedFile::new).map_err(Error::at(path))
    }
}

/// What earlier jobs have left under the name of a trace. It is found before a job starts, and removed only once that
/// job has logs to put in its place.
pub struct Earlier {
    trace: PathBuf,
    logs: Vec<PathBuf>,
}

impl Earlier {
    /// Changes nothing. Fails if `trace` is something else, or if it or its logs could not be written.
    pub fn find(trace: &Path) -> Result<Self> {
        let trace = path::absolute(trace).map_err(Error::at(trace))?;
        let folder = folder_of(&trace);
        TRACE.check(&trace)?;
        for path in [&trace, &folder] {
            let nearest = path.parent().filter(|_| !path.exists()).unwrap_or(path);
            access(nearest, Access::WRITE_OK).map_err(|cause| Error::at(path)(cause.into()))?;
        }
        let mut logs = if folder.exists() { logs_in(&folder)? } else { Vec::new() };
        logs.iter().try_for_each(|log| LOG.check(log))?;
        logs.sort_unstable();
        Ok(Self { trace, logs })
    }

    pub fn trace(&self) -> &Path {
        &self.trace
    }

    /// Fails unless a rank has started a log since these were found.
    pub fn check_superseded(&self) -> Result<()> {
        let folder = folder_of(&self.trace);
        if folder.exists() && logs_in(&folder)?.iter().any(|log| self.logs.binary_search(log).is_err()) {
            return Ok(());
        }
        Err(Error::no_log(&folder))
    }

    /// Empties the trace and removes the earlier logs, so that nothing of theirs is taken for the new job's.
    pub fn remove(&self) -> Result<()> {
        if self.trace.is_file() {
            TRACE.create(&self.trace)?;
        }
        self.logs.iter().try_for_each(|log| match fs::remove_file(log) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::at(log)(cause)),
            _ => Ok(()),
        })
    }
}
