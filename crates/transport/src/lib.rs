//! Moves frames between processes. A transport knows nothing of what a frame means.
//!
//! Every transport delivers the frames of one sender to one receiver whole and in order. It may be
//! full, and it may grant less room than was asked for, but never less than [`MIN_GRANT`].

mod neighbours;
mod network;
pub mod ofi;
pub mod shm;
pub mod sim;
pub mod tcp;

use std::io;

pub use neighbours::{Claim, Neighbours};
pub use network::{Abilities, Network, Networks, Receiver, Remote};
use shm::Shm;

/// A process, by its number in this job. The processes of other jobs get the numbers that follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

/// A process, by its number among those of its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member(pub u32);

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
    /// With `bypass`: a plain copy of contiguous bytes does as well, since it does not fetch the lines that it writes.
    pub has_fast_strings: bool,
    /// This core was the last to use it, so there are no lines to ask for ahead.
    pub is_near: bool,
}

impl Room {
    #[inline(always)]
    pub fn plain(at: *mut u8, len: usize) -> Self {
        Self { at, len, bypass: false, has_fast_strings: false, is_near: false }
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

/// Carries frames without leaving the thread: for the simulator, and for fine-grain ranks.
pub trait Port {
    /// As [`Transports::send`].
    fn send(&mut self, to: ProcessId, header: Header, len: usize, fill: &mut dyn FnMut(Room)) -> Option<usize>;

    /// As [`Transports::poll`].
    fn poll(&mut self, receive: &mut dyn FnMut(ProcessId, &Header, &[u8])) -> bool;
}

/// The way to one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Shm(Member),
    /// By the [`Port`].
    Port(ProcessId),
    /// By the [`Network`] that reaches it.
    Network(ProcessId),
}

impl Route {
    #[inline(always)]
    pub fn is_network(self) -> bool {
        matches!(self, Self::Network(_))
    }
}

/// All the transports of one process.
pub struct Transports {
    neighbours: Neighbours,
    port: Option<Box<dyn Port>>,
    networks: Networks,
}

impl Transports {
    pub fn new(shm: Shm, port: Option<Box<dyn Port>>) -> Self {
        Self { neighbours: Neighbours(shm), port, networks: Networks::default() }
    }

    #[inline(always)]
    pub fn neighbours(&self) -> &Neighbours {
        &self.neighbours
    }

    pub fn neighbours_mut(&mut self) -> &mut Neighbours {
        &mut self.neighbours
    }

    pub fn networks(&mut self) -> &mut Networks {
        &mut self.networks
    }

    pub fn route(&self, process: ProcessId) -> Route {
        let is_near = |&member: &Member| !self.networks.includes_neighbours || member == self.neighbours.me();
        match self.neighbours.member_of(process).filter(is_near) {
            Some(member) => Route::Shm(member),
            None if self.port.is_some() => Route::Port(process),
            None => Route::Network(process),
        }
    }

    /// The network of a route that has one.
    #[inline]
    pub fn network(&mut self, route: Route) -> Option<&mut dyn Network> {
        let Route::Network(process) = route else { return None };
        self.networks.to_mut(process)
    }

    #[inline]
    pub fn abilities(&self, route: Route) -> Abilities {
        let Route::Network(process) = route else { return Abilities::default() };
        self.networks.to(process).map(Network::abilities).unwrap_or_default()
    }

    /// Sends one frame with as much of a payload of `len` bytes as there is room for, which `fill`
    /// must write to the place it is given. Returns how much that was, or `None` for "not now".
    #[inline(always)]
    pub fn send(&mut self, to: Route, header: Header, len: usize, fill: impl FnOnce(Room)) -> Option<usize> {
        match to {
            Route::Shm(member) => self.neighbours.0.send(member.0, header, len, fill),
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
            Route::Network(process) => self.networks.to_mut(process)?.send(process, header, len, fill),
        }
    }

    /// Whether a part of the last frame on this route will leave only when this process polls.
    #[inline(always)]
    pub fn holds(&self, to: Route) -> bool {
        let Route::Network(process) = to else { return false };
        self.networks.to(process).is_some_and(|network| network.holds(process))
    }

    /// Moves what can move on the networks, and returns whether anything did. An error names a process that is lost.
    pub fn poll_networks(&mut self, receiver: &mut dyn Receiver) -> io::Result<bool> {
        self.networks.poll(receiver)
    }

    /// Has the next [`Self::poll`] see the frames of neighbours that had gone quiet. Call it before every sleep.
    pub fn check_quiet_neighbours(&mut self) {
        self.neighbours.0.check_retired();
    }

    /// Drops the connection to a process that is known to be dead, and any complaint about it.
    pub fn forget(&mut self, process: ProcessId) {
        if let Some(tcp) = self.networks.tcp() {
            tcp.forget(process);
        }
    }

    /// Hands `receive` the frames that have come by other ways than the networks. Returns whether it took any.
    ///
    /// If `receive` is told that it may, it can leave a frame, and those behind it, for a later poll by returning false.
    #[inline(always)]
    pub fn poll(&mut self, mut receive: impl FnMut(ProcessId, &Header, &[u8], bool) -> bool) -> bool {
        let near = self.neighbours.poll(
            #[inline(always)]
            |from, header, payload| receive(ProcessId(from), header, payload, true),
        );
        let receive = &mut |from, header: &Header, payload: &[u8]| _ = receive(from, header, payload, false);
        self.port.as_mut().is_some_and(|port| port.poll(receive)) || near
    }

    /// Shows the next frame on one route to `receive`, if that is cheap. It stays there if `receive` gives `None`.
    #[inline(always)]
    pub fn peek<T>(&mut self, from: Route, receive: impl FnOnce(&Header, &[u8]) -> Option<T>) -> Peeked<T> {
        match from {
            Route::Shm(member) => self.neighbours.0.peek(member.0, receive),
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
