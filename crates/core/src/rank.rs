//! One rank of a job, from its start to its end.

use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;

use tutti_boot::Job;
use tutti_boot::watch::Signal;
use tutti_sys::machine::Machine;

use crate::comm::Channel;
use crate::fault::NOTES;
use crate::rank_state::RankState;
use crate::{Address, Carrier, Comm, Gate, Group, Joining, Request, Result, SendBuffer, Settings, Status};

#[derive(Clone)]
pub struct Rank {
    pub(crate) rank_state: Rc<RankState>,
    world: Comm,
    alone: Comm,
}

impl Rank {
    /// Joins the job that the launcher describes, or makes a job of one. The caller is inside `gate`.
    #[inline(never)]
    pub fn start(gate: &'static Gate, settings: Settings, joining: Joining) -> Result<Self> {
        if settings.fine_ranks > 0 {
            crate::fail!(
                Other,
                "this program cannot run as fine-grain ranks, which takes Tutti's mpiexec and a C, C++ or Fortran program \
                 that is linked with libmpi: build it with mpicc or mpifort, or leave out -nfg and TUTTI_NFG"
            );
        }
        let (start, rank) = (tutti_trace::now(), Self::join(gate, settings, joining)?);
        rank.start_trace(start)?;
        rank.rank_state.start_progress_thread()?;
        Ok(rank)
    }

    /// The same for the fine-grain rank whose turn it is.
    pub fn start_in(carrier: &'static Carrier) -> Result<Self> {
        let (start, rank) = (tutti_trace::now(), carrier.admit()?);
        rank.start_trace(start).map(|()| rank)
    }

    pub(crate) fn join(gate: &'static Gate, settings: Settings, joining: Joining) -> Result<Self> {
        let job = Rc::new(RefCell::new(Job::join()?));
        let rank_state = crate::trace::replacing_earlier(&job, settings.trace.clone(), || {
            RankState::join(&job, gate, settings, joining)
        })?;
        Ok(Self::new(rank_state))
    }

    pub(crate) fn new(rank_state: Box<RankState>) -> Self {
        let rank_state = rank_state.into_shared();
        rank_state.engine.borrow_mut().report_arrivals(NOTES);
        let (me, shared) =
            (Address(rank_state.place.me), rank_state.carrier.map(|carrier| carrier.commons.everyone.clone()));
        let everyone = shared.unwrap_or_else(|| Group::consecutive(Address(0), rank_state.place.size));
        let world = Comm::first(rank_state.clone(), rank_state.world_context(), everyone, me);
        let alone = world.derive(rank_state.mint_context(), Group::consecutive(me, 1), None);
        world.set_label("MPI_COMM_WORLD");
        alone.set_label("MPI_COMM_SELF");
        Self { rank_state, world, alone }
    }

    pub fn world(&self) -> &Comm {
        &self.world
    }

    /// `MPI_COMM_SELF`.
    pub fn alone(&self) -> &Comm {
        &self.alone
    }

    pub fn address(&self) -> Address {
        self.world.address()
    }

    pub fn settings(&self) -> &Settings {
        &self.rank_state.settings
    }

    pub fn machine(&self) -> &Machine {
        &self.rank_state.place.machine
    }

    /// Which of the launcher's programs this rank runs.
    pub fn appnum(&self) -> Option<u32> {
        self.rank_state.process().job()?.borrow().appnum()
    }

    pub fn universe_size(&self) -> Option<u32> {
        // The launcher counts processes.
        let least = if self.rank_state.carrier.is_some() { self.world.size() } else { 0 };
        Some(self.rank_state.process().job()?.borrow().universe_size()?.max(least))
    }

    /// This group, or an equal one that other ranks of this process have.
    pub fn share(&self, group: Group) -> Group {
        self.rank_state.share(group)
    }

    /// The buffer for buffered sends on communicators that have none of their own.
    pub fn send_buffer(&self) -> &SendBuffer {
        self.world.outer_buffer()
    }

    /// Makes progress until `is_done`. Other threads may enter the gate meanwhile.
    #[inline(always)]
    pub fn wait_until(&self, is_done: impl FnMut() -> bool) {
        self.rank_state.wait_until(is_done);
    }

