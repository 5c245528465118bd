//! How a rank reaches our `mpiexec` when a wrapper has closed its connection, as Python's `subprocess` does.
//!
//! A program that a rank starts with a copy of its environment finds the connection closed too, and must be a job of one.
//! So whoever takes a rank's connection holds a socket that is named after the rank, until it exits. Only a process that
//! can get that name calls the launcher back, and the name tells the launcher who is calling.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use rustix::io::Errno;
use rustix::net::{self, SocketAddrUnix};
use socket2::{Domain, Socket, Type};

/// It holds the rank's name: the launcher's, then the world and the rank after a `/` each.
pub const VARIABLE: &str = "PMI_CALLBACK";

fn is_own_user(socket: impl AsFd) -> bool {
    tutti_sys::handover::is_same_user(socket).unwrap_or(false)
}

/// The launcher's end.
pub struct Listener {
    socket: UnixListener,
    name: String,
}

impl Listener {
    pub fn open() -> io::Result<Self> {
        let name = format!("tutti-ranks-{:016x}", tutti_sys::random()?);
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true).map(|()| Self { socket, name })
    }

    /// The value of [`VARIABLE`] for a rank.
    pub fn name_of(&self, world: u32, rank: u32) -> String {
        format!("{}/{world}/{rank}", self.name)
    }

    /// The world, the rank and the connection of a caller.
    pub fn accept(&self) -> Option<(u32, u32, OwnedFd)> {
        let (stream, address) = self.socket.accept().ok().filter(|(stream, _)| is_own_user(stream))?;
        let name = str::from_utf8(address.as_abstract_name()?).ok()?;
        let (world, rank) = name.strip_prefix(&self.name)?.strip_prefix('/')?.split_once('/')?;
        Some((world.parse().ok()?, rank.parse().ok()?, stream.into()))
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// A rank's name, which this process has tried to get.
pub(crate) enum Claim {
    /// With the launcher's name.
    Held(OwnedFd, String),
    /// Another process is that rank.
    Taken,
    /// The launcher is not ours.
    Unknown,
}

impl Claim {
    pub fn of(rank: u32) -> Self {
        // Another launcher within our job leaves the variable as it was.
        let Some(name) = std::env::var(VARIABLE).ok().filter(|name| name.ends_with(&format!("/{rank}"))) else {
            return Self::Unknown;
        };
        let Ok(address) = SocketAddrUnix::new_abstract_name(name.as_bytes()) else { return Self::Unknown };
        let Ok(socket) = Socket::new(Domain::UNIX, Type::STREAM, None).map(OwnedFd::from) else { return Self::Unknown };
        match net::bind(&socket, &address) {
            Ok(()) => Self::Held(socket, name.split('/').next().unwrap_or_default().into()),
            Err(Errno::ADDRINUSE) => Self::Taken,
            Err(_) => Self::Unknown,
        }
    }

    /// A new connection to the launcher, if it can be reached.
    pub fn call_back(&self) -> Option<OwnedFd> {
        let Self::Held(socket, launcher) = self else { return None };
        let address = SocketAddrUnix::new_abstract_name(launcher.as_bytes()).ok()?;
        rustix::io::retry_on_intr(|| net::connect(socket, &address)).ok().filter(|()| is_own_user(socket))?;
        socket.try_clone().ok()
    }

    /// Holds the name until this process exits.
    pub fn keep(self) {
        if let Self::Held(socket, _) = self {
            std::mem::forget(socket);
        }
    }
}
