//! A rank's life, and the gate through which every handle reaches it.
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
use std::{process, thread};

use tutti_core::{Class, Gate, Held, Joining, Rank, Settings, Status};

use crate::{Comm, Error, Result};

/// What a Rust program exits with after a panic.
const PANIC_STATUS: i32 = 101;

/// What the body of a rank returns.
pub(crate) type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Joins the job that the launcher started, runs `body` with the communicator of all its ranks, and waits for them to
/// finish too. It stands for `MPI_Init` and `MPI_Finalize`. With no launcher, the job has one rank.
///
/// If `body` returns an error or panics, the rank says so and ends the whole job, with status 1 or 101. So does a
/// panic on any thread, once it unwinds past a handle or a scope. Only a panic that is caught before that is harmless.
///
/// # Panics
/// If this process has called it before.
pub fn run<T>(body: impl FnOnce(&Comm) -> Result<T, Box<dyn std::error::Error>>) -> T {
    static GATE: Gate = Gate::new();
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    assert!(!HAS_RUN.swap(true, Relaxed), "a process joins its job once: tests can use `tutti_mpi::testing::run`");
    let join = || {
        let rank = Rank::start(&GATE, Settings::from_env()?, Joining::Together)?;
        // A job that spawned this one waits until it has been met.
        rank.block_on(rank.meet_parents()).map(|_| rank)
    };
    let world = Job::start(&GATE, join, Arc::default(), None).unwrap_or_else(|error| {
        eprintln!("tutti: {error}");
        process::exit(1)
    });
    Job::live(world, body)
}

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
        let job = Rc::new(Self { gate, rank: join()?, has_ended, watcher, chores: Cell::new(0) });
        job.rank.send_buffer().attach(0, None)?;
        Ok(Comm::new(&job, job.rank.world().clone()))
    }

    /// Runs `body`, and then leaves the job.
    pub fn live<T>(world: Comm, body: impl FnOnce(&Comm) -> Outcome<T>) -> T {
        let finish = |value| {
            world.call("run", |_, job| {
                job.rank.wait_until(|| job.chores.get() == 0);
                job.gate.name_call("MPI_Finalize");
                job.rank.finish()?;
                job.has_ended.store(true, Relaxed);
                job.rank.leave()
            })?;
            Ok(value)
        };
        let outcome = world.job().protect(|| body(&world).and_then(finish));
        outcome.unwrap_or_else(|error| world.job().abort(Cause::Other(&error.to_string()), 1))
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
    pub fn within<'a>(&'a self, job: &'a Rc<Job>) -> Option<&'a T> {
        Rc::ptr_eq(&self.job, job).then_some(&*self.value)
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
