//! Moves frames between processes. A transport knows nothing of what a frame means.
//!
//! Every transport delivers the frames of one sender to one receiver whole and in order. It may be
//! full, and it may grant less room than was asked for, but never less than [`MIN_GRANT`].

pub mod shm;
pub mod sim;

use shm::Shm;
use sim::Port;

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
    fn plain(at: *mut u8, len: usize) -> Self {
        Self { at, len, bypass: false }
    }

    /// The `len` bytes from `offset` on.
    #[inline(always)]
    pub fn part(self, offset: usize, len: usize) -> Self {
        assert!(offset + len <= self.len);
        Self { at: self.at.wrapping_add(offset), len, ..self }
    }
}

/// The way to one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// To this member of the node.
    Shm(u32),
    /// To this process of a simulated network.
    Sim(u32),
}

/// All the transports of one process.
pub struct Transports {
    pub shm: Shm,
    sim: Option<Port>,
}

impl Transports {
    pub fn new(shm: Shm, sim: Option<Port>) -> Self {
        Self { shm, sim }
    }

    pub fn route(&self, process: u32) -> Route {
        self.shm.member_of(process).map_or(Route::Sim(process), Route::Shm)
    }

    /// Sends one frame with as much of a payload of `len` bytes as there is room for, which `fill`
    /// must write to the place it is given. Returns how much that was, or `None` for "not now".
    #[inline(always)]
    pub fn send(&mut self, to: Route, header: Header, len: usize, fill: impl FnOnce(Room)) -> Option<usize> {
        match to {
            Route::Shm(member) => self.shm.send(member, header, len, fill),
            // A header of its own, so that the one above need never be in memory.
            Route::Sim(process) => self.sim.as_mut()?.send(process, header.map(|word| word), len, fill),
        }
    }

    /// Hands the frames that have arrived to `receive`, with the sending process. Returns whether there were any.
    #[inline(always)]
    pub fn poll(&mut self, mut receive: impl FnMut(u32, &Header, &[u8])) -> bool {
        let near = self.shm.poll(&mut receive);
        self.sim.as_mut().is_some_and(|port| port.poll(&mut receive)) || near
    }

    /// Shows the next frame on one route to `receive`, if that is cheap. It stays there if `receive` gives `None`.
    #[inline(always)]
    pub fn peek<T>(&mut self, from: Route, receive: impl FnOnce(&Header, &[u8]) -> Option<T>) -> Peeked<T> {
        match from {
            Route::Shm(member) => self.shm.peek(member, receive),
            Route::Sim(_) => Peeked::Declined,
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
