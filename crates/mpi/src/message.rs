//! Messages from one rank to another.

use std::slice;

use tutti_core::{Class, Peer};

use crate::collective::Plan;
use crate::data::{count_in, lend, lend_mut, packed_size, zero, zeros};
use crate::{Buffer, BufferMut, Comm, Data, Error, Request, Result, Start, narrow};

/// Whom to receive from. A `usize` converts to it, and so does an `Option<usize>`.
///
/// ```
/// use tutti_mpi::Source;
///
/// tutti_mpi::testing::run(1, |world| {
///     world.send(&[7], 0, 0)?;
///     assert!(world.receive::<i32>(Source::Nobody, 0)?.0.is_empty());
///     assert_eq!(world.receive::<i32>(Source::Any, 0)?.0, [7]);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This rank.
    Rank(usize),
    /// Any rank.
    Any,
    /// Nobody: the receive ends at once with no data (`MPI_PROC_NULL`).
    Nobody,
}

impl From<usize> for Source {
    #[inline]
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

impl From<Option<usize>> for Source {
    #[inline]
    fn from(rank: Option<usize>) -> Self {
        rank.map_or(Self::Nobody, Self::Rank)
    }
}

#[inline(always)]
pub(crate) fn peer(source: impl Into<Source>) -> Peer {
    match source.into() {
        Source::Rank(rank) => Peer::Rank(narrow(rank) as u32),
        Source::Any => Peer::Any,
        Source::Nobody => Peer::Null,
    }
}

/// Which tag to receive. An `i32` converts to it.
///
/// ```
/// tutti_mpi::testing::run(1, |world| {
///     world.send(&[7], 0, 5)?;
///     assert_eq!(world.receive::<i32>(0, tutti_mpi::Tag::Any)?.1.tag(), 5);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// This tag, which is not negative.
    Is(i32),
    /// Any tag.
    Any,
}

impl From<i32> for Tag {
    #[inline]
    fn from(tag: i32) -> Self {
        Self::Is(tag)
    }
}

#[inline(always)]
pub(crate) fn pattern(source: impl Into<Source>, tag: impl Into<Tag>) -> (Peer, Option<i32>) {
    (peer(source), if let Tag::Is(tag) = tag.into() { Some(tag) } else { None })
}

/// When a send may end.
///
/// ```
/// tutti_mpi::testing::run(1, |world| {
///     world.send_with(tutti_mpi::Mode::Buffered, &vec![1_u8; 1 << 20], 0, 0)?;
///     assert_eq!(world.receive::<u8>(0, 0)?.0.len(), 1 << 20);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Once its buffer is free, which for a long message needs the receive.
    Standard,
    /// Not before the receive has begun.
    Synchronous,
    /// At once, since the data is copied. There is no buffer to attach, and no limit but memory.
    Buffered,
    /// As a standard send. The sender knows that the receive has begun.
    Ready,
}

impl Mode {
    #[inline(always)]
    pub(crate) fn to_core(self) -> tutti_core::Mode {
        match self {
            Self::Standard | Self::Ready => tutti_core::Mode::Standard,
            Self::Synchronous => tutti_core::Mode::Synchronous,
            Self::Buffered => tutti_core::Mode::Buffered,
        }
    }
}

/// The envelope of a message.
///
/// ```
/// tutti_mpi::testing::run(1, |world| {
///     world.send(&[1.0, 2.0], 0, 5)?;
///     let status = world.receive_into(&mut [0.0; 10], 0, 5)?;
///     assert_eq!((status.source(), status.count::<f64>()), (Some(0), 2));
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    source: Option<usize>,
    tag: i32,
    bytes: usize,
}

impl Status {
    /// That of an operation that is no receive.
    pub(crate) const NONE: Self = Self { source: None, tag: 0, bytes: 0 };

    #[inline(always)]
    fn new(status: &tutti_core::Status) -> Self {
        let source = if let Peer::Rank(rank) = status.source { Some(rank as usize) } else { None };
        Self { source, tag: status.tag.unwrap_or(0), bytes: status.bytes }
    }

    #[inline(always)]
    pub(crate) fn checked(status: tutti_core::Status) -> tutti_core::Result<Self> {
        Ok(Self::new(&status.into_result()?))
    }

    /// The status of a receive into a slice of `T`.
    #[inline(always)]
    pub(crate) fn received<T: Data>(status: tutti_core::Status) -> tutti_core::Result<Self> {
        // The core's own error for a message that ends inside a number depends on the layout.
        if status.error.as_ref().is_none_or(|error| error.class() == Class::Type) {
            count_in::<T>(status.bytes)?;
        }
        Self::checked(status)
    }

    /// The rank that sent it, or none after a receive from [`Source::Nobody`].
    pub fn source(&self) -> Option<usize> {
        self.source
    }

    /// Its tag, or 0 after a receive from [`Source::Nobody`].
    pub fn tag(&self) -> i32 {
        self.tag
    }

    /// How many whole items of `T` it holds. For its bytes, count `u8`.
    pub fn count<T: Data>(&self) -> usize {
        self.bytes / packed_size::<T>()
    }
}

