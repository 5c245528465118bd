//! Collective operations.

mod buffers;
mod movement;
mod neighbor;
mod reduction;

use tutti_core::coll::{Barrier, Collective, Root};
use tutti_export::mpi;

use crate::comm::Comm;
use crate::failure::{Failure, Result, fail};
use crate::info::Hints;
use crate::kind::Out;
use crate::request::Request;
use crate::state::state;
use crate::{abi, errhandler};

/// Which of a collective's three procedures was called, with the parameters that it adds.
pub enum Form {
    Blocking,
    Nonblocking(Out<Request>),
    Persistent(#[expect(dead_code, reason = "no hint changes a collective")] Hints, Out<Request>),
}

impl Form {
    /// Performs the operation that `prepare` makes. If that fails, so does the call on the other ranks.
    #[inline(always)]
    pub fn perform<C: Collective>(
        self,
        comm: Comm,
        prepare: impl FnOnce(&tutti_core::Comm) -> Result<C>,
    ) -> Result<()> {
        match (self, prepare(&comm.core)) {
            (Self::Blocking, Ok(operation)) => Ok(comm.core.run(operation)?),
            (Self::Nonblocking(request), Ok(operation)) => request.track(comm.core.start(operation), Some(comm)),
            (Self::Persistent(_, request), Ok(operation)) => request.track(comm.core.init(operation), Some(comm)),
            (Self::Persistent(..), Err(failure)) => Err(give_up(&comm, failure, tutti_core::Comm::refuse_init)),
            (Self::Nonblocking(_), Err(failure)) => Err(give_up(&comm, failure, tutti_core::Comm::refuse_start)),
            (Self::Blocking, Err(failure)) => Err(withdraw(&comm, failure)),
        }
    }
}

/// Takes this rank's turn in a collective call whose arguments were bad.
#[cold]
pub fn withdraw(comm: &Comm, failure: Failure) -> Failure {
    give_up(comm, failure, tutti_core::Comm::refuse)
}

/// The same, for an argument that could not be decoded, if the handle `comm` is good.
#[cold]
pub fn withdraw_by_handle(comm: Option<abi::Handle>, failure: Failure, refuse: Refuse) -> Failure {
    match comm.and_then(|comm| state().comms.find(comm)) {
        Some(comm) => give_up(&comm, failure, refuse),
        None => failure,
    }
}

type Refuse = fn(&tutti_core::Comm, &tutti_core::Error);

/// A fatal error is not passed on: the job ends with this rank's message, and not with the others' echoes of it.
#[cold]
fn give_up(comm: &Comm, failure: Failure, refuse: Refuse) -> Failure {
    if !failure.0.is_repeatable && !errhandler::is_fatal(comm) {
        refuse(&comm.core, &failure.to_core());
    }
    failure
}

#[inline(always)]
fn root_of(comm: &tutti_core::Comm, root: i32) -> Result<Root> {
    match root {
        0.. if (root as u32) < comm.peers().size() => Ok(Root::Rank(root as u32)),
        abi::ROOT if comm.is_inter() => Ok(Root::Here),
        abi::PROC_NULL if comm.is_inter() => Ok(Root::Null),
        _ => bad_root(comm, root),
    }
}

#[cold]
fn bad_root(comm: &tutti_core::Comm, root: i32) -> Result<Root> {
    let group = if comm.is_inter() { "remote group" } else { "communicator" };
    fail!(ERR_ROOT, "root is {root}, but the {group} has {} ranks", comm.peers().size())
}

#[inline(always)]
fn is_root(comm: &tutti_core::Comm, root: Root) -> bool {
    root == if comm.is_inter() { Root::Here } else { Root::Rank(comm.rank()) }
}

#[mpi(fast_path(Barrier), Ibarrier, Barrier_init)]
fn barrier(comm: Comm, form: Form) -> Result<()> {
    form.perform(comm, |_| Ok(Barrier))
}
