//! Arrivals collect up a k-ary tree, and the release spreads down it.
//!
//! Cost: 2 log_k p latencies, but only 2 (p - 1) messages. For networks on which messages are scarce.

use crate::coll::tree::{Shape, Tree};
use crate::coll::{Team, bcast};
use crate::{Buffer, Result};

pub async fn run(team: &Team<'_>) -> Result<()> {
    arrive(team).await?;
    bcast::tree::run(team, &Buffer::EMPTY, 0, Shape::WIDE).await
}

/// The way up.
pub async fn arrive(team: &Team<'_>) -> Result<()> {
    let tree = Tree::new(team, 0, Shape::WIDE);
    for child in tree.children(team) {
        team.recv(&Buffer::EMPTY, child).await?;
    }
    match tree.parent {
        Some(parent) => team.send(&Buffer::EMPTY, parent).await,
        None => Ok(()),
    }
}
