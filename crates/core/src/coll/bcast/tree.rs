//! Each rank receives the whole message from its parent and sends it on to its children.
//!
//! Cost: ⌈log p⌉ times the whole message on a binomial tree; log_k p latencies on a k-ary one, where a rank sends
//! k copies. For short and middling messages.

use crate::coll::tree::{Shape, Tree};
use crate::coll::{InFlight, Team};
use crate::{Buffer, Result};

pub async fn run(team: &Team<'_>, buffer: &Buffer, root: u32, shape: Shape) -> Result<()> {
    let tree = Tree::new(team, root, shape);
    if let Some(parent) = tree.parent {
        team.recv(buffer, parent).await?;
    }
    pass_down(team, &tree, buffer).await
}

/// Sends to the children, last first: in a binomial tree that one has the most to do.
pub async fn pass_down(team: &Team<'_>, tree: &Tree, buffer: &Buffer) -> Result<()> {
    let mut messages = InFlight::default();
    for child in tree.children(team).rev() {
        messages.add(team.send(buffer, child)).await?;
    }
    messages.finish().await
}
