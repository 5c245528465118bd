//! Error handlers, and raising an error on one.

use std::cell::Cell;
use std::rc::Rc;

use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::comm::Comm;
use crate::failure::{Details, Failure, Result};
use crate::kind::{Callback, InOut, Out, value};
use crate::state::{self, GATE, state};
use crate::table::{Kind, Table};
use crate::{environment, error_code};

type HandlerFn = unsafe extern "C-unwind" fn(*mut Handle, *mut i32, ...);
type CommErrhandlerFn = Callback<HandlerFn>;

#[derive(Clone, Copy)]
enum Action {
    Abort,
    Return,
    Call(HandlerFn),
}

pub struct ErrhandlerObject {
    action: Action,
    /// Users compare handles, so all that they hold of one handler are the same number.
    handle: Cell<Handle>,
    /// How many times the user has been given `handle` and not freed it.
    held: Cell<usize>,
}

pub type Errhandler = Rc<ErrhandlerObject>;

value!(Errhandler: Handle = |raw, name| state().errhandlers.get(raw, name));

fn object(action: Action, handle: Handle) -> Errhandler {
    Rc::new(ErrhandlerObject { action, handle: Cell::new(handle), held: Cell::new(0) })
}

/// A table of the predefined handlers. Aborting the processes of a communicator ends the job too.
pub fn table() -> Table<Errhandler> {
    let table = Table::new(Kind::Errhandler);
    for handle in [abi::ERRORS_ARE_FATAL, abi::ERRORS_ABORT, abi::ERRORS_RETURN] {
        let action = if handle == abi::ERRORS_RETURN { Action::Return } else { Action::Abort };
        table.predefine(handle, object(action, handle));
    }
    table
}

/// A handle for the user, who is to free it.
fn lend(handler: &Errhandler) -> Result<Handle> {
    if handler.held.get() == 0 && matches!(handler.action, Action::Call(_)) {
        handler.handle.set(state().errhandlers.insert(handler.clone())?);
    }
    handler.held.update(|held| held + 1);
    Ok(handler.handle.get())
}

/// Hands the failure of `call` to its error handler, and returns the call's result. `origin` is the call's
/// communicator argument, which may be the very thing that is wrong. With no communicator, `MPI_COMM_SELF` takes it.
#[cold]
#[inline(never)]
pub fn raise(call: &str, failure: Failure, origin: Option<Handle>) -> i32 {
    state::prepare();
    let Details { code, message, comm, .. } = *failure.0;
    let message = format!("{call}: {message}");
    error_code::remember(code, &message);
    invoke(comm.or_else(|| state().comms.find(origin?)).or_else(|| state().comms.find(abi::COMM_SELF)), code, &message);
    code
}

/// A communicator that has neither been given a handler nor inherited one uses that of `MPI_COMM_WORLD`, as it does in
/// MPICH. Programs from before MPI 4.0 count on it: errors that now go to `MPI_COMM_SELF` then went there.
fn handler_of(comm: &Comm) -> Option<Errhandler> {
    let of_world = || state().comms.find(abi::COMM_WORLD)?.errhandler.borrow().clone();
    comm.errhandler.borrow().clone().or_else(of_world)
}

/// Whether an error on `comm` ends the job.
pub fn is_fatal(comm: &Comm) -> bool {
    handler_of(comm).is_none_or(|handler| matches!(handler.action, Action::Abort))
}

fn invoke(comm: Option<Comm>, mut code: i32, message: &str) {
    let handler = comm.as_ref().and_then(handler_of);
    match handler.map_or(Action::Abort, |handler| handler.action) {
        Action::Abort => environment::abort(&format!("{message} ({})", error_code::class_name(code)), 1),
        Action::Return => {}
        Action::Call(function) => {
            let mut handle = comm.map_or(abi::COMM_NULL, |comm| comm.handle);
            // SAFETY: the user gave this function as a handler for communicators.
            GATE.outside(|| unsafe { function(&mut handle, &mut code) });
        }
    }
}

#[mpi(Comm_create_errhandler, removed(Errhandler_create))]
fn create(comm_errhandler_fn: CommErrhandlerFn, errhandler: Out<Errhandler>) -> Result<()> {
    let action = Action::Call(comm_errhandler_fn.required()?);
    errhandler.give(lend(&object(action, abi::ERRHANDLER_NULL))?)
}

#[mpi(Comm_set_errhandler, removed(Errhandler_set))]
fn set(comm: Comm, errhandler: Errhandler) -> Result<()> {
    comm.errhandler.replace(Some(errhandler));
    Ok(())
}

#[mpi(Comm_get_errhandler, removed(Errhandler_get))]
fn get(comm: Comm, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.give(comm.errhandler.borrow().as_ref().map_or(Ok(abi::ERRORS_ARE_FATAL), lend)?)
}

#[mpi(Comm_call_errhandler)]
fn call(comm: Comm, errorcode: i32) -> Result<()> {
    let text = error_code::text_of(errorcode).unwrap_or_default();
    let message = format!("MPI_Comm_call_errhandler: errorcode is {errorcode}: {}", String::from_utf8_lossy(&text));
    invoke(Some(comm), errorcode, &message);
    Ok(())
}

#[mpi(Errhandler_free, anytime)]
fn free(errhandler: InOut<Errhandler>) -> Result<()> {
    let handler = errhandler.get()?;
    handler.held.update(|held| held.saturating_sub(1));
    if handler.held.get() == 0 {
        state().errhandlers.remove(handler.handle.get());
    }
    errhandler.give(abi::ERRHANDLER_NULL)
}
