//! A job of one, with no launcher. To spawn or to publish a name it starts an `mpiexec`, which adopts it.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use crate::client::Client;
use crate::wire::ADOPT_FLAG;
use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Alone {
    pub values: HashMap<String, Vec<u8>>,
    helper: Option<(Client, Child)>,
}

impl Alone {
    /// The connection to the helper, which is started on first use.
    pub fn helper(&mut self) -> Result<&mut Client> {
        let helper = self.helper.take().map_or_else(start_helper, Ok)?;
        Ok(&mut self.helper.insert(helper).0)
    }

    pub fn started_helper(&mut self) -> Option<&mut Client> {
        self.helper.as_mut().map(|(client, _)| client)
    }

    /// Waits for the jobs that were spawned, as `mpiexec` would, so that no process or output trails ours.
    pub fn finalize(&mut self) -> Result<()> {
        let Some((mut client, mut process)) = self.helper.take() else { return Ok(()) };
        client.finalize()?;
        client.hang_up();
        // Waiting fails if the program reaps children by itself, and there is then no status to be had.
        if process.wait().is_ok_and(|status| !status.success()) { Err(Error::SpawnedJobFailed) } else { Ok(()) }
    }
}

fn start_helper() -> Result<(Client, Child)> {
    let (ours, theirs) = UnixStream::pair()?;
    // A program that has the library linked into it stands in no installation.
    let program = installed_mpiexec().unwrap_or_else(|| "mpiexec".into());
    let started = Command::new(&program).arg(ADOPT_FLAG).stdin(OwnedFd::from(theirs)).spawn();
    let process = started.map_err(|cause| Error::NoHelper { program, cause })?;
    let mut client = Client::new(ours.into());
    client.greet()?;
    Ok((client, process))
}

/// The `bin/mpiexec` beside the folder that this library was loaded from.
fn installed_mpiexec() -> Option<PathBuf> {
    // SAFETY: the record is plain pointers, and `dladdr` names a file that stays loaded while we run.
    let library = unsafe {
        let mut record: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(installed_mpiexec as *const libc::c_void, &mut record) != 0;
        found.then(|| CStr::from_ptr(record.dli_fname))?
    };
    let library = Path::new(OsStr::from_bytes(library.to_bytes())).canonicalize().ok()?;
    Some(library.parent()?.parent()?.join("bin/mpiexec")).filter(|file| file.is_file())
}
