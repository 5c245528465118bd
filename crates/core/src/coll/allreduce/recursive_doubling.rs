//! Along each dimension of a hypercube, partners swap their partial results, and both combine them.
//!
//! Cost: log p times sending and combining the whole vector. For short vectors, and any operation.

use super::cube::Cube;
use crate::Result;
use crate::coll::{Operands, Team};

#[inline]
pub async fn run(team: &Team<'_>, operands: Operands<'_>) -> Result<()> {
    let (cube, output) = (Cube::new(team), operands.output);
    let theirs = team.call.scratch(output.len())?;
    let Some(mut mine) = cube.enter(operands, &theirs).await? else { return Ok(()) };
    for partner in cube.partners() {
        team.exchange(mine, partner, &theirs, partner).await?;
        operands.merge(mine, &theirs, team.rank < partner, output)?;
        mine = output;
    }
    cube.leave(output).await
}
