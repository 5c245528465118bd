//! Each rank receives the blocks of its subtree in a binomial tree as one message, and deals them to its children.
//!
//! Cost: ⌈log p⌉ latencies, but a block moves up to log p times. For short, equal blocks in large teams.

use crate::coll::tree::{Shape, Tree};
use crate::coll::{Blocks, Team, Window};
use crate::{Buffer, Result};

/// The root's own block is left alone.
pub async fn run(team: &Team<'_>, blocks: &Blocks, mine: &Buffer, root: u32) -> Result<()> {
    let (tree, len) = (Tree::new(team, root, Shape::Binomial), mine.len());
    let subtree = team.call.scratch(tree.size as usize * len)?;
    if let Some(parent) = tree.parent {
        team.recv(&subtree, parent).await?;
        mine.copy_from(&subtree.slice(0, len));
    } else {
        for distance in 1..team.size {
            subtree.slice(distance as usize * len, len).copy_from(&blocks.block(team.after(distance)));
        }
    }
    let mut window = Window::default();
    for branch in tree.branches.iter().rev() {
        window.add(team.send(&branch.part_of(&subtree, len), team.after(branch.distance))).await?;
    }
    window.finish().await
}
