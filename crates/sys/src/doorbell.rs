//! A descriptor that any process of the host can make readable, knowing only its name.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime};

use crate::handover::address;

pub struct Doorbell {
    socket: UnixDatagram,
    name: u64,
}

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        let name = crate::random()? | 1;
        let socket = UnixDatagram::bind_addr(&address(name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, name })
    }

    /// What others pass to [`ring`]. It is never 0.
    pub fn name(&self) -> u64 {
        self.name
    }

    /// Sleeps until the bell rings or `other` is readable. Returns false if `limit` passed first.
    pub fn wait(&self, other: BorrowedFd, limit: Duration) -> bool {
        let mut watched = [self.socket.as_fd(), other].map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
        let ready = poll(&mut watched, Timespec::try_from(limit).ok().as_ref());
        if !watched[0].revents().is_empty() {
            self.silence();
        }
        ready != Ok(0)
    }

    /// Forgets the rings so far.
    pub fn silence(&self) {
        while self.socket.recv(&mut []).is_ok() {}
    }
}

/// One descriptor that is readable once a doorbell has rung or a time has passed, and while other descriptors are.
pub struct Beacon {
    pub doorbell: Doorbell,
    timer: OwnedFd,
    epoll: OwnedFd,
}

impl Beacon {
    pub fn new() -> io::Result<Self> {
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let beacon = Self { doorbell: Doorbell::new()?, timer, epoll: epoll::create(epoll::CreateFlags::CLOEXEC)? };
        beacon.watch(beacon.doorbell.socket.as_fd())?;
        beacon.watch(beacon.timer.as_fd()).map(|()| beacon)
    }

    pub fn watch(&self, other: BorrowedFd) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, other, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?)
    }

    /// Lets it be readable after `limit` at the latest, in place of the last limit.
    pub fn set_limit(&self, limit: Duration) -> io::Result<()> {
        let it_value = limit.max(Duration::from_nanos(1)).try_into().map_err(io::Error::other)?;
        timerfd_settime(
            &self.timer,
            TimerfdTimerFlags::empty(),
            &Itimerspec { it_interval: Timespec::default(), it_value },
        )?;
        Ok(())
    }
}

impl AsFd for Beacon {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

/// Never blocks. It fails if the bell is gone, or so full of rings that one more would say nothing.
pub fn ring(name: u64) -> io::Result<()> {
    let socket = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::DGRAM.nonblocking(), None)?;
    UnixDatagram::from(socket).send_to_addr(&[], &address(name)?).map(drop)
}
