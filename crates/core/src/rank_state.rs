//! What the communicators of one rank share: its matching, its tasks and the state of each chapter.
//!
//! What it shares with the other ranks of its process, if it is a fine-grain one, is the [`Process`].

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::rc::{Rc, Weak};

use tutti_boot::{Job, NodeId, NodeMap};
use tutti_sys::machine::{Locality, Machine};
use tutti_transport::shm::{Arena, Boards, Shm};
use tutti_transport::tcp::Secret;
use tutti_transport::{Port, ProcessId, Transports};

use crate::coll::Spares;
use crate::comm::{CONTEXTS_PER_COMM, Registry};
use crate::dynamic::Ports;
use crate::engine::Engine;
use crate::event_loop::EventLoop;
use crate::fault::Faults;
use crate::process::{Process, no_shared_memory};
use crate::rma::Servers;
use crate::settings::{SingleCopy, Switch};
use crate::task::Tasks;
use crate::tool::Meters;
use crate::trace::Tracing;
use crate::watch::Watch;
use crate::{Address, Carrier, Gate, Group, Result, Settings};

/// The bits of a context that count one rank's communicators. The rest tell the ranks apart.
const SERIAL_BITS: u32 = 40;
pub(crate) const MOST_RANKS: usize = 1 << (u64::BITS - SERIAL_BITS);

/// Where a rank stands in its job.
pub(crate) struct Place {
    pub me: u32,
    pub size: u32,
    pub nodes: Rc<NodeMap>,
    /// Random, and the same in all the job's processes, so that no two jobs mint the same context.
    pub job_key: u64,
    pub secret: Secret,
    pub machine: Machine,
}

pub(crate) struct RankState {
    pub gate: &'static Gate,
    pub engine: RefCell<Engine>,
    pub tasks: Tasks,
    pub servers: Servers,
    pub meters: Meters,
    pub comms: Registry,
    pub faults: Faults,
    pub watch: Watch,
    pub event_loop: EventLoop,
    pub tracing: Tracing,
    pub ports: Ports,
    pub spares: Rc<Spares>,
    pub boards: RefCell<Boards>,
    /// If this is a fine-grain rank, what runs it.
    pub carrier: Option<&'static Carrier>,
    pub settings: Settings,
    pub place: Place,
    /// Whether something has moved that the engine does not see.
    pub has_moved: Cell<bool>,
    /// Whether progress must poll a network. The engine of a fine-grain rank has none.
    pub has_network: Cell<bool>,
    process: Rc<Process>,
    /// For the tasks that progress starts.
    this: Weak<Self>,
    /// Counts the calls that took the fast path, wrapping.
    fast_calls: Cell<u8>,
    minted: Cell<u64>,
}

impl RankState {
    /// A rank with a process to itself, which is known to the launcher of `job` if there is one.
    ///
    /// # Safety
    /// No other process may have this place in `arena`.
    pub unsafe fn new(
        gate: &'static Gate,
        settings: Settings,
        place: Place,
        arena: Rc<Arena>,
        job: Option<Rc<RefCell<Job>>>,
        port: Option<Box<dyn Port>>,
    ) -> Result<Box<Self>> {
        let members = place.nodes.ranks_on(place.nodes.node_of(place.me));
        let may_copy = settings.single_copy != SingleCopy::Off;
        // SAFETY: passed on to the caller.
        let shm = unsafe { Shm::attach(arena.clone(), &members, place.me, place.machine.clone(), may_copy) };
        let shm = shm.map_err(no_shared_memory)?;
        // SAFETY: the caller makes this the only process with that number.
        let boards = unsafe { Boards::new(arena.clone(), shm.me(), place.machine.clone()) };
        let process = Rc::new(Process::new(arena, shm.me(), job, settings.machine.shape.is_some()));
        Ok(Self::from_parts(gate, settings, place, process, boards, Transports::new(shm, port)))
    }

