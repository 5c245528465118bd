//! What a rank's handles share, and the gate through which they reach it.
//!
//! Nothing of the core's is `Send`, so a handle keeps its part in a [`Guarded`], which touches it only inside the
//! rank's gate. The gate is not re-entrant: no user's code may run, and no handle be dropped, inside it.

use std::cell::Cell;
use std::fmt::Display;
use std::mem::{self, ManuallyDrop};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use tutti_core::{Class, Gate, Held, Rank, Status};

use crate::reactor::Reactor;
use crate::{Comm, Error, Result};

/// What a Rust program exits with after a panic.
const PANIC_STATUS: i32 = 101;

/// What the body of a rank returns.
pub(crate) type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Why a rank ends its job.
pub(crate) enum Cause<'a> {
    Panic,
    Other(&'a dyn Display),
}

/// Hears that a rank has failed, in a job that has no launcher to tell.
pub(crate) type Watcher = Box<dyn Fn(Cause) + Send>;

/// What the handles of one rank share.
pub(crate) struct Job {
    pub gate: &'static Gate,
    pub rank: Rank,
    pub reactor: Reactor,
    /// The intercommunicator to the job that spawned this one, until the program takes it.
    pub parent: Cell<Option<tutti_core::Comm>>,
    has_ended: Arc<AtomicBool>,
    watcher: Option<Watcher>,
    /// How many dropped handles still have work under way.
    chores: Cell<usize>,
}

impl Job {
    /// Makes the world of the rank that `join` gives.
    pub fn start(
        gate: &'static Gate,
        join: impl FnOnce() -> tutti_core::Result<Rank>,
        has_ended: Arc<AtomicBool>,
        watcher: Option<Watcher>,
    ) -> tutti_core::Result<Comm> {
        let _held = gate.enter();
        let rank = join()?;
        // A job that spawned this one waits until it has been met.
        let (parent, chores) = (rank.block_on(rank.meet_parents())?.into(), Cell::new(0));
        let job = Rc::new(Self { gate, rank, reactor: Reactor::default(), parent, has_ended, watcher, chores });
        job.rank.send_buffer().attach(0, None)?;
        Ok(Comm::new(&job, job.rank.world().clone()))
    }

    /// Runs `body`, waits for the other ranks to have done so, and then runs `end`.
    pub fn live<T>(world: Comm, body: impl FnOnce(&Comm) -> Outcome<T>, end: impl FnOnce(&Comm) -> Result<()>) -> T {
        let finish = |value| {
            world.call("run", |_, job| {
                job.finish_chores();
                job.gate.name_call("MPI_Finalize");
                job.rank.finish()
            })?;
            end(&world)?;
            Ok(value)
        };
        let outcome = world.job().protect(|| body(&world).and_then(finish));
        outcome.unwrap_or_else(|error| world.job().abort(Cause::Other(&error.to_string()), 1))
    }

    pub fn finish_chores(&self) {
        self.rank.wait_until(|| self.chores.get() == 0);
    }

    /// Leaves the job. The caller is inside the gate.
    pub fn leave(&self) -> tutti_core::Result<()> {
        self.set_ended(true);
        self.rank.leave()
    }

