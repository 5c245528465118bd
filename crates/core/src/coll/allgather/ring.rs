//! Blocks travel round a ring: in each step a rank passes on the one that it has just received.
//!
//! Cost: p - 1 latencies, and each rank receives each byte once, from one neighbour. For long blocks.

use crate::Result;
use crate::coll::{Blocks, Team};

pub async fn run(team: &Team<'_>, blocks: &Blocks) -> Result<()> {
    for step in 1..team.size {
        let (newest, next) = (team.before(step - 1), team.before(step));
        team.exchange(&blocks.block(newest), team.after(1), &blocks.block(next), team.before(1)).await?;
    }
    Ok(())
}
