//! MPI for a library, with no help from the program's `main`.

use tutti_core::session::ProcessSet;
use tutti_core::{Joining, fail};

use crate::{Comm, Error, Group, Result, lifetime};

/// A use of MPI that needs no [`run`](crate::run), and may overlap with that and with other sessions.
///
/// ```
/// let session = tutti_mpi::Session::open()?;
/// let everyone = session.comm(&session.group("mpi://WORLD")?, "org.example.solver")?;
/// assert_eq!(everyone.all_reduce(1, tutti_mpi::op::Sum)?, everyone.size());
/// # Ok::<(), tutti_mpi::Error>(())
/// ```
///
/// Dropping it closes it. The last to close waits until no other rank needs this process, which may then exit, and calls
/// on all handles fail until the next opens. It belongs to the process, so it does not see the ranks of a
/// [test](crate::testing).
#[derive(Debug)]
pub struct Session(Comm);

impl Session {
    /// Opens one (`MPI_Session_init`). Not collective.
    pub fn open() -> Result<Self> {
        lifetime::open(Joining::Locally).map(Self).map_err(|cause| Error::new("open", cause))
    }

    /// The processes of the set with this `name`: `mpi://WORLD` or `mpi://SELF` (`MPI_Group_from_session_pset`).
    pub fn group(&self, name: &str) -> Result<Group> {
        self.0.call("group", |_, job| match name.parse() {
            Ok(set) => Ok(Group::from_core(job.rank.members(set))),
            Err(_) => fail!(Arg, "name is {name:?}, but the process sets are {}", ProcessSet::NAMES.join(" and ")),
        })
    }

    /// A communicator for `group`, whose members all call this with one `name` (`MPI_Comm_create_from_group`). Calls
    /// that overlap differ in it.
    pub fn comm(&self, group: &Group, name: &str) -> Result<Comm> {
        self.0.call("comm", |world, job| match job.rank.block_on(world.create_named(&group.to_core(), name))? {
            Some(core) => Ok(Comm::new(job, core)),
            None => fail!(Group, "this rank is not in the group"),
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        lifetime::close(&self.0).expect("a process that has had a session only rests");
    }
}