    /// Says whether calls fail from now on. The caller is inside the gate.
    pub fn set_ended(&self, has_ended: bool) {
        self.has_ended.store(has_ended, Relaxed);
        self.reactor.rouse(self);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    /// Runs a user's code while operations are under way that a panic must not unwind past. The caller is outside.
    #[inline]
    pub fn protect<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Tripwire<'a>(&'a Job);
        impl Drop for Tripwire<'_> {
            fn drop(&mut self) {
                self.0.abort(Cause::Panic, PANIC_STATUS);
            }
        }
        let tripwire = Tripwire(self);
        let value = work();
        mem::forget(tripwire);
        value
    }

    /// Ends the job. The caller is outside the gate.
    pub fn abort(&self, cause: Cause, status: i32) -> ! {
        // Another thread may be stuck inside, and only a watcher needs the gate.
        let _held = self.watcher.is_some().then(|| self.gate.enter());
        self.abort_inside(cause, status)
    }

    #[cold]
    fn abort_inside(&self, cause: Cause, status: i32) -> ! {
        if let Some(watcher) = &self.watcher {
            watcher(cause);
            // Operations may still use buffers on this thread's stack, so it must never unwind.
            loop {
                self.gate.outside(thread::park);
            }
        }
        let why = if let Cause::Other(why) = cause { why } else { &"panicked, which ends the job" };
        self.rank.abort(why, status)
    }

    /// Whatever a rank does as it unwinds, its peers may never answer. The caller is inside the gate.
    #[inline(always)]
    fn abort_if_panicking(&self) {
        if thread::panicking() && !self.has_ended() {
            self.abort_inside(Cause::Panic, PANIC_STATUS);
        }
    }

    /// Leaves the last work of a dropped handle to progress. The rank does not finish before it does.
    pub fn add_chore(self: &Rc<Self>, work: impl Future<Output = ()> + 'static) {
        let job = self.clone();
        job.chores.update(|chores| chores + 1);
        drop(self.rank.spawn_task(async move {
            work.await;
            job.chores.update(|chores| chores - 1);
            Status::EMPTY
        }));
    }
}

/// A stay inside the gate.
struct Visit<'a> {
    job: &'a Job,
    _held: Held<'a>,
}

impl Drop for Visit<'_> {
    /// A panic of the library's own may have left transfers behind.
    #[inline(always)]
    fn drop(&mut self) {
        self.job.abort_if_panicking();
    }
}

/// A value of the core's that any thread may hold.
pub(crate) struct Guarded<T> {
    job: ManuallyDrop<Rc<Job>>,
    value: ManuallyDrop<T>,
}

// SAFETY: the value, and all that is mutable in the job, is used and dropped only inside the job's gate.
unsafe impl<T> Send for Guarded<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Guarded<T> {}

#[cold]
fn ended() -> tutti_core::Error {
    tutti_core::Error::new(Class::Other, "the job has ended")
}

impl<T> Guarded<T> {
    /// The caller is inside the gate, and must not drop the result there.
    #[inline]
    pub fn new(job: &Rc<Job>, value: T) -> Self {
        Self { job: ManuallyDrop::new(job.clone()), value: ManuallyDrop::new(value) }
    }

    /// The job, for those of its methods that are called outside the gate.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Runs `work` inside the gate. Whatever of the core's it returns must be [`Guarded`].
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&T, &Rc<Job>) -> R) -> R {
        let visit = Visit { job: &self.job, _held: self.job.gate.enter() };
        visit.job.abort_if_panicking();
        work(&self.value, &self.job)
    }

    /// The same for the public call `name`, which needs a job that is still running.
    #[inline(always)]
    pub fn call<R>(&self, name: &'static str, work: impl FnOnce(&T, &Rc<Job>) -> tutti_core::Result<R>) -> Result<R> {
        let result = self.with(
            #[inline(always)]
            |value, job| {
                job.gate.name_call(name);
                let recorder = job.rank.recorder().filter(|recorder| recorder.enter(name));
                let result = if job.has_ended() { Err(ended()) } else { work(value, job) };
                recorder.inspect(|recorder| recorder.leave());
                result
            },
        );
        result.map_err(|cause| Error::new(name, cause))
    }

    /// The value, for a caller that is inside the gate of `job`, unless it belongs to another rank.
    pub fn within<'a>(&'a self, job: &'a Rc<Job>) -> tutti_core::Result<&'a T> {
        let stranger = || tutti_core::Error::new(Class::Arg, "a handle belongs to another rank of the test");
        Rc::ptr_eq(&self.job, job).then_some(&*self.value).ok_or_else(stranger)
    }
}

impl<T> Drop for Guarded<T> {
    #[inline]
    fn drop(&mut self) {
        let _held = self.job.gate.enter();
        self.job.abort_if_panicking();
        // SAFETY: neither is used again.
        unsafe {
            ManuallyDrop::drop(&mut self.value);
            ManuallyDrop::drop(&mut self.job);
        }
    }
}
