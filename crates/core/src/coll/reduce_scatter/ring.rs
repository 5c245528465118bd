//! Each share goes once round a ring, taking in every rank's operand on the way, and ends at its owner.
//!
//! Cost: p - 1 latencies; a rank sends and combines the vector once, and talks only to its two neighbours.
//! For long vectors, and an operation that commutes.

use crate::coll::{Blocks, Reduction, Team};
use crate::{Buffer, Result};

/// The team has at least two members. `output` is this rank's block of `inputs`, or apart from them all.
pub async fn run(team: &Team<'_>, inputs: &Blocks, output: &Buffer, reduction: &Reduction) -> Result<()> {
    let (arriving, leaving) = (team.call.scratch(inputs.longest())?, team.call.scratch(inputs.longest())?);
    let mut partial = inputs.block(team.before(1));
    for step in 2..=team.size {
        let mine = inputs.block(team.before(step));
        let theirs = arriving.slice(0, mine.len());
        team.exchange(&partial, team.after(1), &theirs, team.before(1)).await?;
        partial = if step == team.size { output.clone() } else { leaving.slice(0, mine.len()) };
        reduction.combine(&theirs, &mine, &partial)?;
    }
    Ok(())
}
