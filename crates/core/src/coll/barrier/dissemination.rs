//! In round k, a rank signals the one 2^k after it and waits for the one 2^k before it. By the last round it has
//! heard, at first or second hand, from all.
//!
//! Cost: ⌈log p⌉ latencies and p ⌈log p⌉ messages. For any team.

use crate::coll::Team;
use crate::{Buffer, Result};

pub async fn run(team: &Team<'_>) -> Result<()> {
    for distance in team.doublings() {
        team.exchange(&Buffer::EMPTY, team.after(distance), &Buffer::EMPTY, team.before(distance)).await?;
    }
    Ok(())
}
