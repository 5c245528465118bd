//! Arrivals collect up a k-ary tree, and the release spreads down it.
//!
//! Cost: 2 log_k p latencies, but only 2 (p - 1) messages. For networks on which messages are scarce.

use crate::coll::tree::{Shape, Tree};
use crate::coll::{Team, bcast};
use crate::{Buffer, Result};

pub async fn run(team: &Team<'_>) -> Result<()> {
    let tree = Tree::new(team, 0, Shape::WIDE);
    for child in tree.children(team) {
        team.recv(&Buffer::EMPTY, child).await?;
    }
    if let Some(parent) = tree.parent {
        team.exchange(&Buffer::EMPTY, parent, &Buffer::EMPTY, parent).await?;
    }
    bcast::pass_down(team, &tree, &Buffer::EMPTY).await
}
