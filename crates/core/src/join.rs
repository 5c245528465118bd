//! How a process meets the rest of its job: it gets its node's arena, and the facts that hold for all.
//!
//! Our own launcher keeps both, so a process need wait for no other. Under any other, the job fences, and the first
//! process of each node makes the arena and hands it out.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::io;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxBuildHasher;
use tutti_boot::Job;
use tutti_boot::watch::Signal;
use tutti_sys::handover::{self, Giver};
use tutti_sys::{SharedMemory, random};
use tutti_transport::shm::{Arena, Geometry};
use tutti_transport::tcp::Secret;

use crate::network::Networks;
use crate::process::no_shared_memory;
use crate::rank_state::{Place, RankState};
use crate::settings::{Switch, Transport};
use crate::{Class, Error, Gate, Result, Settings, fail};

/// Whether joining waits until every process of the job has begun to.
#[derive(Clone, Copy, PartialEq)]
pub enum Joining {
    Together,
    /// Where the launcher allows it, and the job is not traced.
    Locally,
}

/// What holds for the whole job. Each process proposes its own, and all take the same one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Facts {
    job_key: u64,
    secret: Secret,
    /// A hash of the settings that decide the steps of collectives.
    common_settings: u64,
    proposer: u32,
    /// See [`Networks::fabric`].
    fabric: u16,
    is_traced: u16,
}

impl Facts {
    fn proposed_by(proposer: u32, settings: &Settings, fabric: u16) -> io::Result<Self> {
        Ok(Self {
            job_key: random()?,
            secret: bytemuck::cast([random()?, random()?]),
            common_settings: FxBuildHasher.hash_one(settings.common()),
            proposer,
            fabric,
            is_traced: settings.trace.0.is_some().into(),
        })
    }

    fn agree(self, job: &mut Job, joining: Joining, settings: &Settings) -> Result<Self> {
        let agreed = job.meet(bytemuck::bytes_of(&self), joining == Joining::Together || self.is_traced != 0)?;
        let agreed: Self = read(&agreed)?;
        if agreed.common_settings != self.common_settings {
            let (other, ours) = (agreed.proposer, settings.common());
            let ours = if ours.is_empty() { "the defaults".into() } else { ours.join(" ") };
            fail!(Other, "all ranks need the same settings for collectives, but rank {other} has others than {ours}");
        }
        Ok(agreed)
    }
}

fn read<T: Pod>(bytes: &[u8]) -> Result<T> {
    bytemuck::try_pod_read_unaligned(bytes)
        .map_err(|_| Error::new(Class::Other, "a rank runs another version of Tutti"))
}

/// How a process comes by its node's memory.
enum Source {
    /// From the launcher, or else made for itself alone.
    Held(SharedMemory),
    /// It has made it, and hands it to so many others after the fence.
    Giving(SharedMemory, Giver, usize),
    /// From the process with this rank, after the fence.
    Taking(u32),
}

impl Source {
    fn key(giver: u32) -> String {
        format!("tutti-node-{giver}")
    }

    fn before_fence(job: &mut Job, members: &[u32], geometry: Geometry) -> Result<Self> {
        let make = || SharedMemory::new(Arena::NAME, geometry.affordable_bytes()).map_err(no_shared_memory);
        if members.len() == 1 {
            return make().map(Self::Held);
        } else if let Some(memory) = job.node_memory(Arena::NAME, geometry.affordable_bytes())? {
            return Ok(Self::Held(memory));
        } else if job.rank() != members[0] {
            return Ok(Self::Taking(members[0]));
        }
        let giver = Giver::new().map_err(no_shared_memory)?;
        job.put(&Self::key(members[0]), &giver.name().to_ne_bytes())?;
        Ok(Self::Giving(make()?, giver, members.len() - 1))
    }

    fn after_fence(self, job: &mut Job) -> Result<SharedMemory> {
        let memory = match self {
            Self::Held(memory) => Ok(memory),
            Self::Giving(memory, giver, takers) => (0..takers).try_for_each(|_| giver.give(&memory)).map(|()| memory),
            Self::Taking(giver) => handover::take(read(&job.get(giver, &Self::key(giver))?)?),
        };
        memory.map_err(no_shared_memory)
    }
}

impl RankState {
    pub fn join(
        shared: &Rc<RefCell<Job>>,
        gate: &'static Gate,
        settings: Settings,
        joining: Joining,
    ) -> Result<Box<Self>> {
        let job = &mut *shared.borrow_mut();
        let (me, size, nodes) = (job.rank(), job.size(), Rc::new(job.nodes().clone()));
        if nodes.node_count() > 1 && settings.transport == Transport::Shm {
            fail!(Other, "this job spans {} hosts, but TUTTI_TRANSPORT is shm", nodes.node_count());
        }
        let members = nodes.ranks_on(nodes.node_of(me));
        let geometry = Geometry::for_members(members.len());
        let source = Source::before_fence(job, &members, geometry)?;
        if settings.fault_tolerance == Switch::On {
            job.signal(&Signal::Listening);
        }
        if settings.crash_stack == Switch::On && job.has_own_launcher() {
            tutti_boot::stack::catch_crashes();
        }
        let member = members.partition_point(|&member| member < me);
        let machine = settings.machine.seen_by(member, members.len());
        let networks = Networks::open(job, shared, &settings, (&machine, member))?;
        let proposal = Facts::proposed_by(me, &settings, networks.fabric()).map_err(no_shared_memory)?;
        let Facts { job_key, secret, fabric, is_traced, proposer, .. } = proposal.agree(job, joining, &settings)?;
        let arena = Arena::open(&source.after_fence(job)?, geometry).map_err(no_shared_memory)?;
        let place = Place { me, size, nodes, job_key, secret, machine };
        // SAFETY: the launcher gives each process of the job its own rank.
        let mut rank_state = unsafe { Self::new(gate, settings, place, Rc::new(arena), Some(shared.clone()), None) }?;
        rank_state.tracing.compares_clocks = is_traced != 0;
        networks.hand_to(&rank_state, proposer, fabric)?;
        Ok(rank_state)
    }
}
