//! Collective operations.
//!
//! An operation is a struct of its arguments with one `async` body. [`Comm::run`] polls that body on the
//! caller's stack, [`Comm::start`] leaves it to progress, and [`Comm::init`] runs it at each start.

mod basic;
mod call;
mod values;

use std::rc::Rc;

pub use basic::{Allgather, Barrier, Bcast};
pub use call::Call;
pub(crate) use call::State;

use crate::{Comm, Error, Request, Result, Status};

pub trait Collective: 'static {
    /// Does this rank's part. An error here ends the operation with an error on every rank that waits for it.
    fn run(&self, call: &Call) -> impl Future<Output = Result<()>>;
}

impl Comm {
    /// Reserves the next place in this communicator's order of collectives, and returns the work.
    pub fn collective<C: Collective>(&self, operation: C) -> impl Future<Output = Result<()>> + use<C> {
        Call::next(self).perform(async move |call| operation.run(call).await)
    }

    /// The blocking form.
    #[inline]
    pub fn run(&self, operation: impl Collective) -> Result<()> {
        self.process().clone().block_on(self.collective(operation))
    }

    /// The nonblocking form.
    pub fn start(&self, operation: impl Collective) -> Request {
        let work = self.collective(operation);
        Request::task(&self.process().clone(), async move { Status::from(work.await) })
    }

    /// The persistent form.
    pub fn init(&self, operation: impl Collective) -> Request {
        let (comm, operation, tag) = (self.clone(), Rc::new(operation), self.collectives().persistent_tag());
        Request::persistent(move || {
            let operation = operation.clone();
            let work = Call::with_tag(&comm, tag).perform(async move |call| operation.run(call).await);
            Ok(Request::task(comm.process(), async move { Status::from(work.await) }))
        })
    }

    /// Takes this rank's turn in a collective call whose arguments were bad, so that the others fail too and do not hang.
    #[cold]
    pub fn refuse(&self, error: &Error) {
        Call::next(self).abandon(error);
    }
}
