//! Long messages, which the receiver reads straight from the sender's memory.

use std::io;

use super::abi::{FI_READ, Opaque};
use super::endpoint::{Endpoint, Local, Region};
use super::{Ofi, Task};
use crate::{Receiver, Remote, Room};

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
    /// # Safety
    /// As for [`crate::Network::read`].
    pub(super) unsafe fn start_read(&mut self, token: u32, from: u32, remote: Remote, into: Room) -> io::Result<()> {
        let Room { at, len, .. } = into;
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
