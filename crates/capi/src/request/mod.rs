//! Requests: their handles, and starting, cancelling and freeing them.

mod complete;
mod event_loop;
mod generalized;

use std::rc::Rc;

use tutti_export::mpi;

use self::generalized::Generalized;
use crate::abi::{self, Handle};
use crate::comm::Comm;
use crate::failure::{Failure, Result, fail};
use crate::file::File;
use crate::kind::{ArrayMut, InOut, Out, Place, value};
use crate::state::state;
use crate::table::Kind;

/// The handle of every operation that was complete when it began, and has nothing to report.
pub const DONE: Handle = abi::REQUEST_DONE;

/// What a request handle stands for.
pub enum Operation {
    /// With the communicator that takes its errors.
    Core(tutti_core::Request, Option<Comm>),
    /// An access, with the file that takes its errors.
    File(tutti_core::Request, File),
    Generalized(Rc<Generalized>),
}

/// A request handle. Its operation stays in the table, where another thread can cancel it during a wait.
#[derive(Clone, Copy)]
pub struct Request(pub Handle);

value!(handle Request: Handle = |raw, _| Ok(Request(raw)));

impl Out<Request> {
    /// Gives the caller a handle for an operation on `comm`.
    #[inline(always)]
    pub fn track(&self, request: tutti_core::Request, comm: Option<Comm>) -> Result<()> {
        let Some(request) = request.unless_sent() else { return self.give(DONE) };
        self.give(state().requests.insert(Operation::Core(request, comm))?)
    }

    /// The same for an access to `file`.
    pub fn track_on_file(&self, request: tutti_core::Request, file: File) -> Result<()> {
        self.give(state().requests.insert(Operation::File(request, file))?)
    }
}

impl Request {
    pub fn is_null(self) -> bool {
        self.0 == abi::REQUEST_NULL
    }

    /// Works on the core's request, without blocking. An error goes to the request's communicator.
    pub fn with_core<R>(self, work: impl FnOnce(&tutti_core::Request) -> tutti_core::Result<R>) -> Result<R> {
        let outcome = with(self.0, |operation| match operation {
            Operation::Core(request, _) | Operation::File(request, _) => work(request),
            Operation::Generalized(_) => tutti_core::fail!(Request, "the request is a generalized one"),
        })?;
        outcome.map_err(|error| blame(self.0, error))
    }
}

/// Looks at the operation behind `handle`, as [`Table::with`](crate::table::Table::with) does.
#[inline(always)]
fn with<R>(handle: Handle, look: impl FnOnce(&mut Operation) -> R) -> Result<R> {
    state().requests.with(handle, look).ok_or_else(|| Kind::Request.invalid("request", handle))
}

/// Sends an error to the communicator of the request `handle`.
#[cold]
fn blame(handle: Handle, error: tutti_core::Error) -> Failure {
    let comm = with(handle, |operation| if let Operation::Core(_, comm) = operation { comm.clone() } else { None });
    Failure::from(error).on(comm.ok().flatten().as_ref())
}

type Starter = Rc<dyn Fn() -> tutti_core::Result<tutti_core::Request>>;

#[inline]
fn starter(handle: Handle) -> Result<Starter> {
    let find =
        |operation: &mut _| if let Operation::Core(request, _) = operation { Some(request.starter()) } else { None };
    match if handle == DONE { None } else { with(handle, find)? } {
        Some(starter) => starter.map_err(|error| blame(handle, error)),
        None => fail!(ERR_REQUEST, "the request is not persistent"),
    }
}

#[inline(always)]
fn start_one(handle: Handle) -> Result<()> {
    let start =
        |operation: &mut _| if let Operation::Core(request, _) = operation { request.start_in_place() } else { None };
    match state().requests.with(handle, start).flatten() {
        Some(started) => started.map_err(|error| blame(handle, error)),
        None => start_in_steps(handle),
    }
}

#[inline(never)]
fn start_in_steps(handle: Handle) -> Result<()> {
    let started = starter(handle)?().map_err(|error| blame(handle, error))?;
    with(handle, |operation| {
        if let Operation::Core(request, _) = operation {
            request.activate(started);
        }
    })
}

#[mpi(Start)]
fn start(request: InOut<Request>) -> Result<()> {
    start_one(request.raw())
}

#[mpi(Startall)]
fn start_all(count: usize, array_of_requests: ArrayMut<Request>) -> Result<()> {
    let mut handles = array_of_requests.places(count)?.iter().map(Place::get);
    // One that cannot start must not leave others started.
    let is_inactive = |operation: &mut _| matches!(operation, Operation::Core(request, _) if !request.is_active());
    if let Some(bad) = handles.clone().find(|&handle| state().requests.with(handle, is_inactive) != Some(true)) {
        starter(bad)?;
    }
    handles.try_for_each(start_one)
}

#[mpi(Cancel)]
fn cancel(request: InOut<Request>) -> Result<()> {
    if request.raw() == DONE {
        return Ok(());
    }
    let generalized = with(request.raw(), |operation| match operation {
        Operation::Core(request, comm) if request.partitions().is_some() && request.is_active() => {
            let why = "request is an active partitioned one, which cannot be cancelled";
            Err(Failure::new(abi::ERR_REQUEST, why.into()).on(comm.as_ref()))
        }
        Operation::Core(request, _) | Operation::File(request, _) => {
            request.cancel();
            Ok(None)
        }
        Operation::Generalized(generalized) => Ok(Some(generalized.clone())),
    })??;
    generalized.map_or(Ok(()), |generalized| generalized.cancel())
}

/// An operation that is under way carries on.
#[mpi(Request_free)]
fn free(request: InOut<Request>) -> Result<()> {
    let handle = request.raw();
    let generalized = generalized::behind(handle)?;
    request.set(abi::REQUEST_NULL);
    if let Some(generalized) = generalized {
        return generalized.let_go(handle);
    }
    state().requests.remove(handle);
    Ok(())
}
