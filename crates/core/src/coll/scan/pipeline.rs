//! The running result flows along the ranks in segments, and each rank adds its operand to it.
//!
//! Cost: sending and combining the vector once, plus p segments to fill the pipe. For long vectors.

use crate::Result;
use crate::coll::{Operands, Team, copy, table};

pub async fn run(team: &Team<'_>, operands: Operands<'_>, is_inclusive: bool) -> Result<()> {
    let (reduction, is_last) = (operands.reduction, team.rank + 1 == team.size);
    let longest = table::segment(reduction.unit()).min(operands.output.len());
    let (arriving, leaving) = (team.call.scratch(longest)?, team.call.scratch(longest)?);
    for (input, output) in operands.segments() {
        let mut running = input.clone();
        if team.rank > 0 {
            let lower = arriving.slice(0, input.len());
            team.recv(&lower, team.rank - 1).await?;
            if is_inclusive || !is_last {
                running = if is_inclusive { output.clone() } else { leaving.slice(0, input.len()) };
                reduction.combine(&lower, &input, &running)?;
            }
            if !is_inclusive {
                output.copy_from(&lower);
            }
        } else if is_inclusive {
            copy(&input, &output)?;
        }
        if !is_last {
            team.send(&running, team.rank + 1).await?;
        }
    }
    Ok(())
}
