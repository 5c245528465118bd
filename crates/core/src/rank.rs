//! One rank of a job, from its start to its end.

use std::cell::RefCell;
use std::rc::Rc;

use tutti_boot::Job;

use crate::comm::Channel;
use crate::fault::NOTES;
use crate::process::Process;
use crate::{Address, Carrier, Comm, Gate, Group, Request, Result, SendBuffer, Settings, Status};

#[derive(Clone)]
pub struct Rank {
    pub(crate) process: Rc<Process>,
    /// The simulator has no launcher.
    job: Option<Rc<RefCell<Job>>>,
    world: Comm,
    alone: Comm,
}

impl Rank {
    /// Joins the job that the launcher describes, or makes a job of one. The caller is inside `gate`.
    pub fn start(gate: &'static Gate, settings: Settings) -> Result<Self> {
        if settings.fine_ranks > 0 {
            crate::fail!(
                Other,
                "this program cannot run as fine-grain ranks, which takes Tutti's mpiexec and a C, C++ or Fortran program \
                 that is linked with libmpi: build it with mpicc or mpifort, or leave out -nfg and TUTTI_NFG"
            );
        }
        let (start, rank) = (tutti_trace::now(), Self::join(gate, settings)?);
        rank.start_trace(start)?;
        rank.process.start_progress_thread()?;
        Ok(rank)
    }

    /// The same for the fine-grain rank whose turn it is.
    pub fn start_in(carrier: &'static Carrier) -> Result<Self> {
        let (start, rank) = (tutti_trace::now(), carrier.admit()?);
        rank.start_trace(start).map(|()| rank)
    }

    pub(crate) fn join(gate: &'static Gate, settings: Settings) -> Result<Self> {
        let job = Rc::new(RefCell::new(Job::join()?));
        crate::trace::prepare(&job.borrow(), &settings)?;
        Ok(Self::new(Process::join(&job, gate, settings)?, Some(job)))
    }

    pub(crate) fn new(mut process: Process, job: Option<Rc<RefCell<Job>>>) -> Self {
        let process = Rc::new_cyclic(|this| {
            process.this = this.clone();
            process
        });
        process.engine.borrow_mut().report_arrivals(NOTES);
        let (me, shared) = (Address(process.place.me), process.carrier.map(|carrier| carrier.commons.everyone.clone()));
        let everyone = shared.unwrap_or_else(|| Group::consecutive(Address(0), process.place.size));
        let world = Comm::first(process.clone(), process.world_context(), everyone, me);
        let alone = world.derive(process.mint_context(), Group::consecutive(me, 1), None);
        world.set_label("MPI_COMM_WORLD");
        alone.set_label("MPI_COMM_SELF");
        Self { process, job, world, alone }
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
        &self.process.settings
    }

    /// Which of the launcher's programs this rank runs.
    pub fn appnum(&self) -> Option<u32> {
        self.job.as_ref()?.borrow().appnum()
    }

    pub fn universe_size(&self) -> Option<u32> {
        // The launcher counts processes.
        let least = if self.process.carrier.is_some() { self.world.size() } else { 0 };
        Some(self.job.as_ref()?.borrow().universe_size()?.max(least))
    }

    /// This group, or an equal one that other ranks of this process have.
    pub fn share(&self, group: Group) -> Group {
        self.process.share(group)
    }

    /// The buffer for buffered sends on communicators that have none of their own.
    pub fn send_buffer(&self) -> &SendBuffer {
        self.world.outer_buffer()
    }

    /// Makes progress until `is_done`. Other threads may enter the gate meanwhile.
    #[inline(always)]
    pub fn wait_until(&self, is_done: impl FnMut() -> bool) {
        self.process.wait_until(is_done);
    }

    /// Makes progress until `future` is complete. Other threads may enter the gate meanwhile.
    #[inline(always)]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.process.block_on(future)
    }

    /// Runs `future` as far as it can go now, and leaves the rest to progress.
    pub fn spawn_task(&self, future: impl Future<Output = Status> + 'static) -> Request {
        Request::task(&self.process, future)
    }

    /// Makes progress once, for a call that does not block. Other threads may enter the gate meanwhile.
    #[inline(always)]
    pub fn poll(&self) {
        self.process.poll();
    }

    /// Says whether the program has promised that no thread calls while another is blocked. If so, other threads do not
    /// keep a deadlock from being called one.
    pub fn set_one_caller(&self, has_one_caller: bool) {
        self.process.watch.has_one_caller.set(has_one_caller);
    }

    /// Makes blocked threads look again, after a change that the core does not see, such as to a generalized request.
    pub fn rouse(&self) {
        self.process.rouse();
    }

    /// Waits for all the ranks to get here, serving them meanwhile.
    pub fn finish(&self) -> Result<()> {
        if self.process.is_tolerant() {
            // Those that have died are no concern now.
            let _ = self.block_on(self.world.last_agreement());
            return Ok(());
        }
        self.block_on(self.world.last_barrier())?;
        self.compare_clocks(true)
    }

    /// How many messages for this rank's communicators no receive has matched.
    pub fn unreceived(&self) -> usize {
        let count = |comm: &Comm| self.process.engine.borrow().unreceived(comm.context(Channel::PointToPoint)).len();
        self.process.comms.all().iter().map(count).sum()
    }

    /// Waits for what this rank still owes its peers: frames that had no room, and sends that were let go of.
    pub fn drain(&self) {
        self.wait_until(|| {
            let mut engine = self.process.engine.borrow_mut();
            !engine.has_backlog() && !engine.transfers().has_detached_traffic()
        });
    }

    /// The job, unless a carrier answers for this rank.
    fn own_job(&self) -> Option<&RefCell<Job>> {
        self.job.as_deref().filter(|_| self.process.carrier.is_none())
    }

    /// Closes the networks, and tells the launcher, unless it knows, that this process may exit.
    pub fn leave(&self) -> Result<()> {
        self.process.leave_networks()?;
        self.finish_trace();
        self.own_job().into_iter().try_for_each(|job| Ok(job.borrow_mut().finalize()?))
    }

    /// Undoes [`Self::leave`], unless that has cut this rank off from its job.
    pub fn resume(&self) -> Result<()> {
        let is_far = |process| self.process.engine.borrow().transports.route(process).is_network();
        if self.own_job().is_some() && !self.process.has_network.get() && (0..self.process.place.size).any(is_far) {
            crate::fail!(Other, "MPI_Finalize has closed this job's network: open the first session before that");
        }
        self.recorder().inspect(|recorder| recorder.resume());
        self.own_job().into_iter().try_for_each(|job| Ok(job.borrow_mut().resume()?))
    }

    /// Ends the whole job.
    pub fn abort(&self, code: i32) -> ! {
        self.job.as_ref().expect("a simulated rank does not abort").borrow_mut().abort(code)
    }
}
