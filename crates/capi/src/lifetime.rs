//! The start and end of a rank.
//!
//! A process joins its job once, when the world model or a session first needs that. The library is usable while either
//! is open. The process leaves its job at `MPI_Finalize` if there has been no session. Otherwise it only rests while
//! nothing is open, and leaves at exit, since another session may always follow.

use std::cell::{Cell, RefCell};
use std::process;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use tutti_core::settings::Switch;
use tutti_core::{Joining, Rank};
use tutti_export::mpi;

use crate::failure::{Result, fail};
use crate::kind::{Argc, Argv, Choice, Out};
use crate::session::Session;
use crate::state::{GATE, Phase, rank, state};
use crate::{abi, comm, dynamic, environment, errhandler, fine, gpu, tool, trace};

pub const THREAD_LEVELS: [(i32, &str); 4] = [
    (abi::THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (abi::THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (abi::THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (abi::THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

/// The process while it rests, and so is to leave its job at exit. A child of `fork` must not do that in its place.
static RESTING: AtomicU32 = AtomicU32::new(0);
/// Whether there has been a session, and so [`leave_at_exit`] is an exit handler.
static LEAVES_AT_EXIT: AtomicBool = AtomicBool::new(false);
/// Whether it has run. An earlier exit handler of the program's, or a destructor, may yet close what is open.
static IS_EXITING: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Lifetime {
    /// That of the world model.
    thread_level: Cell<Option<i32>>,
    main_thread: Cell<libc::pthread_t>,
    /// Those that are open.
    pub sessions: RefCell<Vec<Session>>,
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// A caller gets the least level that is as much as it asks for. A fine-grain rank can wait only in its own thread.
pub fn granted_level(required: i32) -> i32 {
    let most = if fine::carrier().is_some() { abi::THREAD_FUNNELED } else { abi::THREAD_MULTIPLE };
    THREAD_LEVELS.into_iter().map(|(level, _)| level).find(|&level| level >= required.min(most)).unwrap_or(most)
}

/// Makes this process a member of its job, unless it is one.
pub fn join(joining: Joining) -> Result<&'static Rank> {
    let state = state();
    if let Some(rank) = state.rank.get() {
        if !state.is_open.get() {
            RESTING.store(0, Ordering::Relaxed);
            rank.resume()?;
        }
        return Ok(rank);
    }
    let started = match fine::carrier() {
        Some(carrier) => Rank::start_in(carrier).inspect(|_| fine::tutti_fine_guard())?,
        None => Rank::start(&GATE, tool::settings()?, joining)?,
    };
    let rank = state.rank.get_or_init(|| started);
    state.lifetime.main_thread.set(this_thread());
    gpu::watch(rank.settings());
    trace::follow(rank);
    environment::describe_job(rank)?;
    tool::listen();
    dynamic::meet_parents()?;
    Ok(rank)
}

/// Notes whether anything is open, and returns that.
fn review() -> bool {
    let is_open = Phase::Running.is_now() || !state().lifetime.sessions.borrow().is_empty();
    state().is_open.set(is_open);
    state().is_checking.set(rank().settings().check == Switch::On);
    state().fast_path.set(!Choice::review_inspection() && is_open && rank().recorder().is_none());
    let Lifetime { thread_level, sessions, .. } = &state().lifetime;
    rank().set_one_caller(thread_level.get() != Some(abi::THREAD_MULTIPLE) && sessions.borrow().is_empty());
    is_open
}

pub fn open(session: Session) {
    state().lifetime.sessions.borrow_mut().push(session);
    review();
    if fine::carrier().is_none() && !LEAVES_AT_EXIT.swap(true, Ordering::Relaxed) {
        // SAFETY: the library is never unloaded, so the function stays where it is.
        unsafe { libc::atexit(leave_at_exit) };
    }
}

/// The last session to close waits until no peer needs this process, which may then exit. It waits for nothing else.
pub fn close(session: &Session) -> Result<()> {
    state().lifetime.sessions.borrow_mut().retain(|open| !Rc::ptr_eq(open, session));
    if review() { Ok(()) } else { rest() }
}

/// For when nothing is open any more, in a process that has had a session.
fn rest() -> Result<()> {
    rank().rest();
    RESTING.store(process::id(), Ordering::Relaxed);
    if IS_EXITING.load(Ordering::Relaxed) { Ok(rank().leave()?) } else { Ok(()) }
}

/// With something still open, the launcher is left to take the exit for a failure.
extern "C" fn leave_at_exit() {
    IS_EXITING.store(true, Ordering::Relaxed);
    if RESTING.load(Ordering::Relaxed) == process::id() {
        let _held = GATE.enter();
        // If the launcher cannot be told, it says so itself.
        let _ = rank().leave();
    }
}

fn start(thread_level: i32) -> Result<()> {
    if !Phase::Unstarted.is_now() {
        fail!(ERR_OTHER, "MPI can be initialised only once, and it has been");
    }
    comm::predefine(join(Joining::Together)?);
    errhandler::install_initial();
    state().lifetime.thread_level.set(Some(thread_level));
    state().lifetime.main_thread.set(this_thread());
    Phase::Running.begin();
    review();
    Ok(())
}

#[mpi(Init, anytime)]
fn init(_argc: Argc, _argv: Argv) -> Result<()> {
    start(abi::THREAD_SINGLE)
}

#[mpi(Init_thread, anytime)]
fn init_thread(_argc: Argc, _argv: Argv, required: i32, provided: Out<i32>) -> Result<()> {
    let level = granted_level(required);
    start(level)?;
    provided.give(level)
}

/// A failing callback is reported, but must not leave the other ranks waiting for this one.
#[mpi(Finalize)]
fn finalize() -> Result<()> {
    if !Phase::Running.is_now() {
        fail!(ERR_OTHER, "only sessions are open, and MPI_Session_finalize ends those");
    }
    let clear = |handle| state().comms.get(handle, "comm")?.attributes.clear();
    let cleared = [abi::COMM_SELF, abi::COMM_WORLD].map(clear);
    rank().finish()?;
    // What a session has made may outlive the world.
    if state().is_checking.get() && state().lifetime.sessions.borrow().is_empty() {
        crate::leftovers::review()?;
    }
    tool::deliver();
    Phase::Finalized.begin();
    match (review(), LEAVES_AT_EXIT.load(Ordering::Relaxed)) {
        (_, false) => rank().leave()?,
        (false, true) => rest()?,
        (true, true) => {}
    }
    cleared.into_iter().collect()
}

#[mpi(Initialized, pure)]
fn initialized(flag: Out<bool>) -> Result<()> {
    flag.give(!Phase::Unstarted.is_now())
}

#[mpi(Finalized, pure)]
fn finalized(flag: Out<bool>) -> Result<()> {
    flag.give(Phase::Finalized.is_now())
}

#[mpi(Query_thread)]
fn query_thread(provided: Out<i32>) -> Result<()> {
    provided.give(state().lifetime.thread_level.get().unwrap_or(granted_level(abi::THREAD_MULTIPLE)))
}

#[mpi(Is_thread_main)]
fn is_thread_main(flag: Out<bool>) -> Result<()> {
    flag.give(state().lifetime.main_thread.get() == this_thread())
}
