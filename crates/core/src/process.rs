//! What the ranks of one process share: the engine, the launcher and the sleep.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;

use tutti_boot::{Job, NodeMap};
use tutti_sys::handover::{self, Giver};
use tutti_transport::Transports;
use tutti_transport::shm::{Arena, Boards, Geometry, Shm};
use tutti_transport::sim::Port;

use crate::coll::Spares;
use crate::comm::CONTEXTS_PER_COMM;
use crate::engine::Engine;
use crate::rma::Servers;
use crate::settings::SingleCopy;
use crate::task::Tasks;
use crate::{Address, Class, Error, Gate, Result, Settings, fail};

/// The bits of a context that count one process's communicators. The rest tell the processes apart.
const SERIAL_BITS: u32 = 40;

/// Where a process stands in its job.
pub(crate) struct Place {
    pub me: u32,
    pub size: u32,
    pub nodes: NodeMap,
    /// Random, and the same in all the job's processes, so that no two jobs mint the same context.
    pub job_key: u64,
}

pub(crate) struct Process {
    pub gate: &'static Gate,
    pub engine: RefCell<Engine>,
    pub tasks: Tasks,
    pub servers: Servers,
    pub spares: Spares,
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
    minted: Cell<u64>,
}

fn no_shared_memory(cause: io::Error) -> Error {
    Error::new(Class::Other, format_args!("cannot share memory with the other ranks of this host: {cause}"))
}

impl Process {
    /// Meets the rest of `job`. The first process of each node makes its arena, and hands it to the others.
    pub fn join(job: &mut Job, gate: &'static Gate, settings: Settings) -> Result<Self> {
        let (me, size, nodes) = (job.rank(), job.size(), job.nodes().clone());
        if nodes.node_count() > 1 {
            fail!(Other, "this job spans {} hosts, but Tutti has no transport between hosts yet", nodes.node_count());
        }
        let members = nodes.ranks_on(nodes.node_of(me));
        let geometry = Geometry::for_members(members.len());
        let card_of = |process: u32| format!("tutti-card-{process}");
        let (arena, job_key);
        if me == members[0] {
            let file;
            (arena, file) = Arena::create(geometry).map_err(no_shared_memory)?;
            job_key = tutti_sys::random().map_err(no_shared_memory)?;
            if size > 1 {
                let giver = Giver::new().map_err(no_shared_memory)?;
                job.put(&card_of(me), bytemuck::bytes_of(&[giver.name(), job_key]))?;
                job.fence()?;
                members[1..].iter().try_for_each(|_| giver.give(file.as_fd())).map_err(no_shared_memory)?;
            }
        } else {
            job.fence()?;
            let Ok([name, key]) = bytemuck::try_pod_read_unaligned::<[u64; 2]>(&job.get(&card_of(members[0]))?) else {
                fail!(Other, "rank {} runs another version of Tutti", members[0]);
            };
            arena = handover::take(name).and_then(|file| Arena::open(file, geometry)).map_err(no_shared_memory)?;
            job_key = key;
        }
        // SAFETY: the launcher gives each process of the job its own rank.
        unsafe { Self::new(gate, settings, Place { me, size, nodes, job_key }, Rc::new(arena), None) }
    }

    /// # Safety
    /// No other process may have this place in `arena`.
    pub unsafe fn new(
        gate: &'static Gate,
        settings: Settings,
        place: Place,
        arena: Rc<Arena>,
        port: Option<Port>,
    ) -> Result<Self> {
        let members = place.nodes.ranks_on(place.nodes.node_of(place.me));
        // SAFETY: passed on to the caller.
        let shm = unsafe { Shm::attach(arena.clone(), &members, place.me, settings.single_copy != SingleCopy::Off) };
        let shm = shm.map_err(no_shared_memory)?;
        Ok(Self {
            gate,
            member: shm.me(),
            // SAFETY: the caller makes this the only process with that number.
            boards: RefCell::new(unsafe { Boards::new(arena.clone(), shm.me()) }),
            engine: RefCell::new(Engine::new(Transports::new(shm, port), place.me, place.size, &settings)),
            tasks: Tasks::default(),
            servers: Servers::default(),
            spares: Spares::default(),
            settings,
            place,
            arena,
            sleepers: Cell::new(0),
            has_moved: Cell::new(false),
            shortcuts: Cell::new(0),
            minted: Cell::new(0),
        })
    }

    /// The process that holds a rank.
    #[inline(always)]
    pub fn of(&self, address: Address) -> u32 {
        address.0
    }

    /// The node that holds a rank.
    pub fn node_of(&self, address: Address) -> u32 {
        self.place.nodes.node_of(self.of(address))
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
