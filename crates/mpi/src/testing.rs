//! Jobs inside `cargo test`, with no launcher.
//!
//! ```
//! let sums = tutti_mpi::testing::run(4, |world| Ok(world.scan(world.rank(), tutti_mpi::op::Sum)?));
//! assert_eq!(sums, [0, 1, 3, 6]);
//! ```
//!
//! Each rank is a thread that runs the same engine as a process of a real job, so the ranks share their statics and
//! their environment. Any number of jobs may run at once. They ignore the `TUTTI_*` settings.

use std::cell::Cell;
use std::error::Error;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

use tutti_core::Gate;
use tutti_core::threads::Ticket;

use crate::job::{Cause, Job};
use crate::{Comm, narrow};

const USUAL_LIMIT: Duration = Duration::from_secs(300);
/// As much as the main thread of a process usually has.
const STACK_BYTES: usize = 8 << 20;

thread_local!(static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) });

/// A failing rank stops before it has unwound, so only the panic hook sees its message.
fn remember_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // A thread that is ending has no more use for it.
            let _ = LAST_PANIC.try_with(|last| last.set(Some(panic.to_string())));
            previous(panic);
        }));
    });
}

/// The ranks share the end of their job, so another may have ended it by now.
fn leave(world: &Comm) -> crate::Result<()> {
    world.with(|_, job| job.leave()).map_err(|cause| crate::Error::new("run", cause))
}

fn describe(rank: usize, cause: Cause) -> String {
    match cause {
        Cause::Panic => format!("rank {rank} {}", LAST_PANIC.take().as_deref().unwrap_or("panicked")),
        Cause::Other(why) => format!("rank {rank} failed: {why}"),
    }
}

/// Runs `body` on each of `ranks` ranks, and returns what they give, in order of rank.
///
/// # Panics
/// As soon as a rank panics, aborts or returns an error, with that rank's message; or after five minutes. Ranks that
/// are waiting then sleep until the process exits, which is why `body` cannot borrow.
#[track_caller]
pub fn run<T, F>(ranks: usize, body: F) -> Vec<T>
where
    T: Send + 'static,
    F: Fn(&Comm) -> Result<T, Box<dyn Error>> + Send + Sync + 'static,
{
    run_within(USUAL_LIMIT, ranks, body)
}

/// The same as [`run`], with another time `limit`.
#[track_caller]
pub fn run_within<T, F>(limit: Duration, ranks: usize, body: F) -> Vec<T>
where
    T: Send + 'static,
    F: Fn(&Comm) -> Result<T, Box<dyn Error>> + Send + Sync + 'static,
{
    assert!(ranks > 0, "a job needs at least one rank");
    remember_panics();
    let tickets = Ticket::for_job(narrow(ranks) as u32).unwrap_or_else(|error| panic!("{error}"));
    let (body, has_ended, began) = (Arc::new(body), Arc::new(AtomicBool::new(false)), Instant::now());
    let (report, reports) = mpsc::channel();
    for (rank, ticket) in tickets.into_iter().enumerate() {
        let (body, has_ended, report, alarm) = (body.clone(), has_ended.clone(), report.clone(), report.clone());
        // Nobody listens once the test has failed.
        let life = move || {
            let gate = &*Box::leak(Box::new(Gate::new()));
            let watcher = Box::new(move |cause: Cause| drop(alarm.send(Err(describe(rank, cause)))));
            drop(report.send(match Job::start(gate, || ticket.start(gate), has_ended, Some(watcher)) {
                Ok(world) => Ok((rank, Job::live(world, &*body, leave))),
                Err(error) => Err(describe(rank, Cause::Other(&error))),
            }));
        };
        let builder = thread::Builder::new().name(format!("rank {rank}")).stack_size(STACK_BYTES);
        builder.spawn(life).expect("the system has a thread for each rank");
    }
    let mut values: Vec<_> = (0..ranks).map(|_| None).collect();
    for _ in 0..ranks {
        let report = reports.recv_timeout(limit.saturating_sub(began.elapsed()));
        match report.unwrap_or_else(|_| Err(format!("the job is still running after {limit:?}: is it deadlocked?"))) {
            Ok((rank, value)) => values[rank] = Some(value),
            Err(failure) => {
                has_ended.store(true, Relaxed);
                panic!("{failure}");
            }
        }
    }
    values.into_iter().flatten().collect()
}
