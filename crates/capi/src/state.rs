//! All that the C interface remembers for a rank, and the lock that guards it.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering};

use tutti_core::{Gate, Rank};

use crate::abi;
use crate::attribute::Keyval;
use crate::comm::Comm;
use crate::datatype::{self, Type};
use crate::environment::Environment;
use crate::errhandler::{self, Errhandler};
use crate::error_code::Codes;
use crate::failure::{Failure, Result};
use crate::fast_path::{LatestComm, Permit};
use crate::file::Files;
use crate::group::{self, Group};
use crate::info::{self, Info};
use crate::lifetime::Lifetime;
use crate::op::{self, Op};
use crate::p2p::Matched;
use crate::request::Operation;
use crate::session::Session;
use crate::table::{Kind, Table};
use crate::tool::Tools;
use crate::window::Win;

pub static GATE: Gate = Gate::new();

static CURRENT: AtomicPtr<State> = AtomicPtr::new(ptr::null_mut());

/// How far the world model has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Unstarted,
    Running,
    Finalized,
}

pub struct State {
    /// A [`Phase`]. It is the one field that is read outside the gate.
    phase: AtomicU8,
    /// Whether the world model is running or a session is open.
    pub is_open: Cell<bool>,
    /// Whether it is open, and calls may take the [fast path](crate::fast_path).
    pub fast_path: Permit,
    /// `TUTTI_CHECK`.
    pub is_checking: Cell<bool>,
    pub lifetime: Lifetime,
    pub rank: OnceCell<Rank>,
    pub comms: Table<Comm>,
    pub latest_comm: LatestComm,
    pub types: Table<Type>,
    pub ops: Table<Op>,
    pub requests: Table<Operation>,
    pub messages: Table<Matched>,
    pub windows: Table<Win>,
    pub sessions: Table<Session>,
    pub files: Files,
    pub groups: Table<Group>,
    pub infos: Table<Info>,
    pub errhandlers: Table<Errhandler>,
    pub keyvals: Table<Rc<Keyval>>,
    /// The types of `MPI_Type_create_f90_real` and its kin, which are made once and never freed.
    pub fortran_kinds: RefCell<Vec<Type>>,
    pub codes: RefCell<Codes>,
    pub environment: Environment,
    /// The intercommunicator to the job that spawned this one.
    pub parent: Cell<abi::Handle>,
    pub tools: Tools,
}

/// The calling rank's state. The calling thread must be inside the gate.
#[inline(always)]
pub fn state() -> &'static State {
    let state = CURRENT.load(Ordering::Relaxed);
    debug_assert!(!state.is_null());
    // SAFETY: every export that takes the gate goes on to `prepare` or `require_running`, so there is a state. It is
    // never freed, and the gate lets one thread at a time use it.
    unsafe { &*state }
}

/// The same, if there is one yet.
#[inline(always)]
pub fn any_state() -> Option<&'static State> {
    // SAFETY: as in `state`.
    unsafe { CURRENT.load(Ordering::Relaxed).as_ref() }
}

/// Makes the state if this is the first call. The calling thread must be inside the gate.
pub fn prepare() {
    if CURRENT.load(Ordering::Relaxed).is_null() {
        catch_panics();
        begin();
    }
}

/// Makes a fine-grain rank's state the current one. The calling thread must be inside the gate.
#[inline]
pub fn turn_to(state: &Cell<Option<&'static State>>) {
    match state.get() {
        Some(state) => CURRENT.store(ptr::from_ref(state).cast_mut(), Ordering::Release),
        None => state.set(Some(begin())),
    }
}

pub fn catch_panics() {
    // The library has its own copy of Rust's runtime, so this does not touch a Rust program's hook.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("tutti: internal error, please report it: {panic}\n{}", std::backtrace::Backtrace::capture());
        std::process::abort();
    }));
}

fn begin() -> &'static State {
    let state: &State = Box::leak(Box::new(State {
        phase: AtomicU8::new(Phase::Unstarted as u8),
        is_open: Cell::new(false),
        fast_path: Permit::default(),
        is_checking: Cell::new(false),
        lifetime: Lifetime::default(),
        rank: OnceCell::new(),
        comms: Table::new(Kind::Comm),
        latest_comm: LatestComm::default(),
        types: datatype::table(),
        ops: op::table(),
        requests: Table::new(Kind::Request),
        messages: Table::new(Kind::Message),
        windows: Table::new(Kind::Win),
        sessions: Table::new(Kind::Session),
        files: Files::new(),
        groups: group::table(),
        infos: info::table(),
        errhandlers: errhandler::table(),
        keyvals: Table::new(Kind::Keyval),
        fortran_kinds: RefCell::default(),
        codes: RefCell::default(),
        environment: Environment::new(),
        parent: Cell::new(abi::COMM_NULL),
        tools: Tools::default(),
    }));
    CURRENT.store(ptr::from_ref(state).cast_mut(), Ordering::Release);
    state
}

/// The core's side of the calling rank, in a procedure that needs the world model or a session.
#[inline(always)]
pub fn rank() -> &'static Rank {
    state().rank.get().expect("the procedure was declared to need MPI_Init")
}

impl Phase {
    /// Whether the rank is in this phase. Any thread may ask at any time.
    #[inline(always)]
    pub fn is_now(self) -> bool {
        let state = CURRENT.load(Ordering::Acquire);
        if state.is_null() {
            return self == Self::Unstarted;
        }
        // SAFETY: a state is never freed, and only its atomic field is borrowed.
        unsafe { (*state).phase.load(Ordering::Relaxed) == self as u8 }
    }

    pub fn begin(self) {
        state().phase.store(self as u8, Ordering::Relaxed);
    }
}

#[inline(always)]
pub fn require_running() -> Result<()> {
    if !CURRENT.load(Ordering::Relaxed).is_null() && state().is_open.get() { Ok(()) } else { Err(not_running()) }
}

#[cold]
fn not_running() -> Failure {
    let when = if Phase::Finalized.is_now() { "after MPI_Finalize" } else { "before MPI_Init" };
    Failure::new(abi::ERR_OTHER, format!("called {when}, with no session open"))
}
