//! Moves frames between processes. A transport knows nothing of what a frame means.
//!
//! Every transport delivers the frames of one sender to one receiver whole and in order. It may be
//! full, and it may grant less room than was asked for, but never less than [`MIN_GRANT`].

pub mod ofi;
pub mod shm;
pub mod sim;
pub mod tcp;

use std::io;

use ofi::Ofi;
use shm::Shm;
use tcp::Tcp;

/// The fixed part of a frame.
pub type Header = [u32; 7];

/// A payload of up to this many bytes is never cut.
pub const MIN_GRANT: usize = 32;

/// A place that its taker must fill.
#[derive(Clone, Copy)]
pub struct Room {
    pub at: *mut u8,
    pub len: usize,
    /// The reader is so far away that [`tutti_sys::bypass`] is the faster way to write it.
    pub bypass: bool,
}

impl Room {
    #[inline(always)]
    pub fn plain(at: *mut u8, len: usize) -> Self {
        Self { at, len, bypass: false }
    }

    /// The `len` bytes from `offset` on.
    #[inline(always)]
    pub fn part(self, offset: usize, len: usize) -> Self {
        assert!(offset + len <= self.len);
        Self { at: self.at.wrapping_add(offset), len, ..self }
    }
}

/// Finds the address of a process of this job. [`io::ErrorKind::WouldBlock`] means "ask again".
pub type Directory<T> = Box<dyn FnMut(u32) -> io::Result<T>>;

/// Takes the frames that come over a network.
pub trait Receiver {
    /// Returns false if the frame makes no sense, and nothing more should be taken from its sender.
    fn receive(&mut self, from: u32, header: &Header, payload: &[u8]) -> bool;

    /// Where to put a payload of `len` bytes that is still arriving. The place must stay valid until [`Self::landed`],
    /// which is then called instead of [`Self::receive`].
    fn place(&mut self, from: u32, header: &Header, len: usize) -> Option<*mut u8>;

    fn landed(&mut self, from: u32, header: &Header, len: usize);

    /// A read that [`Ofi::read`] started has ended.
    fn read_ended(&mut self, token: u32, is_read: bool);
}

/// Carries frames without leaving the thread: for the simulator, and for fine-grain ranks.
pub trait Port {
    /// As [`Transports::send`].
    fn send(&mut self, to: u32, header: Header, len: usize, fill: &mut dyn FnMut(Room)) -> Option<usize>;

    /// As [`Transports::poll`].
    fn poll(&mut self, receive: &mut dyn FnMut(u32, &Header, &[u8])) -> bool;
}

/// The way to one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// To this member of the node.
    Shm(u32),
    /// To this process, by the [`Port`].
    Port(u32),
    Tcp(u32),
    Ofi(u32),
}

impl Route {
    #[inline(always)]
    pub fn is_network(self) -> bool {
        !matches!(self, Self::Shm(_) | Self::Port(_))
    }
}

/// All the transports of one process.
pub struct Transports {
    pub shm: Shm,
    port: Option<Box<dyn Port>>,
    tcp: Option<Box<Tcp>>,
    ofi: Option<Box<Ofi>>,
    /// Whether even the other members of the node are reached over the network.
    pub is_apart: bool,
}

impl Transports {
    pub fn new(shm: Shm, port: Option<Box<dyn Port>>) -> Self {
        Self { shm, port, tcp: None, ofi: None, is_apart: false }
    }

    pub fn add_tcp(&mut self, tcp: Tcp) {
        self.tcp = Some(Box::new(tcp));
    }

    pub fn tcp(&mut self) -> Option<&mut Tcp> {
        self.tcp.as_deref_mut()
    }

    pub fn add_ofi(&mut self, ofi: Ofi) {
        self.ofi = Some(Box::new(ofi));
    }

    pub fn ofi(&mut self) -> Option<&mut Ofi> {
        self.ofi.as_deref_mut()
    }