/// # Messages
///
/// A destination is a rank, or `None` for nobody, as at the edge of a [`Grid`](crate::Grid). Tags are not negative.
impl Comm {
    /// Sends `data` to rank `dest` (`MPI_Send`).
    #[inline(always)]
    pub fn send<T: Data>(&self, data: &[T], dest: impl Into<Option<usize>>, tag: i32) -> Result<()> {
        self.send_with(Mode::Standard, data, dest, tag)
    }

    /// Sends `data` in any mode.
    #[inline(always)]
    pub fn send_with<T: Data>(&self, mode: Mode, data: &[T], dest: impl Into<Option<usize>>, tag: i32) -> Result<()> {
        // SAFETY: the send ends within this call.
        let (data, dest) = (unsafe { lend(data) }, peer(dest.into()));
        self.call(
            "send",
            #[inline(always)]
            |core, _| core.send(&data, dest, tag, mode.to_core()),
        )
    }

    /// Receives a message into the start of `buffer` (`MPI_Recv`). A longer message is an error.
    #[inline(always)]
    pub fn receive_into<T: Data>(
        &self,
        buffer: &mut [T],
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Status> {
        // SAFETY: the receive ends within this call.
        let (buffer, (source, tag)) = (unsafe { lend_mut(buffer) }, pattern(source, tag));
        self.call(
            "receive",
            #[inline(always)]
            |core, _| Status::received::<T>(core.recv(&buffer, source, tag)?),
        )
    }

    /// Receives a message of exactly one item.
    #[inline]
    pub fn receive_one<T: Data>(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<(T, Status)> {
        let mut value = zero();
        let status = self.receive_into(slice::from_mut(&mut value), source, tag)?;
        if status.bytes == 0 {
            return Err(Error::new("receive_one", tutti_core::Error::new(Class::Count, "the message is empty")));
        }
        Ok((value, status))
    }

    /// Receives a message of any length. No other thread can take it between finding its length and receiving it.
    pub fn receive<T: Data>(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<(Vec<T>, Status)> {
        let (source, tag) = pattern(source, tag);
        self.call("receive", |core, job| {
            let message = core.mprobe(source, tag, true)?.expect("a probe that blocks finds a message");
            let mut items = zeros(message.status().bytes.div_ceil(packed_size::<T>()));
            // SAFETY: the receive ends in this statement.
            let status = job.rank.block_on(message.irecv(&unsafe { lend_mut(&mut items) }));
            Ok((items, Status::received::<T>(status)?))
        })
    }

    /// Sends and receives at once, with one tag (`MPI_Sendrecv`). A ring of such calls does not deadlock.
    pub fn send_receive<T: Data>(
        &self,
        data: &[T],
        dest: impl Into<Option<usize>>,
        buffer: &mut [T],
        source: impl Into<Source>,
        tag: i32,
    ) -> Result<Status> {
        let (dest, source) = (peer(dest.into()), peer(source));
        // SAFETY: both transfers end within this call.
        let (data, buffer) = unsafe { (lend(data), lend_mut(buffer)) };
        self.call("send_receive", |core, _| {
            Status::received::<T>(core.sendrecv((&data, dest, tag), (&buffer, source, Some(tag)))?)
        })
    }

    /// Waits for a message, and leaves it to be received (`MPI_Probe`).
    pub fn probe(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Status> {
        Ok(self.look(pattern(source, tag), true)?.expect("a probe that blocks finds a message"))
    }

    /// The same, if the message has come (`MPI_Iprobe`).
    pub fn try_probe(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Option<Status>> {
        self.look(pattern(source, tag), false)
    }

    fn look(&self, (source, tag): (Peer, Option<i32>), blocks: bool) -> Result<Option<Status>> {
        self.call("probe", |core, _| Ok(core.probe(source, tag, blocks)?.as_ref().map(Status::new)))
    }
}

/// # Messages
impl<'env> Start<'_, 'env> {
    /// Starts [`Comm::send`].
    pub fn send<B: Buffer + 'env>(self, data: B, dest: impl Into<Option<usize>>, tag: i32) -> Result<Request<B>> {
        self.send_with(Mode::Standard, data, dest, tag)
    }

    /// Starts [`Comm::send_with`].
    pub fn send_with<B: Buffer + 'env>(
        self,
        mode: Mode,
        data: B,
        dest: impl Into<Option<usize>>,
        tag: i32,
    ) -> Result<Request<B>> {
        let dest = peer(dest.into());
        self.operation("send", data, None, |plan, data| {
            plan.comm.isend(&plan.read(B::as_ref(data)), dest, tag, mode.to_core())
        })
    }

    /// Starts [`Comm::receive_into`].
    pub fn receive_into<B: BufferMut + 'env>(
        self,
        buffer: B,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Request<(B, Status)>> {
        let (source, tag) = pattern(source, tag);
        self.receive(buffer, |plan, items| plan.comm.irecv(&plan.write(items), source, tag))
    }

    pub(crate) fn receive<B: BufferMut + 'env>(
        self,
        buffer: B,
        begin: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b mut [B::Item]) -> tutti_core::Result<tutti_core::Request>,
    ) -> Result<Request<(B, Status)>> {
        let note = |(_, noted): &mut (B, Status), status| *noted = status;
        self.operation(
            "receive",
            (buffer, Status::NONE),
            Some((Status::received::<B::Item>, note)),
            |plan, (buffer, _)| begin(plan, buffer.as_mut()),
        )
    }
}
