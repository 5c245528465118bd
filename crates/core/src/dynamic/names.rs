//! The name service: the launcher's, or between separately launched jobs, a folder with a file for each name.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use percent_encoding::{CONTROLS, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tutti_boot::Job;

use crate::{Class, Error, Rank, Result, fail};

/// Makes `file` appear whole, unless it exists. Only its owner may read it, since a port's name is a key to its job.
fn create(file: &Path, text: &str) -> io::Result<bool> {
    let draft = file.with_file_name(format!(".{:016x}", tutti_sys::random()?));
    let mut writer = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    let linked = writer.write_all(text.as_bytes()).and_then(|()| fs::hard_link(&draft, file));
    fs::remove_file(draft)?;
    unless(ErrorKind::AlreadyExists, linked).map(|linked| linked.is_some())
}

fn unless<T>(kind: ErrorKind, result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == kind { Ok(None) } else { Err(error) })
}

impl Rank {
    /// Asks the folder about `service` if one is set, and else the launcher.
    fn ask<T>(
        &self,
        service: &[u8],
        folder: impl FnOnce(&Path) -> io::Result<T>,
        launcher: impl FnOnce(&mut Job, &str) -> tutti_boot::Result<T>,
    ) -> Result<T> {
        if service.is_empty() {
            fail!(Service, "service_name is empty");
        }
        let (name, place) = (percent_encode(service, NON_ALPHANUMERIC).to_string(), &self.settings().name_dir.0);
        let Some(job) = self.rank_state.process().job().filter(|_| place.is_none()) else {
            let file = place.clone().unwrap_or_default().join(name);
            let blame = |error| Error::new(Class::Service, format_args!("TUTTI_NAME_DIR: {}: {error}", file.display()));
            return folder(&file).map_err(blame);
        };
        launcher(&mut job.borrow_mut(), &name).map_err(|error| Error::new(Class::Service, error))
    }

    pub fn publish(&self, service: &[u8], port: &[u8]) -> Result<()> {
        // Launchers keep text, and a program may publish any bytes.
        let port = &percent_encode(port, &const { CONTROLS.add(b'%') }).to_string();
        if !self.ask(service, |file| create(file, port), |job, name| job.publish(name, port))? {
            fail!(Service, "service_name \"{}\" is published already", service.escape_ascii());
        }
        Ok(())
    }

    pub fn unpublish(&self, service: &[u8]) -> Result<()> {
        let remove = |file: &Path| unless(ErrorKind::NotFound, fs::remove_file(file)).map(|removed| removed.is_some());
        if !self.ask(service, remove, Job::unpublish)? {
            fail!(Service, "service_name \"{}\" is not published", service.escape_ascii());
        }
        Ok(())
    }

    pub fn look_up(&self, service: &[u8]) -> Result<Vec<u8>> {
        match self.ask(service, |file| unless(ErrorKind::NotFound, fs::read_to_string(file)), Job::lookup)? {
            Some(port) => Ok(percent_decode_str(&port).collect()),
            None => fail!(Name, "service_name \"{}\" is not published", service.escape_ascii()),
        }
    }
}
