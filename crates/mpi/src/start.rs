//! Starting nonblocking operations, and the scopes that let them borrow.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use tutti_core::coll::Collective;
use tutti_core::{Comm as Core, Info};

use crate::collective::Plan;
use crate::job::{Guarded, Job};
use crate::request::{Check, Note, Operation, Parcel};
use crate::{Comm, Error, Request, Result, Status};

/// The operations of a scope that it may yet have to wait for or report. It is used only inside the gate.
type Started = RefCell<Vec<Rc<Operation>>>;

/// Starts nonblocking operations on a communicator, with buffers that live for `'env`.
///
/// Each method has the arguments of the [`Comm`] method of the same name, and returns a [`Request`] that gives the
/// buffers back. From [`Comm::start`] they must be owned, and in [`Comm::scope`] they may be borrowed.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let start = world.start();
///     let (barrier, ranks) = (start.barrier()?, start.all_gather_into(vec![world.rank()], vec![0; 2])?);
///     assert_eq!(ranks.wait()?.1, [0, 1]);
///     Ok(barrier.wait()?)
/// });
/// ```
#[derive(Clone, Copy)]
pub struct Start<'a, 'env> {
    comm: &'a Comm,
    scope: Option<&'a Started>,
    /// Invariant, so that `'env` cannot shrink to fit a shorter borrow.
    env: PhantomData<&'env mut &'env ()>,
}

impl fmt::Debug for Start<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Start").field(self.comm).finish()
    }
}

impl Operation {
    /// The error of a complete operation, unless the user has been given it.
    fn unreported_error(&self) -> Option<Error> {
        self.outcome().err().filter(|_| !self.is_reported.get())
    }
}

/// # Nonblocking calls
impl Comm {
    /// Starts an operation that owns its buffers.
    ///
    /// ```
    /// tutti_mpi::testing::run(3, |world| {
    ///     let request = world.start().all_reduce_in_place(vec![1, 2], tutti_mpi::op::Sum)?;
    ///     assert_eq!(request.wait()?, [3, 6]);
    ///     Ok(())
    /// });
    /// ```
    pub fn start(&self) -> Start<'_, 'static> {
        Start { comm: self, scope: None, env: PhantomData }
    }

    /// Lets `body` start operations that borrow their buffers, and waits for them all, even those whose requests were
    /// dropped or forgotten.
    ///
    /// ```
    /// tutti_mpi::testing::run(2, |world| {
    ///     let (other, mine, mut theirs) = (1 - world.rank(), [world.rank(); 4], [0; 4]);
    ///     world.scope(|start| {
    ///         start.receive_into(&mut theirs, other, 0)?;
    ///         start.send(&mine, other, 0)?;
    ///         Ok(())
    ///     })?;
    ///     assert_eq!(theirs, [other; 4]);
    ///     Ok(())
    /// });
    /// ```
    ///
    /// It returns the error of `body`, or else the first error of an operation that was not waited for. If `body`
    /// fails, the messages that nothing has matched are cancelled. If it panics, the job ends.
    pub fn scope<'env, T>(&self, body: impl FnOnce(Start<'_, 'env>) -> Result<T>) -> Result<T> {
        let started = self.call("scope", |_, _| Ok(Started::default()))?;
        let result = self.job().protect(|| body(Start { comm: self, scope: Some(&started), env: PhantomData }));
        let error = self.with(|_, job| {
            let started = started.take();
            if result.is_err() {
                started.iter().for_each(|operation| operation.core.cancel());
            }
            for operation in &started {
                job.rank.wait_until(|| operation.core.is_complete());
            }
            started.iter().find_map(|operation| operation.unreported_error())
        });
        result.and_then(|value| error.map_or(Ok(value), Err))
    }
}

impl<'env> Start<'_, 'env> {
    /// Starts [`Comm::duplicate`].
    pub fn duplicate(self) -> Result<Request<Comm>> {
        self.comm.take_turn("duplicate", |core, job| {
            let (copy, request) = core.idup(&Info::new());
            Ok(self.track(
                job,
                Operation::new("duplicate", request, Status::checked),
                Parcel::new(Comm::new(job, copy)),
                None,
            ))
        })
    }

    /// Starts an operation on `buffers` that is not a collective of the communicator.
    pub(crate) fn operation<T: 'env>(
        self,
        call: &'static str,
        buffers: T,
        receive: Option<(Check, Note<T>)>,
        begin: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b mut T) -> tutti_core::Result<tutti_core::Request>,
    ) -> Result<Request<T>> {
        self.comm.call(call, |core, job| self.launch((call, core, job), buffers, receive, begin))
    }

    /// Starts the collective that `describe` makes of `buffers`.
    pub(crate) fn collective<T: 'env, C: Collective>(
        self,
        call: &'static str,
        buffers: T,
        describe: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b mut T) -> tutti_core::Result<C>,
    ) -> Result<Request<T>> {
        self.comm.take_turn(call, |core, job| {
            self.launch((call, core, job), buffers, None, |plan, buffers| {
                Ok(core.start(describe(plan, buffers).inspect_err(|error| core.refuse_start(error))?))
            })
        })
    }

    fn launch<T: 'env>(
        self,
        (call, core, job): (&'static str, &Core, &Rc<Job>),
        buffers: T,
        receive: Option<(Check, Note<T>)>,
        begin: impl for<'b> FnOnce(&Plan<'_, 'b>, &'b mut T) -> tutti_core::Result<tutti_core::Request>,
    ) -> tutti_core::Result<Request<T>> {
        let mut parcel = Parcel::new(buffers);
        // SAFETY: the request keeps the parcel until the operation has ended, or leaks it. What the parcel borrows
        // lives for `'env`: for ever, or until after the scope has waited.
        let core = begin(&unsafe { Plan::new(core, job) }, parcel.get_mut())?;
        let (check, note) = receive.unzip();
        Ok(self.track(job, Operation::new(call, core, check.unwrap_or(Status::checked)), parcel, note))
    }

    fn track<T>(self, job: &Rc<Job>, operation: Rc<Operation>, parcel: Parcel<T>, note: Option<Note<T>>) -> Request<T> {
        if let Some(mut started) = self.scope.map(RefCell::borrow_mut) {
            // A scope may hold a long loop.
            if started.len() == started.capacity() {
                started.retain(|old| !old.core.is_complete() || old.unreported_error().is_some());
                let len = started.len();
                started.reserve(len);
            }
            started.push(operation.clone());
        }
        Request::new(Guarded::new(job, operation), parcel, note, self.scope.is_some())
    }
}