    pub fn route(&self, process: u32) -> Route {
        match self.shm.member_of(process).filter(|&member| !self.is_apart || member == self.shm.me()) {
            Some(member) => Route::Shm(member),
            None if self.port.is_some() => Route::Port(process),
            None if self.ofi.as_ref().is_some_and(|ofi| ofi.reaches(process)) => Route::Ofi(process),
            None => Route::Tcp(process),
        }
    }

    /// Sends one frame with as much of a payload of `len` bytes as there is room for, which `fill`
    /// must write to the place it is given. Returns how much that was, or `None` for "not now".
    #[inline(always)]
    pub fn send(&mut self, to: Route, header: Header, len: usize, fill: impl FnOnce(Room)) -> Option<usize> {
        match to {
            Route::Shm(member) => self.shm.send(member, header, len, fill),
            // A header of its own, so that the one above need never be in memory.
            _ => self.send_afar(to, header.map(|word| word), len, fill),
        }
    }

    #[inline(never)]
    fn send_afar(&mut self, to: Route, header: Header, len: usize, fill: impl FnOnce(Room)) -> Option<usize> {
        let mut fill = Some(fill);
        let fill = &mut |room| fill.take().expect("a frame is filled once")(room);
        match to {
            Route::Shm(_) => unreachable!("a member of the node is not afar"),
            Route::Port(process) => self.port.as_mut()?.send(process, header, len, fill),
            Route::Tcp(process) => self.tcp()?.send(process, header, len, fill),
            Route::Ofi(process) => self.ofi()?.send(process, header, len, fill),
        }
    }

    /// Whether a part of the last frame on this route will leave only when this process polls.
    #[inline(always)]
    pub fn holds(&self, to: Route) -> bool {
        match to {
            Route::Shm(_) | Route::Port(_) => false,
            Route::Tcp(process) => self.tcp.as_ref().is_some_and(|tcp| tcp.holds(process)),
            Route::Ofi(process) => self.ofi.as_ref().is_some_and(|ofi| ofi.holds(process)),
        }
    }

    /// Moves what can move on the networks, and returns whether anything did. An error names a process that is lost.
    pub fn poll_networks(&mut self, receiver: &mut dyn Receiver) -> io::Result<bool> {
        let over_tcp = self.tcp().map_or(Ok(false), |tcp| tcp.poll(receiver))?;
        Ok(self.ofi().map_or(Ok(false), |ofi| ofi.poll(receiver))? || over_tcp)
    }

    /// Starts to leave the networks. Poll them until [`Self::has_left`], and then close them.
    pub fn leave(&mut self) {
        self.tcp().map(Tcp::leave);
    }

    pub fn has_left(&self) -> bool {
        self.tcp.as_deref().is_none_or(Tcp::has_left) && self.ofi.as_deref().is_none_or(Ofi::is_idle)
    }

    /// Whether nothing that this process has sent is still on its way, as far as it can tell.
    pub fn is_delivered(&self) -> bool {
        self.tcp.as_deref().is_none_or(Tcp::is_delivered) && self.ofi.as_deref().is_none_or(Ofi::is_idle)
    }

    pub fn close_networks(&mut self) {
        (self.tcp, self.ofi) = (None, None);
    }

    /// Hands the frames that have arrived by other ways than the networks to `receive`, with the sending process. Returns whether there were any.
    #[inline(always)]
    pub fn poll(&mut self, mut receive: impl FnMut(u32, &Header, &[u8])) -> bool {
        let near = self.shm.poll(&mut receive);
        self.port.as_mut().is_some_and(|port| port.poll(&mut receive)) || near
    }

    /// Shows the next frame on one route to `receive`, if that is cheap. It stays there if `receive` gives `None`.
    #[inline(always)]
    pub fn peek<T>(&mut self, from: Route, receive: impl FnOnce(&Header, &[u8]) -> Option<T>) -> Peeked<T> {
        match from {
            Route::Shm(member) => self.shm.peek(member, receive),
            _ => Peeked::Declined,
        }
    }
}

/// The outcome of [`Transports::peek`].
pub enum Peeked<T> {
    Taken(T),
    /// Nothing has come yet.
    Empty,
    /// Only [`Transports::poll`] will make progress.
    Declined,
}
