//! The transports that reach other hosts, behind one trait.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tutti_sys::cross::Direction;

use crate::tcp::Tcp;
use crate::{Header, ProcessId, Room};

/// The address and the key by which a peer reads registered memory.
pub type Remote = [u64; 2];

/// What a transport can do beyond carrying frames in order, which they all do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    /// Messages of up to this many bytes are worth sending eagerly, even if the general limit is lower.
    pub eager_limit: usize,
    /// It sends a payload from where that lies: see [`Network::lend`].
    pub sends_in_place: bool,
    /// A receiver can read memory that the sender has registered: see [`Network::register`].
    pub reads_remotely: bool,
}

/// Takes the frames that come over a network.
pub trait Receiver {
    /// Returns false if the frame makes no sense, and nothing more should be taken from its sender.
    fn receive(&mut self, from: ProcessId, header: &Header, payload: &[u8]) -> bool;

    /// Where to put a payload of `len` bytes that is still arriving. The place must stay valid until [`Self::landed`],
    /// which is then called instead of [`Self::receive`].
    fn place(&mut self, from: ProcessId, header: &Header, len: usize) -> Option<*mut u8>;

    fn landed(&mut self, from: ProcessId, header: &Header, len: usize);

    /// A read that [`Network::read`] started has ended.
    fn read_ended(&mut self, token: u32, is_read: bool);
}

/// A transport between hosts. The methods that have a body are for the [`Abilities`] that not all have.
pub trait Network {
    fn abilities(&self) -> Abilities;

    fn reaches(&self, process: ProcessId) -> bool;

    /// As [`crate::Transports::send`].
    fn send(&mut self, to: ProcessId, header: Header, len: usize, fill: &mut dyn FnMut(Room)) -> Option<usize>;

    /// Whether a part of the last frame for `to` will leave only when this process polls.
    fn holds(&self, to: ProcessId) -> bool;

    /// Moves what can move, and returns whether anything did. An error names a process that cannot be reached.
    fn poll(&mut self, receiver: &mut dyn Receiver) -> io::Result<bool>;

    /// Whether nothing that this process has sent is still on its way, as far as it can tell.
    fn is_delivered(&self) -> bool;

    /// How long a waiting process may sleep, if this network moves only while it is polled and wakes nobody.
    fn longest_sleep(&self) -> Option<Duration> {
        None
    }

    /// Sends nothing more, not even of its own accord.
    fn fall_silent(&mut self) {}

    /// Sends a frame with the start of `bytes`, straight from where they are. Returns how many it took.
    ///
    /// # Safety
    /// They must stay valid and unchanged for as long as [`Self::holds`] says so.
    unsafe fn lend(&mut self, to: ProcessId, header: Header, bytes: &[u8]) -> Option<usize> {
        // SAFETY: a room is no longer than what was asked for.
        self.send(to, header, bytes.len(), &mut |room| unsafe { room.at.copy_from(bytes.as_ptr(), room.len) })
    }

    /// Lets peers read `len` bytes until [`Self::deregister`] gets the same `token`. `None` if that cannot be done.
    ///
    /// # Safety
    /// They must stay valid until then.
    unsafe fn register(&mut self, _token: u32, _at: *const u8, _len: usize) -> Option<Remote> {
        None
    }

    fn deregister(&mut self, _token: u32) {}

    /// Starts to read what process `from` has registered. [`Receiver::read_ended`] gets `token` unless this fails.
    ///
    /// # Safety
    /// `into` must be valid for writing until then.
    unsafe fn read(&mut self, _token: u32, _from: ProcessId, _remote: Remote, _into: Room) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Lets peers [copy](Self::copy) to and from `len` bytes until they are withdrawn. `None` if that cannot be done.
    ///
    /// # Safety
    /// They must stay valid until then.
    unsafe fn expose(&mut self, _at: *mut u8, _len: usize) -> Option<Remote> {
        None
    }

    fn withdraw(&mut self, _remote: Remote) {}

    /// Starts to read or write what `peer` has exposed. Unless this fails, `count` is one higher until the bytes are there.
    ///
    /// # Safety
    /// `local` must be valid until then.
    unsafe fn copy(
        &mut self,
        _direction: Direction,
        _peer: ProcessId,
        _remote: Remote,
        _local: Room,
        _count: Rc<Cell<usize>>,
    ) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// The networks of one process. Their owner starts them, sleeps on them and leaves them.
#[derive(Default)]
pub struct Networks {
    /// It carries the job's own traffic, if there is one.
    fabric: Option<Box<dyn Network>>,
    /// It reaches whatever the fabric does not, other jobs included.
    tcp: Option<Box<Tcp>>,
    /// Whether even the other processes of this host are reached over a network.
    pub includes_neighbours: bool,
}

impl Networks {
    pub fn add_fabric(&mut self, fabric: impl Network + 'static) {
        self.fabric = Some(Box::new(fabric));
    }

    pub fn has_fabric(&self) -> bool {
        self.fabric.is_some()
    }

    pub fn fabric(&mut self) -> Option<&mut (dyn Network + 'static)> {
        self.fabric.as_deref_mut()
    }

    pub fn add_tcp(&mut self, tcp: Tcp) {
        self.tcp = Some(Box::new(tcp));
    }

    /// For making and ending connections, which only TCP has.
    pub fn tcp(&mut self) -> Option<&mut Tcp> {
        self.tcp.as_deref_mut()
    }

    fn all(&self) -> impl Iterator<Item = &dyn Network> {
        self.fabric.as_deref().into_iter().chain(self.tcp.as_deref().map(|tcp| tcp as &dyn Network))
    }

    pub(crate) fn to(&self, process: ProcessId) -> Option<&dyn Network> {
        self.all().find(|network| network.reaches(process))
    }

    pub(crate) fn to_mut(&mut self, process: ProcessId) -> Option<&mut dyn Network> {
        match &mut self.fabric {
            Some(fabric) if fabric.reaches(process) => Some(fabric.as_mut()),
            _ => Some(self.tcp.as_deref_mut()?),
        }
    }

    pub(crate) fn poll(&mut self, receiver: &mut dyn Receiver) -> io::Result<bool> {
        let over_tcp = self.tcp().map_or(Ok(false), |tcp| tcp.poll(receiver))?;
        Ok(self.fabric.as_mut().map_or(Ok(false), |fabric| fabric.poll(receiver))? || over_tcp)
    }

    /// The shortest of their [`Network::longest_sleep`]s and `limit`.
    pub fn longest_sleep(&self, limit: Duration) -> Duration {
        self.all().filter_map(Network::longest_sleep).fold(limit, Duration::min)
    }

    /// Whether nothing that this process has sent is still on its way, as far as it can tell.
    pub fn is_delivered(&self) -> bool {
        self.all().all(Network::is_delivered)
    }

    /// Starts to leave. Poll until [`Self::has_left`], and then close.
    pub fn leave(&mut self) {
        self.tcp().map(Tcp::leave);
    }

    /// A fabric does not say. It must be polled until the whole job has left.
    pub fn has_left(&self) -> bool {
        self.tcp.as_deref().is_none_or(Tcp::has_left)
    }

    pub fn close(&mut self) {
        (self.tcp, self.fabric) = (None, None);
    }
}
