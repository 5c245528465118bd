//! Sessions and process sets.

use std::cell::RefCell;
use std::rc::Rc;

use tutti_core::Joining;
use tutti_core::session::{MEMORY_KINDS_KEY, ProcessSet};
use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::errhandler::{self, Errhandler, Holder};
use crate::failure::{Result, fail};
use crate::group::{self, Group};
use crate::info::{self, Hints, Info};
use crate::kind::{InOut, Out, Text, TextOut, non_negative, value};
use crate::lifetime::{self, THREAD_LEVELS};
use crate::state::{rank, state};

pub struct SessionObject {
    pub core: Rc<tutti_core::Session>,
    pub handle: Handle,
    pub errhandler: RefCell<Option<Errhandler>>,
    thread_level: &'static str,
}

pub type Session = Rc<SessionObject>;

value!(handle Session: Handle = |raw, name| state().sessions.get(raw, name));

/// The session that a group comes from, unless that has been finalized.
pub fn of_group(group: &Group) -> Option<Session> {
    let core = group.session.as_ref()?;
    state().lifetime.sessions.borrow().iter().find(|session| Rc::ptr_eq(&session.core, core)).cloned()
}

impl Text {
    fn as_process_set(&self) -> Result<ProcessSet> {
        match String::from_utf8_lossy(&self.0).parse() {
            Ok(set) => Ok(set),
            Err(_) => fail!(ERR_ARG, "pset_name is \"{}\", which is no process set", self.0.escape_ascii()),
        }
    }
}

#[mpi(Session_init, anytime)]
fn init(info: Hints, errhandler: Errhandler, session: Out<Session>) -> Result<()> {
    let wanted = info.0.get("thread_level").map_or("MPI_THREAD_MULTIPLE", str::trim);
    let Some((_, thread_level)) = THREAD_LEVELS.into_iter().find(|(_, name)| *name == wanted) else {
        fail!(ERR_ARG, "the hint thread_level is {wanted:?}, which is not the name of an MPI_THREAD constant");
    };
    let slot = RefCell::default();
    errhandler::install(&slot, errhandler, Holder::Session)?;
    let core = lifetime::join(Joining::Locally)?.new_session(&info.0);
    let make = |handle| Rc::new(SessionObject { core, handle, errhandler: slot, thread_level });
    let handle = state().sessions.insert_with(make)?;
    lifetime::open(state().sessions.get(handle, "session")?);
    session.give(handle)
}

#[mpi(Session_finalize, anytime)]
fn finalize(session: InOut<Session>) -> Result<()> {
    let object = session.get()?;
    object.core.buffer.detach();
    state().sessions.remove(object.handle);
    session.set(abi::SESSION_NULL);
    lifetime::close(&object)
}

#[mpi(Session_get_info)]
fn get_info(session: Session, info_used: Out<Info>) -> Result<()> {
    let mut hints = tutti_core::Info::new();
    hints.set("thread_level", session.thread_level);
    hints.set(MEMORY_KINDS_KEY, &session.core.memory_kinds);
    info_used.give(info::insert(hints)?)
}

#[mpi(Session_get_num_psets)]
fn count_sets(_session: Session, _info: Hints, npset_names: Out<i32>) -> Result<()> {
    npset_names.give(ProcessSet::NAMES.len() as i32)
}

#[mpi(Session_get_nth_pset)]
fn nth_set(_session: Session, _info: Hints, n: i32, pset_len: InOut<i32>, pset_name: TextOut) -> Result<()> {
    let Some(name) = ProcessSet::NAMES.get(non_negative(abi::ERR_ARG, "n", n)?) else {
        fail!(ERR_ARG, "n is {n}, but there are {} process sets", ProcessSet::NAMES.len());
    };
    non_negative(abi::ERR_ARG, "pset_len", pset_len.raw())?;
    pset_name.write(name, pset_len.raw())?;
    pset_len.give(name.len() as i32 + 1)
}

#[mpi(Session_get_pset_info)]
fn set_info(_session: Session, pset_name: Text, info: Out<Info>) -> Result<()> {
    let mut facts = tutti_core::Info::new();
    facts.set("mpi_size", &rank().members(pset_name.as_process_set()?).size().to_string());
    info.give(info::insert(facts)?)
}

#[mpi(Group_from_session_pset)]
fn group_of_set(session: Session, pset_name: Text, newgroup: Out<Group>) -> Result<()> {
    newgroup.give(group::insert(rank().members(pset_name.as_process_set()?).clone(), Some(&session.core))?)
}
