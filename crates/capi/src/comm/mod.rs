//! Communicators: their handles, life and queries.

mod create;

use std::cell::RefCell;
use std::rc::Rc;

use tutti_core::Rank;
use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::attribute::Attributes;
use crate::errhandler::Errhandler;
use crate::failure::{Result, fail};
use crate::group::{self, Group};
use crate::info::{self, Hints, Info};
use crate::kind::{InOut, Lazy, Out, Text, TextOut, value};
use crate::state::state;
use crate::table;

pub struct CommObject {
    pub core: tutti_core::Comm,
    pub handle: Handle,
    /// `None` is the initial handler, which is fatal.
    pub errhandler: RefCell<Option<Errhandler>>,
    pub attributes: Attributes,
    pub name: RefCell<Vec<u8>>,
}

pub type Comm = Rc<CommObject>;

value!(handle Comm: Handle = |raw, name| state().comms.get(raw, name));

fn object(handle: Handle, core: tutti_core::Comm, errhandler: Option<Errhandler>, name: &str) -> Comm {
    let (errhandler, attributes) = (RefCell::new(errhandler), Attributes::new(handle));
    Rc::new(CommObject { core, handle, errhandler, attributes, name: RefCell::new(name.into()) })
}

pub fn predefine(rank: &Rank) {
    state().latest_comm.forget();
    for (handle, core, name) in
        [(abi::COMM_WORLD, rank.world(), "MPI_COMM_WORLD"), (abi::COMM_SELF, rank.alone(), "MPI_COMM_SELF")]
    {
        state().comms.predefine(handle, object(handle, core.clone(), None, name));
    }
}

/// A handle for a new communicator, or the null handle if there is none.
pub fn insert(made: Option<tutti_core::Comm>, errhandler: Option<Errhandler>) -> Result<Handle> {
    made.inspect(tutti_core::Comm::note_origin)
        .map_or(Ok(abi::COMM_NULL), |core| state().comms.insert_with(|handle| object(handle, core, errhandler, "")))
}

fn remove(handle: Handle) {
    state().latest_comm.forget();
    state().comms.remove(handle);
}

impl CommObject {
    pub fn check_not_predefined(&self) -> Result<()> {
        if table::is_predefined(self.handle) {
            fail!(ERR_COMM, "comm is {}, which is predefined", self.name.borrow().escape_ascii());
        }
        Ok(())
    }

    /// A handle for a communicator that was made from this one, and inherits its error handler.
    pub fn child(&self, made: Option<tutti_core::Comm>) -> Result<Handle> {
        insert(made, self.errhandler.borrow().clone())
    }
}

#[mpi(Comm_free)]
pub fn free(comm: InOut<Comm>) -> Result<()> {
    let object = comm.get()?;
    object.check_not_predefined()?;
    object.attributes.clear()?;
    remove(object.handle);
    if state().parent.get() == object.handle {
        state().parent.set(abi::COMM_NULL);
    }
    comm.give(abi::COMM_NULL)
}

#[mpi(Comm_rank)]
fn rank(comm: Comm, rank: Out<i32>) -> Result<()> {
    rank.give(comm.core.rank() as i32)
}

#[mpi(Comm_size)]
fn size(comm: Comm, size: Out<i32>) -> Result<()> {
    size.give(comm.core.size() as i32)
}

#[mpi(Comm_group)]
fn local_group(comm: Comm, group: Out<Group>) -> Result<()> {
    group.give(group::insert(comm.core.group().clone(), comm.core.session())?)
}

#[mpi(Comm_test_inter)]
fn test_inter(comm: Comm, flag: Out<bool>) -> Result<()> {
    flag.give(comm.core.is_inter())
}

#[mpi(Comm_remote_size)]
fn remote_size(comm: Comm, size: Out<i32>) -> Result<()> {
    size.give(comm.core.remote_group()?.size() as i32)
}

#[mpi(Comm_remote_group)]
fn remote_group(comm: Comm, group: Out<Group>) -> Result<()> {
    group.give(group::insert(comm.core.remote_group()?.clone(), comm.core.session())?)
}

#[mpi(Comm_compare)]
fn compare(comm1: Comm, comm2: Comm, result: Out<i32>) -> Result<()> {
    result.give(group::likeness_constant(comm1.core.compare(&comm2.core)))
}

#[mpi(Comm_set_info)]
fn set_info(comm: Comm, info: Hints) -> Result<()> {
    comm.core.set_hints(&info.0);
    Ok(())
}

#[mpi(Comm_get_info)]
fn get_info(comm: Comm, info_used: Out<Info>) -> Result<()> {
    info_used.give(info::insert(comm.core.hints())?)
}

#[mpi(Comm_set_name)]
fn set_name(comm: Comm, comm_name: Text) -> Result<()> {
    comm.name.replace(comm_name.into_object_name());
    comm.core.set_label(&String::from_utf8_lossy(&comm.name.borrow()));
    Ok(())
}

#[mpi(Comm_get_name)]
fn get_name(comm: Lazy<Comm>, comm_name: TextOut, resultlen: Out<i32>) -> Result<()> {
    let name = if comm.raw == abi::COMM_NULL { "MPI_COMM_NULL".into() } else { comm.get()?.name.borrow().clone() };
    resultlen.give(comm_name.write(name, abi::MAX_OBJECT_NAME)?)
}
