//! Blocks travel round a ring: in each step a rank passes on the one that it has just received.
//!
//! Cost: p - 1 latencies, and each rank receives each byte once, from one neighbour. For long blocks.

use crate::coll::{Blocks, Team};
use crate::{Buffer, Result};

/// `mine` is this rank's block, wherever it has lain longest: a copy that was just written is slower to send.
pub async fn run(team: &Team<'_>, mine: &Buffer, blocks: &Blocks) -> Result<()> {
    let mut newest = mine.clone();
    for step in 1..team.size {
        let next = blocks.block(team.before(step));
        team.exchange(&newest, team.after(1), &next, team.before(1)).await?;
        newest = next;
    }
    Ok(())
}
