//! When a process joins and leaves its job.
//!
//! It joins for [`run`] or for the first session. If there has been no session, it leaves when `run` ends. Otherwise it
//! only rests while nothing is open, and leaves at exit, since another session may always follow.

use std::process;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tutti_core::settings::Switch;
use tutti_core::{Gate, Joining, Rank, Settings};

use crate::job::Job;
use crate::{Comm, Error, Result, data};

static GATE: Gate = Gate::new();
static MEMBERSHIP: Mutex<Membership> = Mutex::new(Membership { world: None, users: 0, leaver: None });

struct Membership {
    world: Option<Comm>,
    /// The sessions that are open, and `run` if it is running.
    users: usize,
    /// Once there has been a session, the process that is to leave at exit. A child of `fork` must not.
    leaver: Option<u32>,
}

fn membership() -> MutexGuard<'static, Membership> {
    MEMBERSHIP.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Joins the job that the launcher started, runs `body` with the communicator of all its ranks, and waits for them to
/// finish too. It stands for `MPI_Init` and `MPI_Finalize`. With no launcher, the job has one rank.
///
/// If `body` returns an error or panics, the rank says so and ends the whole job, with status 1 or 101. So does a
/// panic on any thread, once it unwinds past a handle or a scope. Only a panic that is caught before that is harmless.
///
/// # Panics
/// If this process has called it before.
pub fn run<T>(body: impl FnOnce(&Comm) -> Result<T, Box<dyn std::error::Error>>) -> T {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    assert!(!HAS_RUN.swap(true, Relaxed), "a process joins its job once: tests can use `tutti_mpi::testing::run`");
    let world = open(Joining::Together).unwrap_or_else(|error| {
        eprintln!("tutti: {error}");
        process::exit(1)
    });
    Job::live(world, body, close)
}

/// Gives a handle of the world to `run`, or to a session, which joins [locally](Joining::Locally).
pub(crate) fn open(joining: Joining) -> tutti_core::Result<Comm> {
    let membership = &mut *membership();
    let join = || {
        let settings = Settings::from_env()?;
        data::KEEPS_TYPES.store(settings.check == Switch::On, Relaxed);
        Rank::start(&GATE, settings, joining)
    };
    let world = match &membership.world {
        Some(world) if membership.users == 0 => {
            world.with(|_, job| job.rank.resume().map(|()| job.set_ended(false))).map(|()| world)?
        }
        Some(world) => world,
        None => membership.world.insert(Job::start(&GATE, join, Arc::default(), None)?),
    };
    membership.users += 1;
    if joining == Joining::Locally && membership.leaver.replace(process::id()).is_none() {
        // SAFETY: the function lasts as long as the program.
        unsafe { libc::atexit(leave_at_exit) };
    }
    Ok(world.with(|core, job| Comm::new(job, core.clone())))
}

/// Undoes [`open`].
pub(crate) fn close(world: &Comm) -> Result<()> {
    let mut membership = membership();
    membership.users -= 1;
    let closed = world.with(|_, job| match *membership {
        Membership { users: 1.., .. } => Ok(()),
        Membership { leaver: None, .. } => job.leave(),
        _ => {
            job.gate.name_call("MPI_Session_finalize");
            job.finish_chores();
            job.rank.rest();
            job.set_ended(true);
            Ok(())
        }
    });
    closed.map_err(|cause| Error::new("run", cause))
}

/// With something still open, the launcher is left to take the exit for a failure.
extern "C" fn leave_at_exit() {
    if let Ok(Membership { world: Some(world), users: 0, leaver }) = MEMBERSHIP.try_lock().as_deref()
        && *leaver == Some(process::id())
    {
        // If the launcher cannot be told, it says so itself.
        let _ = world.with(|_, job| job.leave());
    }
}
