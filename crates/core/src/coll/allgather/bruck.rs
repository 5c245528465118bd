//! Bruck's algorithm. A rank holds the blocks from its own on, round the ring, and in round k doubles them with
//! those held by the rank 2^k after it.
//!
//! Cost: ⌈log p⌉ latencies and one more copy of everything. For short blocks, of any lengths, in any team.

use crate::Result;
use crate::coll::{Blocks, Team};

pub async fn run(team: &Team<'_>, blocks: &Blocks) -> Result<()> {
    let held = team.call.scratch(blocks.total())?;
    held.copy_from(&blocks.block(team.rank));
    let len_of_first = |count: u32| (0..count).map(|distance| blocks.len_of(team.after(distance))).sum::<usize>();
    for distance in team.doublings() {
        let count = distance.min(team.size - distance);
        let (start, end) = (len_of_first(distance), len_of_first(distance + count));
        let (outgoing, incoming) = (held.slice(0, len_of_first(count)), held.slice(start, end - start));
        team.exchange(&outgoing, team.before(distance), &incoming, team.after(distance)).await?;
    }
    let mut offset = blocks.len_of(team.rank);
    for block in team.others().map(|member| blocks.block(member)) {
        block.copy_from(&held.slice(offset, block.len()));
        offset += block.len();
    }
    Ok(())
}
