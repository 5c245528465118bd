//! The limits on files, the address space, locked memory and descriptors, which batch systems often set.

use std::fs::File;
use std::io::{self, Write};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The bytes that a file may hold, a memory file too. The kernel answers an attempt at more with `SIGXFSZ`.
pub fn file_size() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// The bytes that this process may map, if there is a limit.
pub fn address_space() -> Option<u64> {
    getrlimit(Resource::As).current
}

/// The bytes that this process may pin, as a network card needs, if there is a limit.
pub fn locked_memory() -> Option<u64> {
    getrlimit(Resource::Memlock).current
}

/// How many descriptors this process can be made to have.
pub fn descriptors() -> Option<u64> {
    getrlimit(Resource::Nofile).maximum
}

/// Raises the soft limit on descriptors to the hard one, if it is below `wanted`. Returns whether it has risen.
///
/// It is not done without need, since a program may count on the limit to keep descriptors fit for `select`.
pub fn allow_descriptors(wanted: u64) -> bool {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    current.is_some_and(|current| current < wanted)
        && current != maximum
        && setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).is_ok()
}

/// Fails if a file may not hold `len` bytes.
pub fn check_file_size(len: u64) -> io::Result<()> {
    let limit = file_size();
    if len <= limit {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("files are limited to {limit} bytes (ulimit -f)")))
}

/// Names the limit on the address space, if that may be why mapping `len` bytes failed with `cause`.
pub(crate) fn explain_mapping(cause: io::Error, len: usize) -> io::Error {
    let Some(limit) = address_space().filter(|_| cause.kind() == io::ErrorKind::OutOfMemory) else { return cause };
    let why = format!("cannot map {len} more bytes, with the address space limited to {limit} (ulimit -v)");
    io::Error::new(cause.kind(), why)
}

/// Fills an empty file, and gives an error in place of `SIGXFSZ`.
pub struct LimitedFile {
    file: File,
    /// The bytes written so far. It is absent for a pipe or a device, which has no limit.
    len: Option<u64>,
}

impl LimitedFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { len: file.metadata()?.is_file().then_some(0), file })
    }
}

impl Write for LimitedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The kernel cuts short a write that crosses the limit, and signals only one that starts there.
        self.len.map_or(Ok(()), |len| check_file_size(len + 1))?;
        let written = self.file.write(bytes)?;
        self.len = self.len.map(|len| len + written as u64);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
