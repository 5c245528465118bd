//! Error handlers, and raising an error on one.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tutti_core::settings::InitialErrhandler;
use tutti_export::mpi;

use crate::abi::{self, Handle, Language};
use crate::comm::Comm;
use crate::failure::{Details, Failure, Result, fail};
use crate::file::File;
use crate::kind::{Callback, InOut, Lazy, Out, value};
use crate::session::{self, Session};
use crate::state::{self, GATE, state};
use crate::table::{Kind, Table};
use crate::window::Win;
use crate::{environment, error_code};

type HandlerFn = unsafe extern "C-unwind" fn(*mut usize, *mut i32, ...);
type CommErrhandlerFn = Callback<HandlerFn>;
type SessionErrhandlerFn = Callback<HandlerFn>;
type WinErrhandlerFn = Callback<HandlerFn>;
type FileErrhandlerFn = Callback<HandlerFn>;

/// The kind of object that a user's handler is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Communicator,
    Session,
    Window,
    File,
}

#[derive(Clone, Copy)]
enum Action {
    Abort,
    Return,
    Call(HandlerFn, Holder, Language),
}

pub struct ErrhandlerObject {
    action: Action,
    /// Users compare handles, so all that they hold of one handler are the same number.
    handle: Cell<Handle>,
    /// How many times the user has been given `handle` and not freed it.
    held: Cell<usize>,
}

pub type Errhandler = Rc<ErrhandlerObject>;

value!(handle Errhandler: Handle = |raw, name| state().errhandlers.get(raw, name));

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
    if handler.held.get() == 0 && matches!(handler.action, Action::Call(..)) {
        handler.handle.set(state().errhandlers.insert(handler.clone())?);
    }
    handler.held.update(|held| held + 1);
    Ok(handler.handle.get())
}

/// Hands the failure of `call` to its error handler, and returns the call's result. `origin` is the argument
/// that leads to the handler, and may be the very thing that is wrong.
#[cold]
#[inline(never)]
pub fn raise(call: &str, failure: Failure, origin: Option<Handle>) -> i32 {
    state::prepare();
    let Details { code, message, comm, file, .. } = *failure.0;
    let message = format!("{call}: {message}");
    let code = error_code::issue(code, &message);
    if file.is_some() || call.starts_with("MPI_File_") || call.starts_with("MPI_Register_datarep") {
        return raise_on_file(file.or_else(|| state().files.find(origin?)), code, &message);
    }
    let on_comm = |comm: Comm| (comm.handle, handler_of(&comm));
    let on_window = |win: Win| (win.handle, win.errhandler.borrow().clone());
    let on_session = |session: Session| (session.handle, session.errhandler.borrow().clone());
    let (handle, handler) = (comm.or_else(|| state().comms.find(origin?)).map(on_comm))
        .or_else(|| state().windows.find(origin?).map(on_window))
        .or_else(|| state().sessions.find(origin?).map(on_session))
        .or_else(|| session::of_group(&state().groups.find(origin?)?).map(on_session))
        .or_else(|| state().errhandlers.find(origin?).map(for_unmade_object))
        .unwrap_or_else(for_no_object);
    invoke(handle, handler, code, &message);
    code
}

/// A call that is given the handler of the object that it makes raises its own errors there, with a null handle.
fn for_unmade_object(handler: Errhandler) -> (Handle, Option<Errhandler>) {
    let is_for_sessions = matches!(handler.action, Action::Call(_, Holder::Session, _));
    (if is_for_sessions { abi::SESSION_NULL } else { abi::COMM_NULL }, Some(handler))
}

/// With no file, `MPI_FILE_NULL` takes the error. As in MPICH, the call returns the code that the handler leaves.
fn raise_on_file(file: Option<File>, code: i32, message: &str) -> i32 {
    let (handle, slot) =
        file.as_ref().map_or((abi::FILE_NULL, &state().files.errhandler), |file| (file.handle, &file.errhandler));
    let handler = slot.borrow().clone();
    handler.map_or(code, |handler| invoke(handle, Some(handler), code, message))
}

