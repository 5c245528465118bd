//! What the ranks of one process share: its place in the host's arena, its launcher and its sleep.
//!
//! A process has one rank, unless it runs fine-grain ones. What each rank has for itself is its `RankState`.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashSet;
use tutti_boot::Job;
use tutti_boot::watch::Signal;
use tutti_sys::machine::Machine;
use tutti_transport::shm::{Arena, Bell};

use crate::yield_policy::{Crowd, Pause, YieldPolicy};
use crate::{Class, Error};

/// Polls before the first yield, when the process has a core to itself: some tens of microseconds.
const SPINS: u32 = 2000;
/// The same when the core is its own only on a pretend machine.
const PRETEND_SPINS: u32 = 8;

pub(crate) struct Process {
    arena: Rc<Arena>,
    /// Its number among the processes of its host.
    member: u32,
    /// A simulated process has no launcher, and nor has a thread that acts as one.
    job: Option<Rc<RefCell<Job>>>,
    /// The keys of the other jobs with which it has had a communicator, and has not disconnected from.
    connected_jobs: RefCell<FxHashSet<u64>>,
    /// The threads that have set the bell.
    sleepers: Cell<u32>,
    sleeps_on_sockets: Cell<bool>,
    spins: Cell<u32>,
    /// Calls that did not block and found nothing to do, since one last yielded.
    idle_polls: Cell<u32>,
    /// On a pretend machine, how many other members really share a CPU with each. It changes only how long waits poll.
    real_others_per_cpu: u32,
    yield_policy: YieldPolicy,
}

pub(crate) fn no_shared_memory(cause: io::Error) -> Error {
    Error::new(Class::Other, format_args!("cannot share memory with the other ranks of this host: {cause}"))
}

impl Process {
    pub fn new(arena: Rc<Arena>, member: u32, job: Option<Rc<RefCell<Job>>>, has_pretend_machine: bool) -> Self {
        let real_cpus = if has_pretend_machine { Machine::Real.allowed().len() as u32 } else { u32::MAX };
        let process = Self {
            real_others_per_cpu: arena.members().div_ceil(real_cpus) - 1,
            arena,
            member,
            job,
            connected_jobs: RefCell::default(),
            sleepers: Cell::new(0),
            sleeps_on_sockets: Cell::new(false),
            spins: Cell::new(0),
            idle_polls: Cell::new(0),
            yield_policy: YieldPolicy::default(),
        };
        process.set_spins(SPINS);
        process
    }

    #[inline(always)]
    pub fn arena(&self) -> &Rc<Arena> {
        &self.arena
    }

    #[inline(always)]
    pub fn member(&self) -> u32 {
        self.member
    }
}

/// The launcher.
impl Process {
    pub fn job(&self) -> Option<&RefCell<Job>> {
        self.job.as_deref()
    }

    pub fn signal(&self, signal: &Signal) {
        self.job.iter().for_each(|job| job.borrow_mut().signal(signal));
    }

    /// Tells the launcher, unless it knows, whether this process of `job` has a communicator with the `other` job.
    pub fn report_connection(&self, job: u64, other: u64, is_open: bool) {
        let mut connected = self.connected_jobs.borrow_mut();
        let is_news = if is_open { connected.insert(other) } else { connected.remove(&other) };
        if is_news {
            self.signal(&Signal::Connection { job, other, is_open });
        }
    }
}

/// Spinning, yielding and sleeping, as the wait loop decides on them.
impl Process {
    /// How many polls a wait makes before its first yield, if the process has a core to itself.
    #[inline(always)]
    pub fn spins(&self) -> u32 {
        self.spins.get()
    }

    pub fn set_spins(&self, spins: u32) {
        self.spins.set(if self.real_others_per_cpu > 0 { PRETEND_SPINS } else { spins });
    }

    /// Counts a call that did not block and found nothing to do. Returns whether it should yield.
    #[inline]
    pub fn count_idle_poll(&self, may_spin: bool) -> bool {
        let polls = self.idle_polls.get() + 1;
        // Other jobs may want this core too, though no count of this job's ranks shows it.
        let should_yield = !may_spin || polls >= self.spins();
        self.idle_polls.set(if should_yield { 0 } else { polls });
        should_yield
    }

    pub fn yield_policy(&self) -> &YieldPolicy {
        &self.yield_policy
    }

    /// Runs and times `pause`, which yields or sleeps.
    pub fn time_pause(&self, others_per_cpu: u32, start: Instant, pause: impl FnOnce()) -> Pause {
        let others_per_cpu = others_per_cpu.max(self.real_others_per_cpu);
        let (cores, work) = (self.arena.members().div_ceil(others_per_cpu + 1), &self.arena.occupancy().work);
        self.yield_policy.time(Crowd { others_per_cpu, cores, work }, start, || {
            pause();
            Instant::now()
        })
    }

    #[inline(always)]
    pub fn bell(&self) -> &Bell {
        self.arena.bell(self.member)
    }

    pub fn sleepers(&self) -> u32 {
        self.sleepers.get()
    }

    pub fn add_sleeper(&self) {
        self.sleepers.update(|sleepers| sleepers + 1);
    }

    /// The last sleeper to get up clears the bell. Returns whether this was the last.
    pub fn remove_sleeper(&self) -> bool {
        self.sleepers.update(|sleepers| sleepers - 1);
        if self.sleepers() == 0 {
            self.bell().clear();
        }
        self.sleepers() == 0
    }

    /// Wakes the sleeping threads, to look at what the calling thread has changed.
    #[inline(always)]
    pub fn rouse(&self) {
        if self.sleepers.get() > 0 {
            self.bell().ring();
        }
    }

    /// Returns whether the calling thread may sleep on the sockets, which only one does at a time.
    pub fn claim_sockets(&self) -> bool {
        !self.sleeps_on_sockets.replace(true)
    }

    pub fn release_sockets(&self, was_woken: bool) {
        self.sleeps_on_sockets.set(false);
        if was_woken && self.sleepers() > 1 {
            // This thread may leave the library, and another must then take over the sockets.
            self.bell().ring();
        }
    }
}
