//! The whole API, used from outside on jobs of threads.

#![forbid(unsafe_code)]

mod collectives;
mod communicators;
mod failures;
mod files;
mod forms;
mod inter;
mod messages;
mod requests;
mod windows;

use std::error::Error;
use std::fmt::Debug;
use std::time::Duration;

use tutti_mpi::{Comm, Data, ErrorKind, testing};

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// More items than any message that is sent before its receive has begun.
const LONG: usize = 100_000;

/// It has padding, and the compiler reorders its fields.
#[derive(Clone, Copy, Data, Debug, Default, PartialEq)]
struct Particle {
    kind: u8,
    position: [f64; 2],
    charge: i16,
}

fn particle(seed: usize) -> Particle {
    Particle { kind: seed as u8, position: [seed as f64, -0.5], charge: !(seed as i16) }
}

fn on(ranks: usize, body: impl Fn(&Comm) -> Result<(), Box<dyn Error>> + Send + Sync + 'static) {
    testing::run_within(TIME_LIMIT, ranks, body);
}

#[track_caller]
fn kind<T: Debug>(result: tutti_mpi::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}