fn given_to(comm: Handle) -> Option<Errhandler> {
    state().comms.find(comm)?.errhandler.borrow().clone()
}

fn handler_of(comm: &Comm) -> Option<Errhandler> {
    comm.errhandler.borrow().clone().or_else(|| given_to(abi::COMM_WORLD).filter(|_| abi::WORLD_LENDS_ITS_HANDLER))
}

/// Who takes an error that belongs to no object: `MPI_COMM_SELF`, or `MPI_COMM_WORLD` if only that has been given a
/// handler. Programs from before MPI 4.0 count on the world, which then took such errors.
fn for_no_object() -> (Handle, Option<Errhandler>) {
    let given = |handle| Some((handle, Some(given_to(handle)?)));
    given(abi::COMM_SELF).or_else(|| given(abi::COMM_WORLD)).unwrap_or_else(|| (abi::COMM_NULL, initial()))
}

/// The handler that the program starts with, unless that is `MPI_ERRORS_ARE_FATAL`.
fn initial() -> Option<Errhandler> {
    match environment::initial_errhandler() {
        InitialErrhandler::MpiErrorsAreFatal => None,
        InitialErrhandler::MpiErrorsAbort => state().errhandlers.find(abi::ERRORS_ABORT),
        InitialErrhandler::MpiErrorsReturn => state().errhandlers.find(abi::ERRORS_RETURN),
    }
}

/// Gives it to the communicators that `MPI_Init` has made.
pub fn install_initial() {
    for comm in [abi::COMM_WORLD, abi::COMM_SELF, state().parent.get()]
        .map(|handle| state().comms.find(handle))
        .iter()
        .flatten()
    {
        comm.errhandler.replace(initial());
    }
}

fn aborts(handler: Option<Errhandler>) -> bool {
    handler.is_none_or(|handler| matches!(handler.action, Action::Abort))
}

/// Whether an error on `comm` ends the job.
pub fn is_fatal(comm: &Comm) -> bool {
    aborts(handler_of(comm))
}

/// The same for an error that belongs to no object.
pub fn is_fatal_without_object() -> bool {
    aborts(for_no_object().1)
}

/// Returns the code as the handler leaves it.
fn invoke(handle: Handle, handler: Option<Errhandler>, mut code: i32, message: &str) -> i32 {
    match handler.map_or(Action::Abort, |handler| handler.action) {
        Action::Abort => environment::abort(format!("{message} ({})", error_code::class_name(code)), 1),
        Action::Return => {}
        Action::Call(function, _, language) => {
            // SAFETY: the user gave this function as a handler for this kind of object.
            GATE.outside(|| unsafe { function(&mut language.handle(handle), &mut code) });
        }
    }
    code
}

/// Invokes a handler because the user has asked for that by `call`.
fn invoke_for(call: &str, handle: Handle, handler: Option<Errhandler>, errorcode: i32) -> Result<()> {
    let text = error_code::text_of(errorcode).unwrap_or_default();
    let message = format!("{call}: errorcode is {errorcode}: {}", String::from_utf8_lossy(&text));
    invoke(handle, handler, errorcode, &message);
    Ok(())
}

fn make(function: Callback<HandlerFn>, holder: Holder, language: Language) -> Result<Handle> {
    lend(&object(Action::Call(function.required()?, holder, language), abi::ERRHANDLER_NULL))
}

pub fn install(slot: &RefCell<Option<Errhandler>>, handler: Errhandler, holder: Holder) -> Result<()> {
    if let Action::Call(_, made_for, _) = handler.action
        && made_for != holder
    {
        fail!(ERR_ARG, "errhandler is for a {made_for:?} and not for a {holder:?}");
    }
    slot.replace(Some(handler));
    Ok(())
}

fn installed(slot: &RefCell<Option<Errhandler>>) -> Result<Handle> {
    slot.borrow().as_ref().map_or(Ok(abi::ERRORS_ARE_FATAL), lend)
}

