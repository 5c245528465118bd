//! How `tutti status` reaches a running `mpiexec`: a socket with no file, which answers its own user with some text.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::net::{SendFlags, send, sockopt};
use rustix::process::geteuid;

/// A launcher that is stopped does not answer.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a launcher waits for its hosts to send their ranks' stacks.
pub const STACKS_PATIENCE: Duration = Duration::from_secs(20);

/// What a caller wants to know. Each has a socket.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case", prefix = "tutti-")]
pub enum Question {
    Status,
    Stacks,
}

fn address(question: Question, pid: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("{question}-{pid}"))
}

fn is_own_user(stream: &UnixStream) -> bool {
    sockopt::socket_peercred(stream).is_ok_and(|peer| peer.uid == geteuid())
}

pub struct StatusListener(UnixListener);

impl StatusListener {
    pub fn open(question: Question) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&address(question, std::process::id())?)?;
        listener.set_nonblocking(true).map(|()| Self(listener))
    }

    pub fn accept(&self) -> Option<Caller> {
        self.0.accept().ok().map(|(stream, _)| stream).filter(is_own_user).map(Caller)
    }
}

pub struct Caller(UnixStream);

impl Caller {
    /// Sends as much as its socket takes at once.
    pub fn answer(self, text: &str) {
        let _ = send(&self.0, text.as_bytes(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }
}

impl AsFd for StatusListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The process ids of the launchers on this host, whoever's they are.
pub fn launchers() -> io::Result<Vec<u32>> {
    let sockets = std::fs::read("/proc/net/unix")?;
    let pid = |line: &str| line.rsplit_once(&format!(" @{}-", Question::Status))?.1.parse().ok();
    let pids = std::collections::BTreeSet::from_iter(String::from_utf8_lossy(&sockets).lines().filter_map(pid));
    Ok(pids.into_iter().collect())
}

pub fn ask(question: Question, pid: u32) -> io::Result<String> {
    let (mut stream, mut text) = (UnixStream::connect_addr(&address(question, pid)?)?, Vec::new());
    if !is_own_user(&stream) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is another user's"));
    }
    stream.set_read_timeout(Some(if question == Question::Stacks { PATIENCE + STACKS_PATIENCE } else { PATIENCE }))?;
    stream.read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
