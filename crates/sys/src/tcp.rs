//! TCP sockets that never block, and that notice a vanished host.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};

use crate::limits::allow_descriptors;

/// Keepalive probes that go unanswered before the kernel gives up.
const PROBES: u32 = 3;
const TCP_RTO_MAX_MS: i32 = 44;

/// How many descriptors are left to the program before the limit on them is raised.
const SPARE_DESCRIPTORS: u64 = 128;

/// Makes a descriptor, and raises the limit on them if that is near.
fn with_room<T: AsRawFd>(mut make: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    match make() {
        Err(error) if is_shortage(&error) && allow_descriptors(u64::MAX) => make(),
        made => made.inspect(|made| _ = allow_descriptors(made.as_raw_fd() as u64 + SPARE_DESCRIPTORS)),
    }
}

pub fn accept(listener: &TcpListener) -> io::Result<(TcpStream, SocketAddr)> {
    let mut caller = None;
    let stream = with_room(|| {
        let (stream, address) = listener.accept()?;
        caller = Some(address);
        Ok(stream)
    })?;
    Ok((stream, caller.expect("a call has been taken")))
}

fn socket(address: SocketAddr) -> io::Result<Socket> {
    let socket = with_room(|| Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None))?;
    if address.ip().is_loopback() {
        // There is no network to be careful of, and a default that paces, as BBR does, only slows the copy.
        let _ = socket.set_tcp_congestion(b"reno");
    }
    Ok(socket)
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = socket(address)?;
    socket.bind(&address.into())?;
    // The kernel cuts this to its own limit.
    socket.listen(i32::MAX)?;
    Ok(socket.into())
}

/// Starts to connect. The socket becomes writable when that has ended, for better or worse.
pub fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = socket(address)?;
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket.into()),
    }
}

/// Waits until one of `streams` has connected or failed to, but for no longer than `limit`.
pub fn await_dialling<'a>(streams: impl Iterator<Item = &'a TcpStream>, limit: Duration) {
    let mut watched = Vec::from_iter(streams.map(|stream| PollFd::new(stream, PollFlags::OUT)));
    // The caller looks at them whatever has happened.
    let _ = poll(&mut watched, Timespec::try_from(limit).ok().as_ref());
}

/// For the options that `socket2` lacks.
fn set_option(stream: &TcpStream, name: i32, value: i32) {
    // SAFETY: the value is an int, as these options want, and outlives the call.
    unsafe { libc::setsockopt(stream.as_raw_fd(), libc::IPPROTO_TCP, name, (&raw const value).cast(), 4) };
}

/// Makes a new connection send at once, and fail when it is idle and the other host is silent for `limit`.
pub fn prepare(stream: &TcpStream, limit: Duration) -> io::Result<()> {
    let interval = Duration::from_secs((limit.as_secs() / u64::from(PROBES + 1)).clamp(1, i16::MAX as u64));
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    let keepalive = TcpKeepalive::new().with_time(interval).with_interval(interval).with_retries(PROBES);
    SockRef::from(stream).set_tcp_keepalive(&keepalive)?;
    // Kernels before 6.15 refuse this, and let the probes of a full window grow two minutes apart.
    set_option(stream, TCP_RTO_MAX_MS, interval.as_millis().min(120_000) as i32);
    Ok(())
}

/// Whether the other host has answered nothing for `limit`, though it was asked more than once.
///
/// `TCP_USER_TIMEOUT` would not do: it also ends a connection whose reader is merely too busy to read.
pub fn is_silent(stream: &TcpStream, limit: Duration) -> bool {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: the structure is made of integers, and the kernel writes at most `len` bytes of it.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(stream.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len);
        info
    };
    (info.tcpi_retransmits > 1 || info.tcpi_probes > 1) && u128::from(info.tcpi_last_ack_recv) >= limit.as_millis()
}

/// Whether the other host has acknowledged all that was written.
pub fn is_delivered(stream: &TcpStream) -> bool {
    let mut bytes = 0_i32;
    // SAFETY: this request writes one int.
    unsafe { libc::ioctl(stream.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    bytes == 0
}

/// Acknowledges what has come now, and not when the kernel's timer runs out.
pub fn acknowledge(stream: &TcpStream) {
    // An even value goes back to delayed acknowledgements afterwards.
    set_option(stream, libc::TCP_QUICKACK, 2);
}

/// Whether a call failed for want of descriptors.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