    /// The same for no longer than `limit`. Returns whether it `is_done`. Such a wait is never taken for a deadlock.
    pub fn wait_for(&self, limit: std::time::Duration, is_done: impl FnMut() -> bool) -> bool {
        self.rank_state.wait_for(limit, is_done)
    }

    /// Makes progress until `future` is complete. Other threads may enter the gate meanwhile.
    #[inline(always)]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.rank_state.block_on(future)
    }

    /// Runs `future` as far as it can go now, and leaves the rest to progress.
    pub fn spawn_task(&self, future: impl Future<Output = Status> + 'static) -> Request {
        Request::task(&self.rank_state, future)
    }

    /// Makes progress once, for a call that does not block. Other threads may enter the gate meanwhile.
    #[inline(always)]
    pub fn poll(&self) {
        self.rank_state.poll();
    }

    /// Says whether the program has promised that no thread calls while another is blocked. If so, other threads do not
    /// keep a deadlock from being called one.
    pub fn set_one_caller(&self, has_one_caller: bool) {
        self.rank_state.watch.has_one_caller.set(has_one_caller);
    }

    /// Makes blocked threads look again, after a change that the core does not see, such as to a generalized request.
    pub fn rouse(&self) {
        self.rank_state.process().rouse();
    }

    /// Waits for all the ranks to get here, serving them meanwhile, and for other jobs to have what was sent to them.
    pub fn finish(&self) -> Result<()> {
        let rank_state = &self.rank_state;
        self.wait_until(|| {
            !rank_state.watch.knows_other_jobs.get() || !rank_state.is_needed_by(|peer| peer.0 >= rank_state.place.size)
        });
        if self.rank_state.is_tolerant() {
            // Those that have died are no concern now.
            let _ = self.block_on(self.world.last_agreement());
            return Ok(());
        }
        self.block_on(self.world.last_barrier())?;
        self.compare_clocks(true)?;
        self.hand_in_profile()
    }

    /// How many messages for this rank's communicators no receive has matched.
    pub fn unreceived(&self) -> usize {
        let count = |comm: &Comm| self.rank_state.engine.borrow().unreceived(comm.context(Channel::PointToPoint)).len();
        self.rank_state.comms.all().iter().map(count).sum()
    }

    /// Waits for what this rank still owes its peers: frames that had no room, and messages that are under way. Its
    /// process may then end in any way, or [resume](Self::resume).
    pub fn rest(&self) {
        self.wait_until(|| !self.rank_state.engine.borrow().has_backlog() && !self.rank_state.is_needed_by(|_| true));
        if self.own_job().is_some() && self.rank_state.rest_networks() {
            self.rank_state.process().signal(&Signal::Idle(true));
        }
    }

    /// The job, unless a carrier answers for this rank.
    fn own_job(&self) -> Option<&RefCell<Job>> {
        self.rank_state.process().job().filter(|_| self.rank_state.carrier.is_none())
    }

    /// Closes the networks, and tells the launcher, unless it knows, that this process may exit.
    pub fn leave(&self) -> Result<()> {
        self.rank_state.leave_networks()?;
        self.finish_trace();
        self.own_job().into_iter().try_for_each(|job| Ok(job.borrow_mut().finalize()?))
    }

    /// Undoes [`Self::rest`] or [`Self::leave`], unless that has cut this rank off from its job.
    pub fn resume(&self) -> Result<()> {
        if self.own_job().is_some() && !self.rank_state.has_network.get() && self.rank_state.has_far_ranks() {
            crate::fail!(Other, "MPI_Finalize has closed this job's network: open the first session before that");
        }
        self.world.log().inspect(|log| log.resume());
        let Some(job) = self.own_job() else { return Ok(()) };
        job.borrow_mut().resume()?;
        self.rank_state.process().signal(&Signal::Idle(false));
        Ok(())
    }

    /// Says why, and ends the whole job. The caller need not be inside the gate.
    pub fn abort(&self, why: impl Display, code: i32) -> ! {
        self.rank_state.fail(self.rank_state.place.me, why, code)
    }
}
