//! What the communicators of one rank share: the engine, the launcher and the sleep.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::rc::{Rc, Weak};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashSet;
use tutti_boot::watch::Signal;
use tutti_boot::{Job, NodeMap};
use tutti_sys::handover::{self, Giver};
use tutti_sys::random;
use tutti_transport::shm::{Arena, Boards, Geometry, Shm};
use tutti_transport::tcp::Secret;
use tutti_transport::{Port, Transports};

use crate::coll::Spares;
use crate::comm::{CONTEXTS_PER_COMM, Roll};
use crate::courtesy::Courtesy;
use crate::engine::Engine;
use crate::fault::Faults;
use crate::network::Networks;
use crate::rma::Servers;
use crate::settings::{SingleCopy, Switch, Transport};
use crate::task::Tasks;
use crate::tool::Meters;
use crate::trace::Tracing;
use crate::watch::Watch;
use crate::{Address, Carrier, Class, Error, Gate, Group, Result, Settings, fail};

/// The bits of a context that count one process's communicators. The rest tell the processes apart.
const SERIAL_BITS: u32 = 40;
pub(crate) const MOST_RANKS: usize = 1 << (u64::BITS - SERIAL_BITS);

/// Where a process stands in its job.
pub(crate) struct Place {
    pub me: u32,
    pub size: u32,
    pub nodes: Rc<NodeMap>,
    /// Random, and the same in all the job's processes, so that no two jobs mint the same context.
    pub job_key: u64,
    pub secret: Secret,
}

/// What the first process of a node tells the others. What process 0 says, but for the giver, holds for the job.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Notice {
    giver: u64,
    job_key: u64,
    secret: Secret,
    has_fabric: u32,
    is_traced: u32,
}

impl Notice {
    fn new(giver: Option<&Giver>, has_fabric: bool, is_traced: bool) -> io::Result<Self> {
        let secret = bytemuck::cast([random()?, random()?]);
        let (has_fabric, is_traced) = (has_fabric.into(), is_traced.into());
        Ok(Self { giver: giver.map_or(0, Giver::name), job_key: random()?, secret, has_fabric, is_traced })
    }

    fn key(process: u32) -> String {
        format!("tutti-node-{process}")
    }

    fn of(process: u32, job: &mut Job) -> Result<Self> {
        bytemuck::try_pod_read_unaligned(&job.get(&Self::key(process))?)
            .or_else(|_| fail!(Other, "rank {process} runs another version of Tutti"))
    }
}

pub(crate) struct Process {
    pub gate: &'static Gate,
    pub engine: RefCell<Engine>,
    pub tasks: Tasks,
    pub servers: Servers,
    pub meters: Meters,
    pub comms: Roll,
    pub faults: Faults,
    pub watch: Watch,
    pub tracing: Tracing,
    /// For the tasks that progress starts.
    pub this: Weak<Self>,
    /// If this is a fine-grain rank, what runs it.
    pub carrier: Option<&'static Carrier>,
    pub spares: Rc<Spares>,
    pub settings: Settings,
    pub place: Place,
    pub arena: Rc<Arena>,
    pub boards: RefCell<Boards>,
    /// This process's number on its node.
    pub member: u32,
    /// The threads that have set the bell.
    pub sleepers: Cell<u32>,
    /// Whether something has moved that the engine does not see.
    pub has_moved: Cell<bool>,
    /// Counts the calls that did not run the progress loop.
    pub shortcuts: Cell<u8>,
    /// The simulator has no launcher.
    pub job: Option<Rc<RefCell<Job>>>,
    pub has_network: Cell<bool>,
    /// Whether a thread sleeps on the sockets.
    pub is_watching: Cell<bool>,
    /// Polls before the first yield, when the rank has a core to itself.
    pub spins: Cell<u32>,
    /// Calls that did not block and found nothing to do, since one last yielded.
    pub idle_polls: Cell<u32>,
    pub courtesy: Courtesy,
    /// The contexts of the ports that are open.
    pub ports: RefCell<FxHashSet<u64>>,
    minted: Cell<u64>,
}

pub(crate) fn no_shared_memory(cause: io::Error) -> Error {
    Error::new(Class::Other, format_args!("cannot share memory with the other ranks of this host: {cause}"))
}

/// Fences the job. The first of a node's `members` makes its arena, and hands it to the others.
fn meet_node(job: &mut Job, members: &[u32], has_fabric: bool, is_traced: bool) -> Result<(Arena, Notice)> {
    let geometry = Geometry::for_members(members.len());
    if job.rank() != members[0] {
        job.fence()?;
        let notice = Notice::of(members[0], job)?;
        let arena = handover::take(notice.giver).and_then(|file| Arena::open(file, geometry));
        return Ok((arena.map_err(no_shared_memory)?, notice));
    }
    let (arena, file) = Arena::create(geometry).map_err(no_shared_memory)?;
    let giver = (members.len() > 1).then(Giver::new).transpose().map_err(no_shared_memory)?;
    let notice = Notice::new(giver.as_ref(), has_fabric, is_traced).map_err(no_shared_memory)?;
    if job.size() > 1 {
        job.put(&Notice::key(members[0]), bytemuck::bytes_of(&notice))?;
        job.fence()?;
    }
    if let Some(giver) = giver {
        members[1..].iter().try_for_each(|_| giver.give(file.as_fd())).map_err(no_shared_memory)?;
    }
    Ok((arena, notice))
}