    /// A rank that has only `port`, and shares this one's process.
    pub fn fine_rank(&self, carrier: &'static Carrier, place: Place, port: Box<dyn Port>) -> Box<Self> {
        let (process, arena, settings) = (self.process.clone(), self.process.arena(), carrier.settings().clone());
        let shm = Shm::absent(arena.clone(), process.member(), place.machine.clone());
        let (boards, transports) = (Boards::none(arena.clone()), Transports::new(shm, Some(port)));
        let mut rank = Self::from_parts(self.gate, settings, place, process, boards, transports);
        (rank.carrier, rank.spares) = (Some(carrier), carrier.commons.spares.clone());
        rank.tracing.compares_clocks = self.tracing.compares_clocks;
        rank
    }

    /// It is boxed at once, since each copy in a caller's frame would cost every rank a page of stack.
    #[inline(never)]
    fn from_parts(
        gate: &'static Gate,
        settings: Settings,
        place: Place,
        process: Rc<Process>,
        boards: Boards,
        transports: Transports,
    ) -> Box<Self> {
        let config = settings.for_engine(place.machine.clock());
        Box::new(Self {
            gate,
            engine: RefCell::new(Engine::new(transports, ProcessId(place.me), place.size, config)),
            tasks: Tasks::default(),
            servers: Servers::default(),
            meters: Meters::default(),
            comms: Registry::default(),
            faults: Faults::default(),
            watch: Watch::default(),
            event_loop: EventLoop::default(),
            tracing: Tracing::default(),
            ports: Ports::default(),
            spares: Rc::default(),
            boards: RefCell::new(boards),
            carrier: None,
            settings,
            place,
            has_moved: Cell::new(false),
            has_network: Cell::new(false),
            process,
            this: Weak::new(),
            fast_calls: Cell::new(0),
            minted: Cell::new(0),
        })
    }

    #[inline(never)]
    pub fn into_shared(self: Box<Self>) -> Rc<Self> {
        Rc::new_cyclic(|this| Self { this: this.clone(), ..*self })
    }

    /// What [`Self::into_shared`] gave, unless the rank is being dropped.
    pub fn shared(&self) -> Option<Rc<Self>> {
        self.this.upgrade()
    }

    #[inline(always)]
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Counts a call that took the fast path, and so made no progress. Every 256th makes some, so that other traffic
    /// moves even if all calls take that path.
    #[inline(always)]
    pub fn count_fast_call(&self) {
        self.fast_calls.update(|count| count.wrapping_add(1));
        if self.fast_calls.get() == 0 {
            self.progress();
        }
    }

    /// The same for a call that must make no progress. Returns false, with nothing counted, if some is due.
    #[inline(always)]
    pub fn may_take_fast_path(&self) -> bool {
        self.fast_calls.get().checked_add(1).map(|count| self.fast_calls.set(count)).is_some()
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
        tutti_boot::abort(Some(rank), why.to_string().as_bytes(), status)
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
    pub fn of(&self, address: Address) -> ProcessId {
        ProcessId(address.0)
    }

    /// The node that holds a rank. Each process of another job counts as a node of its own.
    pub fn node_of(&self, address: Address) -> NodeId {
        let ProcessId(process) = self.of(address);
        if process < self.place.size { self.place.nodes.node_of(process) } else { NodeId(process) }
    }

    /// Where on the machine a process of this host runs; `None` until it has attached to the arena. The last to attach
    /// wakes the others. Fine-grain ranks count as running anywhere.
    pub fn locality_of(&self, process: ProcessId) -> Option<Locality> {
        if self.carrier.is_some() {
            return Some(Locality::ANYWHERE);
        }
        self.process.arena().locality_of(self.engine.borrow().neighbours().member_of(process)?.0)
    }

    /// A number that two ranks share if they talk through shared memory.
    pub fn island_of(&self, address: Address) -> u32 {
        if self.settings.keeps_apart() { self.of(address).0 } else { self.node_of(address).0 }
    }

    /// The context of the world, which is the one that rank 0 never mints.
    pub fn world_context(&self) -> u64 {
        self.place.job_key & !(CONTEXTS_PER_COMM - 1)
    }

    /// A context that no other call returns, in this rank or any other.
    pub fn mint_context(&self) -> u64 {
        self.minted.update(|minted| minted + CONTEXTS_PER_COMM);
        self.world_context().wrapping_add((u64::from(self.place.me) << SERIAL_BITS) + self.minted.get())
    }
}
