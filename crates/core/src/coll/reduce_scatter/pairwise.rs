//! In step s, a rank sends the one s places after it that one's share of the input, and combines the share that
//! comes from s places before it.
//!
//! Cost: p - 1 latencies; a rank sends and combines the vector once. For long vectors, and any operation: shares
//! arrive in falling order, first from the lower ranks and then from the higher ones, and where order matters the
//! two runs are combined apart.

use crate::coll::{Blocks, Reduction, Team};
use crate::{Buffer, Result};

/// The team has at least two members. `output` is this rank's block of `inputs`, or apart from them all.
pub async fn run(team: &Team<'_>, inputs: &Blocks, output: &Buffer, reduction: &Reduction) -> Result<()> {
    let (theirs, own) = (team.call.scratch(output.len())?, inputs.block(team.rank));
    let (mut mine, mut higher) = (&own, None);
    let send = |step| team.send(&inputs.block(team.after(step)), team.after(step));
    // Ranks that take turns on a core would need a turn for each step, so they send everything in the first.
    let ahead = if team.board.is_some() && !team.call.comm().rank_state().may_spin() { team.size } else { 1 };
    let early: Vec<_> = (1..ahead).map(send).collect();
    for step in 1..team.size {
        let (to, from) = (team.after(step), team.before(step));
        if step < ahead {
            team.recv(&theirs, from).await?;
        } else {
            team.exchange(&inputs.block(to), to, &theirs, from).await?;
        }
        if from < team.rank || reduction.is_commutative() {
            reduction.combine(&theirs, mine, output)?;
            mine = output;
        } else if let Some(higher) = &higher {
            reduction.combine(&theirs, higher, higher)?;
        } else {
            higher.insert(team.call.scratch(output.len())?).copy_from(&theirs);
        }
    }
    for send in early {
        send.await?;
    }
    higher.map_or(Ok(()), |higher| reduction.combine(mine, &higher, output))
}
