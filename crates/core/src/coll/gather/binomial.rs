//! Each rank collects the blocks of its subtree in a binomial tree, and sends them to its parent as one message.
//!
//! Cost: ⌈log p⌉ latencies, but a block moves up to log p times. For short, equal blocks in large teams.

use crate::coll::tree::{Shape, Tree};
use crate::coll::{Blocks, Team};
use crate::{Buffer, Result};

/// The root's own block is left alone.
pub async fn run(team: &Team<'_>, mine: &Buffer, blocks: &Blocks, root: u32) -> Result<()> {
    let tree = Tree::new(team, root, Shape::Binomial);
    let whole = team.call.scratch(tree.size as usize * mine.len())?;
    for branch in &tree.branches {
        team.recv(&branch.part_of(&whole, mine.len()), team.after(branch.distance)).await?;
    }
    if let Some(parent) = tree.parent {
        whole.copy_from(mine);
        return team.send(&whole, parent).await;
    }
    for (member, block) in team.others().zip(Blocks::equal(whole, team.size).iter().skip(1)) {
        blocks.block(member).copy_from(&block);
    }
    Ok(())
}
