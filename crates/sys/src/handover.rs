//! Passing shared memory to other processes of the same user, over a socket that has no name on disk.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use bytemuck::{bytes_of, bytes_of_mut};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

use crate::SharedMemory;
use crate::segment::{self, Segment};

const NO_SEGMENT: segment::Name = [0; 3];

pub(crate) fn address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("tutti-{name:016x}"))
}

/// Whether this user has the other end. It may be in another pid namespace, whose pid of 0 `rustix` cannot hold.
pub fn is_same_user(socket: impl AsFd) -> io::Result<bool> {
    let (mut peer, mut len) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: the kernel writes at most `len` bytes.
    match unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut len) } {
        0 => Ok(peer.uid == rustix::process::geteuid().as_raw()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Tells network namespaces apart. These sockets reach no further than one.
pub fn namespace() -> u64 {
    rustix::fs::stat("/proc/self/ns/net").map_or(0, |stat| stat.st_ino)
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
    let stream = UnixStream::connect_addr(&address(name)?).map_err(|cause| {
        let likely = "another rank has ended, or has a network namespace of its own, which takes Tutti's mpiexec";
        io::Error::new(cause.kind(), format!("{cause}: {likely}"))
    })?;
    if !is_same_user(&stream)? {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the socket belongs to another user"));
    }
    Ok(stream)
}

/// Sends `memory`, or word that there is none. A file goes as a descriptor, and a segment by its name.
pub fn send(stream: impl AsFd, memory: Option<&SharedMemory>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    let files;
    let name = match memory {
        None => NO_SEGMENT,
        Some(SharedMemory::File(file)) => {
            files = [file.as_fd()];
            control.push(SendAncillaryMessage::ScmRights(&files));
            NO_SEGMENT
        }
        Some(SharedMemory::Segment(segment)) => segment.name(),
    };
    retry_on_intr(|| sendmsg(&stream, &[IoSlice::new(bytes_of(&name))], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// Takes what [`send`] sent.
pub fn receive(stream: impl AsFd) -> io::Result<SharedMemory> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, mut name) = (RecvAncillaryBuffer::new(&mut space), NO_SEGMENT);
    let flags = RecvFlags::CMSG_CLOEXEC;
    retry_on_intr(|| recvmsg(&stream, &mut [IoSliceMut::new(bytes_of_mut(&mut name))], &mut control, flags))?;
    if name != NO_SEGMENT {
        return Segment::open(name).map(SharedMemory::Segment);
    }
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next().map(SharedMemory::File),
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

    /// Waits for one taker and hands it `memory`.
    pub fn give(&self, memory: &SharedMemory) -> io::Result<()> {
        let mut stream = accept(&self.listener)?;
        send(&stream, Some(memory))?;
        if let SharedMemory::Segment(_) = memory {
            // A name does not keep a segment alive. The taker hangs up once it holds it.
            io::copy(&mut stream, &mut io::sink())?;
        }
        Ok(())
    }
}

/// Fetches the memory that the [`Giver`] called `name` hands out.
pub fn take(name: u64) -> io::Result<SharedMemory> {
    receive(connect(name)?)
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

    /// The memory that has been posted.
    pub fn collect(self) -> io::Result<SharedMemory> {
        receive(accept(&self.listener)?)
    }
}

/// Leaves `memory` in the [`Letterbox`] called `name`. The caller must keep it mapped until it has been collected.
pub fn post(name: u64, memory: &SharedMemory) -> io::Result<()> {
    send(connect(name)?, Some(memory))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mapping;

    #[test]
    fn a_taker_sees_the_givers_memory() {
        const LEN: usize = 1 << 20;
        for memory in [SharedMemory::new("test", LEN), Segment::new(LEN).map(SharedMemory::Segment)] {
            let (memory, giver) = (memory.unwrap(), Giver::new().unwrap());
            let name = giver.name();
            let taker = std::thread::spawn(move || take(name).unwrap());
            // SAFETY: the byte is in the mapping, and no other thread uses it.
            unsafe { Mapping::new(&memory).unwrap().base().add(LEN - 1).write_volatile(42) };
            giver.give(&memory).unwrap();
            drop(memory);
            let theirs = Mapping::new(&taker.join().unwrap()).unwrap();
            // SAFETY: as above.
            assert_eq!((theirs.size(), unsafe { theirs.base().add(LEN - 1).read_volatile() }), (LEN, 42));
        }
    }
}
