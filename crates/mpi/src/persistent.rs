//! Operations that are set up once and started many times.

use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use tutti_core::coll::Collective;
use tutti_core::{Class, Comm as Core};

use crate::collective::Plan;
use crate::job::{Guarded, Job};
use crate::message::{pattern, peer};
use crate::request::{Check, Note, Operation, Parcel};
use crate::{Comm, Data, Error, Mode, Request, Result, Source, Status, Tag};

/// The arguments `data` and `buffer` of an operation. Their items never move.
type Vectors<T> = [Vec<T>; 2];

type Made = tutti_core::Result<tutti_core::Request>;

/// Sets up [`Persistent`] operations on a communicator (`MPI_Send_init` and its kin).
///
/// Each method has the arguments of the [`Comm`] method of the same name, with vectors that the operation then owns.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let mut barrier = world.prepare().barrier()?;
///     for _ in 0..3 {
///         barrier.start()?;
///         barrier.wait()?;
///     }
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Prepare<'a>(&'a Comm);

/// An operation that [`Prepare`] has set up, with its buffers. `&mut` of it can be awaited in place of [`wait`](Self::wait).
///
/// ```
/// tutti_mpi::testing::run(3, |world| {
///     let mut sum = world.prepare().all_reduce_in_place(vec![0], tutti_mpi::op::Sum)?;
///     for step in 0..10 {
///         sum.data()?[0] = step;
///         sum.start()?;
///         assert_eq!(sum.data()?, [3 * step]);
///     }
///     Ok(())
/// });
/// ```
///
/// Dropping one that is under way is like dropping a [`Request`].
pub struct Persistent<T> {
    call: &'static str,
    /// It stays inactive, and each start makes a request of its own.
    pub(crate) core: Guarded<tutti_core::Request>,
    /// They are empty while a round has them.
    pub(crate) vectors: Vectors<T>,
    round: Option<Request<Vectors<T>>>,
    /// Only a receive has one.
    check: Option<Check>,
}

impl Comm {
    /// Sets up an operation that can be started many times.
    pub fn prepare(&self) -> Prepare<'_> {
        Prepare(self)
    }
}

impl<T: Data> Persistent<T> {
    fn new(
        (call, core, job): (&'static str, &Core, &Rc<Job>),
        mut vectors: Vectors<T>,
        check: Option<Check>,
        make: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b mut Vectors<T>) -> Made,
    ) -> tutti_core::Result<Self> {
        // SAFETY: the items are used only during a round, which keeps them until it has ended.
        let core = Guarded::new(job, make(&unsafe { Plan::new(core, job) }, &mut vectors)?);
        Ok(Self { call, core, vectors, round: None, check })
    }

    /// Starts it (`MPI_Start`). It must not be under way.
    pub fn start(&mut self) -> Result<()> {
        if self.round.is_some() {
            let cause =
                tutti_core::Error::new(Class::Arg, "the operation is under way: wait for it before starting it again");
            return Err(Error::new("start", cause));
        }
        let (call, check) = (self.call, self.check.unwrap_or(Status::checked));
        let operation = self
            .core
            .call("start", |core, job| Ok(Guarded::new(job, Operation::new(call, core.starter()?()?, check))))?;
        let note = self.check.map(|_| (|_, _| ()) as Note<Vectors<T>>);
        self.round = Some(Request::new(operation, Parcel::new(std::mem::take(&mut self.vectors)), note, false));
        Ok(())
    }

    /// Waits for it to end, if it is under way. Only the status of a receive says anything.
    pub fn wait(&mut self) -> Result<Status> {
        let Some(round) = &mut self.round else { return Ok(Status::NONE) };
        let outcome;
        (self.vectors, outcome, _) = round.take()?;
        self.round = None;
        outcome
    }

    /// Makes some progress, and says whether [`wait`](Self::wait) would now return at once.
    pub fn is_complete(&self) -> bool {
        self.round.as_ref().is_none_or(Request::is_complete)
    }

    /// Waits, and lends what was given as `data`.
    pub fn data(&mut self) -> Result<&mut [T]> {
        self.wait().map(|_| &mut self.vectors[0][..])
    }

    /// Waits, and lends what was given as `buffer`.
    pub fn buffer(&mut self) -> Result<&mut [T]> {
        self.wait().map(|_| &mut self.vectors[1][..])
    }
}

impl<T> Unpin for Persistent<T> {}

impl<T: Data> Future for Persistent<T> {
    type Output = Result<Status>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<Status>> {
        let persistent = self.get_mut();
        persistent
            .round
            .as_mut()
            .map_or(Poll::Ready(Ok(())), |round| round.poll_complete(context))?
            .map(|()| persistent.wait())
    }
}

impl<T> fmt::Debug for Persistent<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Persistent").field(&self.call).finish()
    }
}

/// # Messages
impl Prepare<'_> {
    /// Prepares [`Comm::send`].
    pub fn send<T: Data>(self, data: Vec<T>, dest: impl Into<Option<usize>>, tag: i32) -> Result<Persistent<T>> {
        self.send_with(Mode::Standard, data, dest, tag)
    }

    /// Prepares [`Comm::send_with`].
    pub fn send_with<T: Data>(
        self,
        mode: Mode,
        data: Vec<T>,
        dest: impl Into<Option<usize>>,
        tag: i32,
    ) -> Result<Persistent<T>> {
        let dest = peer(dest.into());
        self.outgoing(data, |plan, data| plan.comm.send_init(plan.read(data), dest, tag, mode.to_core()))
    }

    /// Prepares [`Comm::receive_into`].
    pub fn receive_into<T: Data>(
        self,
        buffer: Vec<T>,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Persistent<T>> {
        let (source, tag) = pattern(source, tag);
        self.incoming(buffer, |plan, buffer| plan.comm.recv_init(plan.write(buffer), source, tag))
    }

    pub(crate) fn outgoing<T: Data>(
        self,
        data: Vec<T>,
        make: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b [T]) -> Made,
    ) -> Result<Persistent<T>> {
        self.0.call("send", |core, job| {
            Persistent::new(("send", core, job), [data, Vec::new()], None, |plan, [data, _]| make(plan, data))
        })
    }

    pub(crate) fn incoming<T: Data>(
        self,
        buffer: Vec<T>,
        make: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b mut [T]) -> Made,
    ) -> Result<Persistent<T>> {
        let (vectors, check) = ([Vec::new(), buffer], Some(Status::received::<T> as Check));
        self.0.call("receive", |core, job| {
            Persistent::new(("receive", core, job), vectors, check, |plan, [_, buffer]| make(plan, buffer))
        })
    }

    pub(crate) fn collective<T: Data, C: Collective>(
        self,
        call: &'static str,
        vectors: Vectors<T>,
        describe: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b mut Vectors<T>) -> tutti_core::Result<C>,
    ) -> Result<Persistent<T>> {
        self.0.take_turn(call, |core, job| {
            Persistent::new((call, core, job), vectors, None, |plan, vectors| {
                Ok(core.init(describe(plan, vectors).inspect_err(|error| core.refuse_init(error))?))
            })
        })
    }
}
