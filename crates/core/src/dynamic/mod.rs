//! Dynamic processes: starting other jobs, and joining and leaving them.

mod names;
mod port;

use std::collections::BTreeSet;
use std::time::Duration;

pub use port::Port;
pub(crate) use port::{PORTS, Ports};
pub use tutti_boot::Command;
use tutti_transport::tcp::Reach;

use crate::coll::{Barrier, Call};
use crate::comm::checked_rank;
use crate::{Class, Comm, Error, Info, Rank, Result, fail};

/// Under this key, a spawned job finds the port at which its parents wait.
const PARENT_PORT: &str = "tutti-parent-port";

impl Rank {
    /// Opens a port. It can be reached from other machines if `is_wide`, or if this job spans several.
    pub fn open_port(&self, is_wide: bool) -> Result<Port> {
        Port::open(&self.rank_state, if is_wide { Reach::Network } else { self.rank_state.reach() })
    }

    pub fn close_port(&self, port: &Port) -> Result<()> {
        port.close(&self.rank_state)
    }

    /// If this job was spawned, joins its parents. All its ranks call this once, before any other collective.
    pub async fn meet_parents(&self) -> Result<Option<Comm>> {
        let Some(job) = self.rank_state.process().job().filter(|job| job.borrow().is_spawned()) else {
            return Ok(None);
        };
        let port = || Port::parse(&job.borrow_mut().get(0, PARENT_PORT)?).map(|port| (port, None));
        self.world().connect_within(0, port).await.map(Some)
    }
}

impl Comm {
    /// Runs `body` as one collective call with this `root`. The body is told whether this rank is the root.
    async fn led_by(&self, root: i32, body: impl AsyncFnOnce(&Call, u32, bool) -> Result<Self>) -> Result<Self> {
        self.require_intra()?;
        let lead = async |call: &Call| {
            let root = checked_rank("root", root, self.group()).map_err(|error| Error::new(Class::Root, error))?;
            body(call, root, root == self.rank()).await
        };
        Call::next(self).perform(lead).await
    }

    /// `MPI_Comm_accept`. Only the root asks for the `port`.
    pub async fn accept(&self, root: i32, port: impl FnOnce() -> Result<Port>) -> Result<Self> {
        self.led_by(root, async |call, root, is_root| {
            let caller = if is_root { Some(port()?.answer(self.rank_state()).await?) } else { None };
            self.meet(call, root, caller.as_deref()).await
        })
        .await
    }

    /// `MPI_Comm_connect`. Only the root asks for the `port` and the hints, of which `timeout` gives seconds.
    pub async fn connect(&self, root: i32, port: impl FnOnce() -> Result<(Port, Info)>) -> Result<Self> {
        let usual = self.rank_state().settings.connect_timeout as u64;
        let limit = |hints: &Info| hints.get("timeout").and_then(|text| text.trim().parse().ok()).unwrap_or(usual);
        self.connect_within(root, || port().map(|(port, hints)| (port, Some(Duration::from_secs(limit(&hints)))))).await
    }

    async fn connect_within(&self, root: i32, port: impl FnOnce() -> Result<(Port, Option<Duration>)>) -> Result<Self> {
        self.led_by(root, async |call, root, is_root| {
            let callee = match is_root.then(port).transpose()? {
                Some((port, limit)) => Some(port.call(self.rank_state(), limit).await?),
                None => None,
            };
            self.meet(call, root, callee.as_deref()).await
        })
        .await
    }

    /// `MPI_Comm_spawn_multiple`. Only the root asks for the `commands`.
    pub async fn spawn(&self, root: i32, commands: impl FnOnce() -> Result<Vec<Command>>) -> Result<Self> {
        let rank_state = self.rank_state();
        self.led_by(root, async |call, root, is_root| {
            if !is_root {
                return self.meet(call, root, None).await;
            }
            let Some(job) = rank_state.process().job() else {
                fail!(Spawn, "the ranks of this job are threads of a test, and have no launcher to start others");
            };
            let (commands, port) = (commands()?, Port::open(rank_state, rank_state.reach())?);
            let spawned = job.borrow_mut().spawn(&commands, &[(PARENT_PORT, port.to_string().as_bytes())]);
            let children = match spawned {
                Ok(()) => port.answer(rank_state).await,
                Err(error) => Err(Error::new(Class::Spawn, error)),
            };
            port.close(rank_state)?;
            self.meet(call, root, Some(&*children?)).await
        })
        .await
    }

    /// `MPI_Comm_disconnect`: waits for the other members, and parts from the jobs that no other communicator reaches.
    pub async fn disconnect(&self) -> Result<()> {
        self.buffer_in_use().flush().await;
        self.collective(Barrier).await?;
        let mut jobs = self.other_jobs();
        if !jobs.is_empty() {
            let is_other = |comm: &Comm| ![self.id(), self.local_side().id()].contains(&comm.id());
            self.rank_state()
                .comms
                .all()
                .into_iter()
                .filter(is_other)
                .for_each(|comm| jobs = &jobs - &comm.other_jobs());
        }
        jobs.into_iter().for_each(|job| self.rank_state().disconnect_job(job));
        Ok(())
    }

    /// The keys of its members' jobs, but for this rank's own.
    fn other_jobs(&self) -> BTreeSet<u64> {
        let (rank_state, members) = (self.rank_state(), self.group().addresses().chain(self.peers().addresses()));
        members
            .filter(|&member| rank_state.is_foreign(member))
            .map(|member| rank_state.identity_of(member).job)
            .collect()
    }
}
