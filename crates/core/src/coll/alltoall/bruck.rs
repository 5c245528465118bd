//! Bruck's algorithm. A block that must go d places round the ring makes one hop for each bit of d, and in round k
//! all the blocks that hop 2^k places travel as one message.
//!
//! Cost: ⌈log p⌉ latencies, but each message holds half of the blocks. For short, equal blocks in large teams.

use crate::Result;
use crate::coll::{Blocks, Team};

/// `send` may be `recv`. This rank's own block is left alone.
pub async fn run(team: &Team<'_>, send: &Blocks, recv: &Blocks) -> Result<()> {
    let len = recv.len_of(0);
    let room = |blocks: u32| team.call.scratch(blocks as usize * len);
    // Block d here is always one whose whole journey is d places.
    let held = Blocks::equal(room(team.size)?, team.size);
    let (outgoing, incoming) = (room(team.size / 2)?, room(team.size / 2)?);
    for journey in 1..team.size {
        held.block(journey).copy_from(&send.block(team.after(journey)));
    }
    for hop in team.doublings() {
        let hopping = || (hop..team.size).filter(|journey| journey & hop != 0).map(|journey| held.block(journey));
        for (index, block) in hopping().enumerate() {
            outgoing.slice(index * len, len).copy_from(&block);
        }
        let bytes = hopping().count() * len;
        team.exchange(&outgoing.slice(0, bytes), team.after(hop), &incoming.slice(0, bytes), team.before(hop)).await?;
        for (index, block) in hopping().enumerate() {
            block.copy_from(&incoming.slice(index * len, len));
        }
    }
    for journey in 1..team.size {
        recv.block(team.before(journey)).copy_from(&held.block(journey));
    }
    Ok(())
}
