//! The set of sockets that a process watches, and sleeps on.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use tutti_sys::doorbell::Doorbell;

use crate::shm::{Alarm, Bell};

const EVENTS: usize = 64;

pub struct Poller {
    epoll: OwnedFd,
    doorbell: Doorbell,
}

/// It is readable while a socket is ready.
impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

impl Poller {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { epoll: epoll::create(CreateFlags::CLOEXEC)?, doorbell: Doorbell::new()? })
    }

    pub(super) fn watch(&self, socket: impl AsFd, key: usize, events: EventFlags) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, socket, EventData::new_u64(key as u64), events)?)
    }

    pub(super) fn rewatch(&self, socket: impl AsFd, key: usize, events: EventFlags) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, socket, EventData::new_u64(key as u64), events)?)
    }

    /// Closing the socket is not enough if a forked child has it too.
    pub(super) fn forget(&self, socket: impl AsFd) {
        let _ = epoll::delete(&self.epoll, socket);
    }

    /// Adds the keys of the sockets that are ready to `keys`.
    pub(super) fn ready(&self, keys: &mut Vec<usize>) {
        let mut events = [MaybeUninit::uninit(); EVENTS];
        if let Ok((events, _)) = epoll::wait(&self.epoll, &mut events, Some(&Timespec::default())) {
            keys.extend(events.iter().map(|event| { event.data }.u64() as usize));
        }
    }

    /// As [`Bell::sleep`], but a socket that is ready also ends it. One thread at a time may sleep so.
    pub fn sleep(&self, bell: &Bell, alarm: Alarm, limit: Duration) -> bool {
        let limit = if bell.is_out_of_earshot() { limit.min(Duration::from_millis(1)) } else { limit };
        bell.sleep_behind(self.doorbell.name(), alarm, || self.doorbell.wait(self.epoll.as_fd(), limit))
    }
}
