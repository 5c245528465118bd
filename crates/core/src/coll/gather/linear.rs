//! Every rank sends its block straight to the root.
//!
//! Cost: p - 1 messages at the root, and each byte moves once. For small teams.

use crate::coll::{Blocks, InFlight, Team};
use crate::{Buffer, Result};

/// The root's own block is left alone.
pub async fn run(team: &Team<'_>, mine: &Buffer, blocks: &Blocks, root: u32) -> Result<()> {
    if team.rank == root { collect(team, blocks).await } else { team.send(mine, root).await }
}

/// The root's part.
pub async fn collect(team: &Team<'_>, blocks: &Blocks) -> Result<()> {
    let mut messages = InFlight::default();
    for member in team.others() {
        messages.add(team.recv_block(&blocks.block(member), member)).await?;
    }
    messages.finish().await
}