impl Process {
    /// Meets the rest of the job.
    pub fn join(shared_job: &Rc<RefCell<Job>>, gate: &'static Gate, settings: Settings) -> Result<Self> {
        let job = &mut *shared_job.borrow_mut();
        let (me, size, nodes) = (job.rank(), job.size(), Rc::new(job.nodes().clone()));
        if nodes.node_count() > 1 && settings.transport == Transport::Shm {
            fail!(Other, "this job spans {} hosts, but TUTTI_TRANSPORT is shm", nodes.node_count());
        }
        if settings.fault_tolerance == Switch::On {
            job.signal(&Signal::Listening);
        }
        let networks = Networks::open(job, shared_job, &settings)?;
        let members = nodes.ranks_on(nodes.node_of(me));
        let (arena, notice) = meet_node(job, &members, networks.has_fabric(), !settings.trace.is_empty())?;
        let Notice { job_key, secret, has_fabric, is_traced, .. } =
            if members[0] == 0 { notice } else { Notice::of(0, job)? };
        let place = Place { me, size, nodes, job_key, secret };
        // SAFETY: the launcher gives each process of the job its own rank.
        let mut process = unsafe { Self::new(gate, settings, place, Rc::new(arena), None) }?;
        process.job = Some(shared_job.clone());
        process.tracing.compares_clocks = is_traced != 0;
        networks.hand_to(&process, has_fabric != 0)?;
        Ok(process)
    }

    /// # Safety
    /// No other process may have this place in `arena`.
    pub unsafe fn new(
        gate: &'static Gate,
        settings: Settings,
        place: Place,
        arena: Rc<Arena>,
        port: Option<Box<dyn Port>>,
    ) -> Result<Self> {
        let members = place.nodes.ranks_on(place.nodes.node_of(place.me));
        // SAFETY: passed on to the caller.
        let shm = unsafe { Shm::attach(arena.clone(), &members, place.me, settings.single_copy != SingleCopy::Off) };
        let shm = shm.map_err(no_shared_memory)?;
        // SAFETY: the caller makes this the only process with that number.
        let boards = unsafe { Boards::new(arena.clone(), shm.me()) };
        let engine = Engine::new(Transports::new(shm, port), place.me, place.size, &settings);
        Ok(Self::from_parts(gate, settings, place, arena, boards, engine))
    }

    /// A rank that has only `port`, and runs inside this process.
    pub fn fine_rank(&self, carrier: &'static Carrier, place: Place, port: Box<dyn Port>) -> Self {
        let (arena, settings) = (self.arena.clone(), carrier.settings().clone());
        let transports = Transports::new(Shm::absent(arena.clone(), self.member), Some(port));
        let engine = Engine::new(transports, place.me, place.size, &settings);
        let mut process = Self::from_parts(self.gate, settings, place, arena.clone(), Boards::none(arena), engine);
        (process.carrier, process.spares) = (Some(carrier), carrier.commons.spares.clone());
        (process.job, process.tracing.compares_clocks) = (self.job.clone(), self.tracing.compares_clocks);
        process
    }

    fn from_parts(
        gate: &'static Gate,
        settings: Settings,
        place: Place,
        arena: Rc<Arena>,
        boards: Boards,
        engine: Engine,
    ) -> Self {
        Self {
            gate,
            member: engine.transports.shm.me(),
            boards: RefCell::new(boards),
            engine: RefCell::new(engine),
            tasks: Tasks::default(),
            servers: Servers::default(),
            meters: Meters::default(),
            comms: Roll::default(),
            faults: Faults::default(),
            watch: Watch::default(),
            tracing: Tracing::default(),
            this: Weak::new(),
            carrier: None,
            spares: Rc::default(),
            settings,
            place,
            arena,
            sleepers: Cell::new(0),
            has_moved: Cell::new(false),
            shortcuts: Cell::new(0),
            job: None,
            has_network: Cell::new(false),
            is_watching: Cell::new(false),
            courtesy: Courtesy::default(),
            idle_polls: Cell::new(0),
            spins: Cell::new(crate::wait::SPINS),
            ports: RefCell::default(),
            minted: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn is_checking(&self) -> bool {
        self.settings.check == Switch::On
    }

    /// Says why, and ends the job.
    #[cold]
    pub fn die(&self, why: impl Display) -> ! {
        self.fail(self.place.me, why, 1)
    }

    pub fn fail(&self, rank: u32, why: impl Display, status: i32) -> ! {
        // One write keeps the line whole.
        let _ = io::stderr().write_all(format!("tutti: rank {rank}: {why}\n").as_bytes());
        self.job.as_ref().expect("a simulated process has no cause to die").borrow_mut().abort(status)
    }

    /// This group, or an equal one that other ranks of this process have.
    pub fn share(&self, group: Group) -> Group {
        match self.carrier {
            Some(carrier) => carrier.commons.groups.share(group),
            None => group,
        }
    }

    /// The process that holds a rank.
    #[inline(always)]
    pub fn of(&self, address: Address) -> u32 {
        address.0
    }

    /// The node that holds a rank. Each process of another job counts as a node of its own.
    pub fn node_of(&self, address: Address) -> u32 {
        let process = self.of(address);
        if process < self.place.size { self.place.nodes.node_of(process) } else { process }
    }

    /// A number that two ranks share if they talk through shared memory.
    pub fn island_of(&self, address: Address) -> u32 {
        if self.settings.keeps_apart() { self.of(address) } else { self.node_of(address) }
    }

    /// The context of the world, which is the one that process 0 never mints.
    pub fn world_context(&self) -> u64 {
        self.place.job_key & !(CONTEXTS_PER_COMM - 1)
    }

    /// A context that no other call returns, in this process or any other.
    pub fn mint_context(&self) -> u64 {
        self.minted.update(|minted| minted + CONTEXTS_PER_COMM);
        self.world_context().wrapping_add((u64::from(self.place.me) << SERIAL_BITS) + self.minted.get())
    }
}
