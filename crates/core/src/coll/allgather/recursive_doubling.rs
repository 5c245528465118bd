//! In round k, a rank swaps all that it has with the one whose number differs in bit k.
//!
//! Cost: log p latencies, and each rank receives each byte once, in place. For short, equal blocks in a team whose
//! size is a power of two.

use crate::Result;
use crate::coll::{Blocks, Team};

pub async fn run(team: &Team<'_>, blocks: &Blocks) -> Result<()> {
    let (whole, len) = blocks.as_regular().expect("the table chooses this only for regular blocks");
    for bit in team.doublings() {
        let held_by = |member: u32| whole.slice((member & !(bit - 1)) as usize * len, bit as usize * len);
        let partner = team.rank ^ bit;
        team.exchange(&held_by(team.rank), partner, &held_by(partner), partner).await?;
    }
    Ok(())
}
