//! Dynamic processes: starting other jobs, and joining and leaving them.

mod names;
mod port;

use std::time::Duration;

pub use port::Port;
pub use tutti_boot::Command;
use tutti_transport::tcp::Reach;

use crate::coll::{Barrier, Call};
use crate::comm::checked_rank;
use crate::{Class, Comm, Error, Info, Rank, Result};

/// Under this key, a spawned job finds the port at which its parents wait.
const PARENT_PORT: &str = "tutti-parent-port";

impl Rank {
    /// Opens a port. It can be reached from other machines if `is_wide`, or if this job spans several.
    pub fn open_port(&self, is_wide: bool) -> Result<Port> {
        Port::open(&self.process, if is_wide { Reach::Network } else { self.process.reach() })
    }

    pub fn close_port(&self, port: &Port) -> Result<()> {
        port.close(&self.process)
    }

    /// If this job was spawned, joins its parents. All its ranks call this once, before any other collective.
    pub async fn meet_parents(&self) -> Result<Option<Comm>> {
        let Some(job) = self.process.job.as_ref().filter(|job| job.borrow().is_spawned()) else { return Ok(None) };
        let port = || Port::parse(&job.borrow_mut().get(PARENT_PORT)?).map(|port| (port, None));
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
            let caller = if is_root { Some(port()?.answer(self.process()).await?) } else { None };
            self.meet(call, root, caller.as_deref()).await
        })
        .await
    }

    /// `MPI_Comm_connect`. Only the root asks for the `port` and the hints, of which `timeout` gives seconds.
    pub async fn connect(&self, root: i32, port: impl FnOnce() -> Result<(Port, Info)>) -> Result<Self> {
        let usual = self.process().settings.connect_timeout as u64;
        let limit = |hints: &Info| hints.get("timeout").and_then(|text| text.trim().parse().ok()).unwrap_or(usual);
        self.connect_within(root, || port().map(|(port, hints)| (port, Some(Duration::from_secs(limit(&hints)))))).await
    }

    async fn connect_within(&self, root: i32, port: impl FnOnce() -> Result<(Port, Option<Duration>)>) -> Result<Self> {
        self.led_by(root, async |call, root, is_root| {
            let callee = match is_root.then(port).transpose()? {
                Some((port, limit)) => Some(port.call(self.process(), limit).await?),
                None => None,
            };
            self.meet(call, root, callee.as_deref()).await
        })
        .await
    }

    /// `MPI_Comm_spawn_multiple`. Only the root asks for the `commands`.
    pub async fn spawn(&self, root: i32, commands: impl FnOnce() -> Result<Vec<Command>>) -> Result<Self> {
        let process = self.process();
        self.led_by(root, async |call, root, is_root| {
            let Some(job) = process.job.as_ref().filter(|_| is_root) else { return self.meet(call, root, None).await };
            let (commands, port) = (commands()?, Port::open(process, process.reach())?);
            let spawned = job.borrow_mut().spawn(&commands, &[(PARENT_PORT, port.to_string().as_bytes())]);
            let children = match spawned {
                Ok(()) => port.answer(process).await,
                Err(error) => Err(Error::new(Class::Spawn, error)),
            };
            port.forget(process);
            self.meet(call, root, Some(&*children?)).await
        })
        .await
    }

    /// `MPI_Comm_disconnect`: waits for the other members, and closes the connections to other jobs.
    /// Another communicator that still needs one opens it again.
    pub async fn disconnect(&self) -> Result<()> {
        self.buffer_in_use().flush().await;
        self.collective(Barrier).await?;
        let process = self.process();
        let members = self.group().addresses().chain(self.peers().addresses());
        let mut jobs: Vec<_> = members.map(|address| process.identity_of(address).job).collect();
        jobs.dedup();
        jobs.into_iter().filter(|&job| job != process.place.job_key).for_each(|job| process.disconnect_job(job));
        Ok(())
    }
}
