//! Intercommunicators, and the other jobs that they can reach.

use std::ffi::OsStr;
use std::fmt;
use std::str::FromStr;

use tutti_core::dynamic::{self, Command};
use tutti_core::{Comm as Core, Info, fail};

use crate::{Comm, Error, Group, Result, narrow};

/// The root of a collective. A `usize` converts to it, and only an intercommunicator needs the rest.
///
/// ```
/// use tutti_mpi::Root;
///
/// tutti_mpi::testing::run(3, |world| {
///     let side = world.split(world.rank() / 2, 0)?.expect("each rank gave a color");
///     let inter = side.bridge(0, world, if world.rank() < 2 { 2 } else { 0 }, 0)?;
///     let root = [Root::Here, Root::Nobody, Root::Rank(0)][world.rank()];
///     assert_eq!(inter.broadcast(world.rank(), root)?, [0, 1, 0][world.rank()]);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank, which on an intercommunicator is one of the remote group.
    Rank(usize),
    /// The caller, whose data goes to or comes from the remote group (`MPI_ROOT`).
    Here,
    /// Another rank of the caller's group, so that the caller takes no part (`MPI_PROC_NULL`).
    Nobody,
}

impl From<usize> for Root {
    #[inline]
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

/// Where one job can [connect](Comm::connect) to another. It is passed on as text, and whoever has that is trusted.
///
/// ```
/// use tutti_mpi::Port;
///
/// tutti_mpi::run(|world| {
///     let port = world.open_port(false)?;
///     let heard: Port = port.to_string().parse()?;
///     Ok(world.close_port(&heard)?)
/// });
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port(String);

impl Port {
    fn to_core(&self) -> tutti_core::Result<dynamic::Port> {
        dynamic::Port::parse(self.0.as_bytes())
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Port {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let port = Self(name.trim().into());
        port.to_core().map(|_| port).map_err(|cause| Error::new("parse", cause))
    }
}

/// # Intercommunicators
///
/// Such a communicator joins two groups. Its own rank and size are those of the local group. The ranks that its messages
/// name are those of the remote group, and so is the data that its collectives give. It has no scans, topologies, windows
/// or files.
impl Comm {
    /// The size of the remote group, if this is an intercommunicator.
    pub fn remote_size(&self) -> Option<usize> {
        self.is_inter.then_some(self.peers)
    }

    /// That group itself.
    pub fn remote_group(&self) -> Option<Group> {
        self.with(|core, _| core.is_inter().then(|| Group::from_core(core.peers())))
    }

    fn join_with(&self, name: &'static str, make: impl AsyncFnOnce(&Core) -> tutti_core::Result<Core>) -> Result<Self> {
        self.take_turn(name, |core, job| Ok(Self::new(job, job.rank.block_on(make(core))?)))
    }

    /// An intercommunicator between these ranks and some others, who call it too (`MPI_Intercomm_create`). This group's
    /// rank `leader` reaches theirs as `remote_leader` of `common`. Calls that overlap differ in `tag`.
    pub fn bridge(&self, leader: usize, common: &Self, remote_leader: usize, tag: i32) -> Result<Self> {
        self.take_turn("bridge", |core, job| {
            let peer = common.within(job).map(|common| (common.clone(), narrow(remote_leader)));
            Ok(Self::new(job, job.rank.block_on(core.create_inter(narrow(leader), peer, tag))?))
        })
    }

    /// One communicator of both groups, in which the group that `is_last` comes last (`MPI_Intercomm_merge`). Collective.
    pub fn merge(&self, is_last: bool) -> Result<Self> {
        self.join_with("merge", async |core| core.merge(is_last).await)
    }

    /// Starts a job of `count` ranks of `program`, and gives an intercommunicator to it (`MPI_Comm_spawn`). Only the
    /// arguments of the `root` matter. Collective.
    pub fn spawn(&self, program: impl AsRef<OsStr>, arguments: &[&str], count: usize, root: usize) -> Result<Self> {
        let (program, arguments) = (program.as_ref().into(), arguments.iter().map(Into::into).collect());
        let commands = || match i32::try_from(count) {
            Ok(count) => Ok(vec![Command { program, arguments, count: count as u32, ..Command::default() }]),
            Err(_) => fail!(Arg, "count is {count}, which exceeds i32::MAX"),
        };
        self.join_with("spawn", async |core| core.spawn(narrow(root), commands).await)
    }

    /// The intercommunicator to the ranks that spawned this job, if some did (`MPI_Comm_get_parent`). It is given once.
    pub fn take_parent(&self) -> Option<Self> {
        self.with(|_, job| job.parent.take().map(|core| Self::new(job, core)))
    }

    /// Opens a port of this rank's (`MPI_Open_port`). Other hosts can reach it if `is_wide`, or if this job spans several.
    pub fn open_port(&self, is_wide: bool) -> Result<Port> {
        self.call("open_port", |_, job| Ok(Port(job.rank.open_port(is_wide)?.to_string())))
    }

    /// Closes it (`MPI_Close_port`).
    pub fn close_port(&self, port: &Port) -> Result<()> {
        self.call("close_port", |_, job| job.rank.close_port(&port.to_core()?))
    }

    /// Waits for a job to connect to the `port` of the `root`, and gives an intercommunicator to it (`MPI_Comm_accept`).
    /// The other ranks need no port. Collective.
    pub fn accept(&self, port: Option<&Port>, root: usize) -> Result<Self> {
        self.join_with("accept", async |core| core.accept(narrow(root), || required(port)).await)
    }

    /// The other end of [`accept`](Self::accept) (`MPI_Comm_connect`). Collective.
    pub fn connect(&self, port: Option<&Port>, root: usize) -> Result<Self> {
        self.join_with("connect", async |core| core.connect(narrow(root), || Ok((required(port)?, Info::new()))).await)
    }

    /// Waits for the other members, and parts from the jobs that no other communicator reaches, which can then end or fail
    /// without this one (`MPI_Comm_disconnect`). Collective.
    pub fn disconnect(self) -> Result<()> {
        self.take_turn("disconnect", |core, job| job.rank.block_on(core.disconnect()))
    }
}

fn required(port: Option<&Port>) -> tutti_core::Result<dynamic::Port> {
    port.map_or_else(|| fail!(Arg, "the root gave no port"), Port::to_core)
}
