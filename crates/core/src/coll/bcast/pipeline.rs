//! The message flows down a binary tree in segments: a rank passes one on while the next arrives.
//!
//! Cost: twice the message, plus log p segments to fill the pipe. For long messages in large teams.

use super::tree::pass_down;
use crate::coll::tree::{Shape, Tree};
use crate::coll::{Team, segments};
use crate::{Buffer, Result};

pub async fn run(team: &Team<'_>, buffer: &Buffer, root: u32) -> Result<()> {
    let tree = Tree::new(team, root, Shape::BINARY);
    let mut arrivals =
        segments(buffer, 1).map(|segment| (tree.parent.map(|parent| team.recv(&segment, parent)), segment));
    let mut next = arrivals.next();
    while let Some((arrival, segment)) = next {
        next = arrivals.next();
        if let Some(arrival) = arrival {
            arrival.await?;
        }
        pass_down(team, &tree, &segment).await?;
    }
    Ok(())
}
