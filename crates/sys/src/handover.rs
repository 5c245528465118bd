//! Passing a descriptor to other processes of the same user, over a socket that has no name on disk.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg, sockopt,
};

pub(crate) fn address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("tutti-{name:016x}"))
}

fn is_same_user(stream: &UnixStream) -> io::Result<bool> {
    Ok(sockopt::socket_peercred(stream)?.uid == rustix::process::geteuid())
}

fn listen() -> io::Result<(UnixListener, u64)> {
    let name = crate::random()?;
    Ok((UnixListener::bind_addr(&address(name)?)?, name))
}

/// The next connection from this user. Other users' processes are turned away.
fn accept(listener: &UnixListener) -> io::Result<UnixStream> {
    loop {
        let (stream, _) = listener.accept()?;
        if is_same_user(&stream)? {
            return Ok(stream);
        }
    }
}

fn connect(name: u64) -> io::Result<UnixStream> {
    let stream = UnixStream::connect_addr(&address(name)?)?;
    if !is_same_user(&stream)? {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the socket belongs to another user"));
    }
    Ok(stream)
}

fn send(stream: &UnixStream, file: BorrowedFd) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    let files = [file];
    control.push(SendAncillaryMessage::ScmRights(&files));
    retry_on_intr(|| sendmsg(stream, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

fn receive(stream: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| recvmsg(stream, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC))?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    file.ok_or_else(|| io::Error::other("no descriptor arrived; the giver has gone or this process has too many open"))
}

/// The giving side, when only its name is known. Both sides block until they meet.
pub struct Giver {
    listener: UnixListener,
    name: u64,
}

impl Giver {
    pub fn new() -> io::Result<Self> {
        listen().map(|(listener, name)| Self { listener, name })
    }

    /// What the takers pass to [`take`].
    pub fn name(&self) -> u64 {
        self.name
    }

    /// Waits for one taker and hands it `file`.
    pub fn give(&self, file: BorrowedFd) -> io::Result<()> {
        send(&accept(&self.listener)?, file)
    }
}

/// Fetches the descriptor that the [`Giver`] called `name` hands out.
pub fn take(name: u64) -> io::Result<OwnedFd> {
    receive(&connect(name)?)
}

/// The taking side, when the giver can learn its name. Neither side waits for the other.
pub struct Letterbox {
    listener: UnixListener,
    name: u64,
}

impl Letterbox {
    pub fn new() -> io::Result<Self> {
        listen().map(|(listener, name)| Self { listener, name })
    }

    /// What the giver passes to [`post`].
    pub fn name(&self) -> u64 {
        self.name
    }

    /// The descriptor that has been posted.
    pub fn collect(self) -> io::Result<OwnedFd> {
        receive(&accept(&self.listener)?)
    }
}

/// Leaves `file` in the [`Letterbox`] called `name`.
pub fn post(name: u64, file: BorrowedFd) -> io::Result<()> {
    send(&connect(name)?, file)
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;
    use crate::{Mapping, memory_file};

    #[test]
    fn a_taker_sees_the_givers_memory() {
        let file = memory_file("test", 4096).unwrap();
        let mine = Mapping::new(&file, 4096).unwrap();
        let giver = Giver::new().unwrap();
        let name = giver.name();
        let taker = std::thread::spawn(move || Mapping::new(take(name).unwrap(), 4096).unwrap());
        giver.give(file.as_fd()).unwrap();
        let theirs = taker.join().unwrap();
        // SAFETY: both mappings are a page long, and no other thread uses them.
        let seen = unsafe {
            mine.base().write_volatile(42);
            theirs.base().read_volatile()
        };
        assert_eq!(seen, 42);
    }
}
