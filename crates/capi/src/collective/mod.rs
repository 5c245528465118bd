//! Collective operations.

use tutti_core::coll::{Barrier, Collective};
use tutti_export::mpi;

use crate::comm::Comm;
use crate::failure::{Failure, Result};
use crate::info::Hints;
use crate::kind::Out;
use crate::request::Request;

/// Which of a collective's three procedures was called, with the parameters that it adds.
pub enum Form {
    Blocking,
    Nonblocking(Out<Request>),
    Persistent(#[expect(dead_code, reason = "no hint changes a collective")] Hints, Out<Request>),
}

impl Form {
    /// Performs the operation that `prepare` makes. Arguments that `prepare` decodes, through `Lazy`, fail on the
    /// other ranks too, where those that fail before the body would leave them waiting.
    #[inline(always)]
    pub fn perform<C: Collective>(
        self,
        comm: Comm,
        prepare: impl FnOnce(&tutti_core::Comm) -> Result<C>,
    ) -> Result<()> {
        match (self, prepare(&comm.core)) {
            (Self::Blocking, Ok(operation)) => Ok(comm.core.run(operation)?),
            (Self::Nonblocking(request), Ok(operation)) => request.track(comm.core.start(operation), Some(comm)),
            (Self::Persistent(_, request), operation) => request.track(comm.core.init(operation?), Some(comm)),
            (_, Err(failure)) => Err(withdraw(&comm, failure)),
        }
    }
}

/// Takes this rank's turn in a collective call whose arguments were bad.
#[cold]
pub fn withdraw(comm: &Comm, failure: Failure) -> Failure {
    comm.core.refuse(&failure.to_core());
    failure
}

#[mpi(Barrier, Ibarrier, Barrier_init)]
#[inline(always)]
fn barrier(comm: Comm, form: Form) -> Result<()> {
    form.perform(comm, |_| Ok(Barrier))
}
