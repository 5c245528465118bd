//! Reads and writes of a peer's registered memory: for long messages, and for puts and gets.
//!
//! No registration outlives its transfer or its window, so none can be stale. Providers that keep a cache watch the
//! address space for themselves.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use tutti_sys::cross::Direction;

use super::abi::{FI_READ, FI_WRITE, Opaque};
use super::endpoint::{Endpoint, Local, Region};
use super::slots::Slots;
use super::{Ofi, Task, cannot_reach};
use crate::{Receiver, Remote, Room};

/// Who hears that a copy has ended.
pub(super) enum Ending {
    /// The [`Receiver`], which can fall back on frames.
    Message(u32),
    /// A count of those under way.
    Counted(Rc<Cell<usize>>),
}

/// What is still to be copied.
pub(super) struct Copy {
    direction: Direction,
    process: u32,
    handle: u64,
    remote: Remote,
    local: Room,
    /// One that is short passes through a slot, if its own memory would have to be registered.
    slot: Option<usize>,
    pub region: Option<Region>,
    ending: Ending,
}

impl Copy {
    /// # Safety
    /// As for [`Endpoint::copy`].
    pub unsafe fn post(&self, endpoint: &Endpoint, slots: &Slots, context: Opaque) -> io::Result<()> {
        let own = Local { at: self.local.at, len: self.local.len.min(endpoint.max_copy), region: self.region.as_ref() };
        let part = self.slot.map_or(own, |slot| slots.local(slot, own.len));
        // SAFETY: passed on to the caller.
        unsafe { endpoint.copy(self.direction, part, self.handle, self.remote, context) }
    }
}

impl Ofi {
    /// # Safety
    /// `local` must stay valid until the `ending`.
    pub(super) unsafe fn start_copy(
        &mut self,
        direction: Direction,
        process: u32,
        remote: Remote,
        local: Room,
        ending: Ending,
    ) -> io::Result<()> {
        let (handle, Room { at, len, .. }) = (self.handle(process)?, local);
        let is_staged = self.endpoint.registers_local() && len <= self.slots.bytes.min(self.endpoint.max_copy);
        let slot = is_staged.then(|| self.slots.take(&self.endpoint)).transpose()?;
        // SAFETY: the caller vouches for `local`, and a slot has room for it.
        let region = unsafe {
            match (slot, direction) {
                (None, Direction::Read) => self.endpoint.register_local(at, len, FI_READ)?,
                (None, Direction::Write) => self.endpoint.register_local(at, len, FI_WRITE)?,
                (Some(_), Direction::Read) => None,
                (Some(slot), Direction::Write) => {
                    self.slots.local(slot, len).at.copy_from_nonoverlapping(at, len);
                    None
                }
            }
        };
        if let Ending::Counted(count) = &ending {
            count.update(|count| count + 1);
        }
        let key = self.add(Task::Copy(Copy { direction, process, handle, remote, local, slot, region, ending }));
        self.busy += 1;
        self.peers.entry(process).or_default().copies += 1;
        self.suspect(process);
        // It should move while the program computes. A failure comes again in the next poll.
        if self.post(key).is_err() {
            self.unposted.push_back(key);
        }
        Ok(())
    }

    /// A part of the copy `key` has ended.
    pub(super) fn part_copied(
        &mut self,
        key: usize,
        outcome: io::Result<()>,
        receiver: &mut dyn Receiver,
    ) -> io::Result<()> {
        let (Task::Copy(copy), part) = (&mut self.operations[key].task, self.endpoint.max_copy) else { return Ok(()) };
        let peer = self.peers.entry(copy.process).or_default();
        peer.has_answered |= outcome.is_ok();
        if outcome.is_ok() && copy.local.len > part {
            copy.local = copy.local.part(part, copy.local.len - part);
            copy.remote[0] = copy.remote[0].wrapping_add(part as u64);
            self.unposted.push_back(key);
            return Ok(());
        }
        peer.copies -= 1;
        self.busy -= 1;
        let Task::Copy(Copy { direction, process, local, slot, ending, .. }) = self.retire(key) else { return Ok(()) };
        if let Some(slot) = slot {
            if direction == Direction::Read && outcome.is_ok() {
                // SAFETY: the starter has vouched for `local`, and the provider has filled the slot.
                unsafe { local.at.copy_from_nonoverlapping(self.slots.local(slot, local.len).at, local.len) };
            }
            self.slots.give_back(slot);
        }
        match ending {
            Ending::Message(token) => receiver.read_ended(token, outcome.is_ok()),
            Ending::Counted(count) => {
                outcome.map_err(|cause| cannot_reach(process, &cause))?;
                count.update(|count| count - 1);
            }
        }
        Ok(())
    }
}
