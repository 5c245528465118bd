//! Operations that are under way, and the buffers that they hold.

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::job::Guarded;
use crate::reactor::Awaiting;
use crate::{Error, Result, Status};

/// What a request shares with its scope.
pub(crate) struct Operation {
    pub call: &'static str,
    pub core: tutti_core::Request,
    pub check: Check,
    /// Whether the user has been told how it ended.
    pub is_reported: Cell<bool>,
}

/// Finds the error, if any, in the core's status.
pub(crate) type Check = fn(tutti_core::Status) -> tutti_core::Result<Status>;

impl Operation {
    pub fn new(call: &'static str, core: tutti_core::Request, check: Check) -> Rc<Self> {
        Rc::new(Self { call, core, check, is_reported: Cell::new(false) })
    }

    /// How it ended, once it is complete.
    pub fn outcome(&self) -> Result<Status> {
        (self.check)(self.core.status()).map_err(|cause| Error::new(self.call, cause))
    }
}

/// Buffers that an operation is using. Moving a plain `&mut` would claim that nothing else points to its items.
pub(crate) struct Parcel<T>(MaybeUninit<T>);

impl<T> Parcel<T> {
    pub fn new(buffers: T) -> Self {
        Self(MaybeUninit::new(buffers))
    }

    pub fn get_mut(&mut self) -> &mut T {
        // SAFETY: a parcel is always full.
        unsafe { self.0.assume_init_mut() }
    }

    fn open(self) -> T {
        // SAFETY: it is full, and is not dropped.
        unsafe { ManuallyDrop::new(self).0.assume_init_read() }
    }
}

impl<T> Drop for Parcel<T> {
    fn drop(&mut self) {
        // SAFETY: it is full.
        unsafe { self.0.assume_init_drop() }
    }
}

/// Puts the status of a receive beside its buffer.
pub(crate) type Note<T> = fn(&mut T, Status);

/// An operation that has been [started](crate::Start). It gives its buffers back, as a `T`, to [`wait`](Self::wait) or
/// to `.await`.
///
/// It is a [`Future`] for any executor. A task that awaits it sleeps, and a thread of the library's wakes it.
///
/// ```
/// use std::time::Duration;
///
/// tutti_mpi::testing::run(1, |world| {
///     let request = world.start().receive_into(vec![0], 0, 5)?;
///     assert!(!request.completes_within(Duration::from_millis(1)));
///     world.send(&[7], 0, 5)?;
///     assert_eq!(request.wait()?.0, [7]);
///     Ok(())
/// });
/// ```
///
/// If it is dropped, the operation carries on, except that a receive outside a scope is cancelled.
pub struct Request<T> {
    operation: Guarded<Rc<Operation>>,
    /// Empty once it has been given back.
    parcel: Option<Parcel<T>>,
    /// Only a receive has one.
    note: Option<Note<T>>,
    is_scoped: bool,
    awaiting: Awaiting,
}

impl<T> Request<T> {
    /// `T` is made of [`Buffer`](crate::Buffer)s, communicators and plain values.
    pub(crate) fn new(
        operation: Guarded<Rc<Operation>>,
        parcel: Parcel<T>,
        note: Option<Note<T>>,
        is_scoped: bool,
    ) -> Self {
        Self { operation, parcel: Some(parcel), note, is_scoped, awaiting: Awaiting::default() }
    }

    /// Waits for the operation to end (`MPI_Wait`).
    pub fn wait(mut self) -> Result<T> {
        self.finish().map(|(buffers, _)| buffers)
    }

    /// Makes some progress, and says whether [`wait`](Self::wait) would now return at once.
    pub fn is_complete(&self) -> bool {
        self.operation.with(|operation, job| {
            if !operation.core.is_complete() && !job.has_ended() {
                job.rank.poll();
            }
            operation.core.is_complete() || job.has_ended()
        })
    }

    /// The same, but it waits for up to `limit` (`MPIX_Wait_for`).
    pub fn completes_within(&self, limit: Duration) -> bool {
        self.operation
            .with(|operation, job| job.rank.wait_for(limit, || operation.core.is_complete() || job.has_ended()))
    }

