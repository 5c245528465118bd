//! The root sends every rank its block.
//!
//! Cost: p - 1 messages at the root, and each byte moves once. For small teams.

use crate::coll::{Blocks, InFlight, Team};
use crate::{Buffer, Result};

/// The root's own block is left alone.
pub async fn run(team: &Team<'_>, blocks: &Blocks, mine: &Buffer, root: u32) -> Result<()> {
    if team.rank == root { deal(team, blocks).await } else { team.recv_block(mine, root).await }
}

/// The root's part.
pub async fn deal(team: &Team<'_>, blocks: &Blocks) -> Result<()> {
    let mut messages = InFlight::default();
    for member in team.others() {
        messages.add(team.send(&blocks.block(member), member)).await?;
    }
    messages.finish().await
}
