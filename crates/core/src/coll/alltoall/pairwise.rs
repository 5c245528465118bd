//! In step s, the ranks whose numbers add up to s swap their blocks. Several steps are in flight at once.
//!
//! Cost: p - 1 messages from each rank, and each byte moves once. For all but short blocks in large teams, and for
//! the `v` and `w` forms. Those skip a block of no bytes, whatever its count, so sparse patterns are cheap.

use crate::Result;
use crate::coll::{Blocks, InFlight, Team};

/// Up to this many bytes, an exchange in place copies all the blocks aside, so that its steps can overlap.
const ASIDE_BYTES: usize = 1 << 20;

/// This rank's partner in each step. The team is a whole communicator, or the remote group of one.
fn partners(team: &Team) -> impl Iterator<Item = u32> {
    let comm = team.call.comm();
    let steps = team.size.max(comm.size());
    let first = steps - comm.rank();
    (first..steps).chain(0..first).filter(|&partner| partner < team.size && partner != team.rank)
}

fn travels(blocks: &Blocks, partner: u32) -> bool {
    blocks.as_regular().is_some() || blocks.len_of(partner) > 0
}

pub async fn run(team: &Team<'_>, send: &Blocks, recv: &Blocks) -> Result<()> {
    let mut messages = InFlight::default();
    for partner in partners(team) {
        if travels(send, partner) {
            messages.add(team.send(&send.block(partner), partner)).await?;
        }
        if travels(recv, partner) {
            messages.add(team.recv_block(&recv.block(partner), partner)).await?;
        }
    }
    messages.finish().await
}

pub fn fits_aside(blocks: &Blocks) -> bool {
    blocks.total() <= ASIDE_BYTES
}

/// A copy of `blocks` in scratch memory.
pub fn copy_aside(team: &Team, blocks: &Blocks) -> Result<Blocks> {
    let aside = team.call.scratch(blocks.total())?;
    let aside = match blocks.as_regular() {
        Some(_) => Blocks::equal(aside, team.size),
        None => Blocks::cut(&aside, blocks.lens()),
    };
    aside.copy_from(blocks);
    Ok(aside)
}

pub async fn in_place(team: &Team<'_>, blocks: &Blocks) -> Result<()> {
    if fits_aside(blocks) {
        return run(team, &copy_aside(team, blocks)?, blocks).await;
    }
    let aside = team.call.scratch(blocks.longest())?;
    for partner in partners(team).filter(|&partner| travels(blocks, partner)) {
        let block = blocks.block(partner);
        aside.copy_from(&block);
        team.exchange(&aside.slice(0, block.len()), partner, &block, partner).await?;
    }
    Ok(())
}
