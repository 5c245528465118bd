//! Long messages, which the receiver reads straight from the sender's memory.

use std::io;

use super::abi::{FI_READ, FI_REMOTE_READ, Opaque};
use super::endpoint::{Endpoint, Local, Region};
use super::{Ofi, Task};
use crate::Receiver;

/// The address and the key of exposed memory.
pub type Remote = [u64; 2];

/// What is still to be read.
pub(super) struct Read {
    token: u32,
    handle: u64,
    remote: Remote,
    at: *mut u8,
    len: usize,
}

impl Read {
    /// # Safety
    /// As for [`Endpoint::read`].
    pub unsafe fn post(&self, endpoint: &Endpoint, region: Option<&Region>, context: Opaque) -> io::Result<()> {
        let part = Local { at: self.at, len: self.len.min(endpoint.max_read), region };
        // SAFETY: passed on to the caller.
        unsafe { endpoint.read(part, self.handle, self.remote, context) }
    }
}

impl Ofi {
    /// Lets peers read `len` bytes until [`Self::conceal`]. `None` if they cannot be registered.
    ///
    /// # Safety
    /// They must stay valid until then.
    pub unsafe fn expose(&mut self, token: u32, at: *const u8, len: usize) -> Option<Remote> {
        // SAFETY: passed on to the caller.
        let region = unsafe { self.endpoint.register(at, len, FI_REMOTE_READ) }.ok()?;
        let remote = [region.address, region.key()];
        self.exposed.insert(token, region);
        Some(remote)
    }

    pub fn conceal(&mut self, token: u32) {
        self.exposed.remove(&token);
    }

    /// Starts to read what process `from` has exposed. [`Receiver::read_ended`] gets `token` unless this fails.
    ///
    /// # Safety
    /// `at` must be valid for writing `len` bytes until then.
    pub unsafe fn read(&mut self, token: u32, from: u32, remote: Remote, at: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: passed on to the caller.
        let (handle, region) = (self.handle(from)?, unsafe { self.endpoint.register_local(at, len, FI_READ) }?);
        let key = self.add(Task::Read(Read { token, handle, remote, at, len }), Vec::new(), region);
        self.busy += 1;
        self.unposted.push_back(key);
        Ok(())
    }

    pub(super) fn part_read(&mut self, key: usize, is_read: bool, receiver: &mut dyn Receiver) {
        let (Task::Read(read), part) = (&mut self.operations[key].task, self.endpoint.max_read) else { return };
        if is_read && read.len > part {
            (read.at, read.len) = (read.at.wrapping_add(part), read.len - part);
            read.remote[0] = read.remote[0].wrapping_add(part as u64);
            return self.unposted.push_back(key);
        }
        let token = read.token;
        self.operations.remove(key);
        self.busy -= 1;
        receiver.read_ended(token, is_read);
    }
}