    /// Withdraws a send or a receive that nothing has matched, and gives `None`. If it is too late, or the operation is
    /// collective, this waits for it instead.
    pub fn cancel(mut self) -> Result<Option<T>> {
        self.operation.call("cancel", |operation, _| {
            operation.core.cancel();
            Ok(())
        })?;
        self.finish().map(|(buffers, is_cancelled)| (!is_cancelled).then_some(buffers))
    }

    /// Waits for one of `requests` to end, and removes it (`MPI_Waitany`). Gives its index and its result, or `None`
    /// if there are no requests.
    ///
    /// # Panics
    /// If they belong to different ranks of a [test](crate::testing).
    pub fn wait_any(requests: &mut Vec<Self>) -> Option<(usize, Result<T>)> {
        let mut found = None;
        requests.first()?.operation.with(|_, job| {
            let is_over = |request: &Self| {
                let operation = request.operation.within(job).expect("the requests belong to one rank");
                operation.core.is_complete() || job.has_ended()
            };
            job.rank.wait_until(|| {
                found = requests.iter().position(is_over);
                found.is_some()
            });
        });
        found.map(|index| (index, requests.remove(index).wait()))
    }

    /// Waits, and gives the buffers and whether the operation was cancelled.
    fn finish(&mut self) -> Result<(T, bool)> {
        let (mut buffers, outcome, is_cancelled) = self.take()?;
        let status = outcome?;
        self.note.inspect(|note| note(&mut buffers, status));
        Ok((buffers, is_cancelled))
    }

    /// The same, with how it ended. This fails only if the job has.
    pub(crate) fn take(&mut self) -> Result<(T, Result<Status>, bool)> {
        let (outcome, is_cancelled) = self.operation.call("wait", |operation, job| {
            job.rank.wait_until(|| operation.core.is_complete());
            operation.is_reported.set(true);
            Ok((operation.outcome(), operation.core.status().cancelled))
        })?;
        Ok((self.parcel.take().expect("a request is not polled after it has ended").open(), outcome, is_cancelled))
    }

    /// Is ready when [`Self::wait`] would return at once.
    pub(crate) fn poll_complete(&mut self, context: &Context) -> Poll<Result<()>> {
        if self.is_complete() {
            return Poll::Ready(Ok(()));
        }
        self.awaiting.register(&self.operation, context.waker())?;
        Poll::Pending
    }
}

impl<T> Unpin for Request<T> {}

impl<T> Future for Request<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        let request = self.get_mut();
        request.poll_complete(context)?.map(|()| request.finish().map(|(buffers, _)| buffers))
    }
}

impl<T> Drop for Request<T> {
    /// Keeps the buffers until the operation has ended.
    fn drop(&mut self) {
        trait Kept {}
        impl<T> Kept for Parcel<T> {}

        let Some(parcel) = self.parcel.take() else { return };
        self.operation.with(|operation, job| {
            if self.note.is_some() && !self.is_scoped {
                operation.core.cancel();
            }
            if operation.core.is_complete() {
                return;
            }
            // SAFETY: it is only dropped, which for a buffer touches nothing borrowed, and may be done on any thread.
            let parcel = unsafe { mem::transmute::<Box<dyn Kept + '_>, Box<dyn Kept>>(Box::new(parcel)) };
            let (operation, gate) = (operation.clone(), job.gate);
            job.add_chore(async move {
                poll_fn(|_| if operation.core.is_complete() { Poll::Ready(()) } else { Poll::Pending }).await;
                gate.outside(|| drop(parcel));
            });
        });
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Request").field(&self.operation.with(|operation, _| operation.call)).finish()
    }
}

/// Runs `future` on this thread, for a program that has no executor of its own.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let other = 1 - world.rank();
///     tutti_mpi::block_on(async {
///         let incoming = world.start().receive_into(vec![0], other, 0)?;
///         world.start().send(vec![world.rank()], other, 0)?.await?;
///         assert_eq!(incoming.await?.0, [other]);
///         Ok(())
///     })
/// });
/// ```
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    pollster::block_on(future)
}