#[mpi(
    Comm_create_errhandler(Language::C),
    removed(Errhandler_create(Language::C)),
    open_mpi_only(fortran(Comm_create_errhandler(Language::Fortran))),
    open_mpi_only(fortran(Errhandler_create(Language::Fortran)))
)]
fn create(language: Language, comm_errhandler_fn: CommErrhandlerFn, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.give(make(comm_errhandler_fn, Holder::Communicator, language)?)
}

#[mpi(Comm_set_errhandler, removed(Errhandler_set))]
fn set(comm: Comm, errhandler: Errhandler) -> Result<()> {
    install(&comm.errhandler, errhandler, Holder::Communicator)
}

#[mpi(Comm_get_errhandler, removed(Errhandler_get))]
fn get(comm: Comm, errhandler: Out<Errhandler>) -> Result<()> {
    // From now on it uses the handler that it has reported, and borrows none from the world.
    let fatal = state().errhandlers.get(abi::ERRORS_ARE_FATAL, "errhandler")?;
    errhandler.give(lend(comm.errhandler.borrow_mut().get_or_insert(fatal))?)
}

#[mpi(Comm_call_errhandler)]
fn call(comm: Comm, errorcode: i32) -> Result<()> {
    invoke_for("MPI_Comm_call_errhandler", comm.handle, handler_of(&comm), errorcode)
}

#[mpi(Win_create_errhandler(Language::C), open_mpi_only(fortran(Win_create_errhandler(Language::Fortran))))]
fn win_create(language: Language, win_errhandler_fn: WinErrhandlerFn, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.give(make(win_errhandler_fn, Holder::Window, language)?)
}

#[mpi(Win_set_errhandler)]
fn win_set(win: Win, errhandler: Errhandler) -> Result<()> {
    install(&win.errhandler, errhandler, Holder::Window)
}

#[mpi(Win_get_errhandler)]
fn win_get(win: Win, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.give(installed(&win.errhandler)?)
}

#[mpi(Win_call_errhandler)]
fn win_call(win: Win, errorcode: i32) -> Result<()> {
    let handler = win.errhandler.borrow().clone();
    invoke_for("MPI_Win_call_errhandler", win.handle, handler, errorcode)
}

#[mpi(
    Session_create_errhandler(Language::C),
    open_mpi_only(fortran(Session_create_errhandler(Language::Fortran))),
    anytime
)]
fn session_create(
    language: Language,
    session_errhandler_fn: SessionErrhandlerFn,
    errhandler: Out<Errhandler>,
) -> Result<()> {
    errhandler.give(make(session_errhandler_fn, Holder::Session, language)?)
}

#[mpi(Session_set_errhandler)]
fn session_set(session: Session, errhandler: Errhandler) -> Result<()> {
    install(&session.errhandler, errhandler, Holder::Session)
}

#[mpi(Session_get_errhandler)]
fn session_get(session: Session, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.give(installed(&session.errhandler)?)
}

#[mpi(Session_call_errhandler, anytime)]
fn session_call(session: Session, errorcode: i32) -> Result<()> {
    let handler = session.errhandler.borrow().clone();
    invoke_for("MPI_Session_call_errhandler", session.handle, handler, errorcode)
}

#[mpi(File_create_errhandler(Language::C), open_mpi_only(fortran(File_create_errhandler(Language::Fortran))))]
fn file_create(language: Language, file_errhandler_fn: FileErrhandlerFn, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.give(make(file_errhandler_fn, Holder::File, language)?)
}

#[mpi(File_set_errhandler)]
fn file_set(file: Lazy<File>, errhandler: Errhandler) -> Result<()> {
    install(&*file.errhandler()?, errhandler, Holder::File)
}

#[mpi(File_get_errhandler)]
fn file_get(file: Lazy<File>, errhandler: Out<Errhandler>) -> Result<()> {
    errhandler.give(file.errhandler()?.borrow().as_ref().map_or(Ok(abi::ERRORS_RETURN), lend)?)
}

#[mpi(File_call_errhandler)]
fn file_call(fh: Lazy<File>, errorcode: i32) -> Result<()> {
    let Some(handler) = fh.errhandler()?.borrow().clone() else { return Ok(()) };
    invoke_for("MPI_File_call_errhandler", fh.raw as Handle, Some(handler), errorcode)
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
