//! A reduce-scatter and then an allgather, on a hypercube (Rabenseifner's algorithm). Along each dimension, partners
//! split the part that they share, and each combines one half. Then they retrace their steps with the results.
//!
//! Cost: 2 log p latencies; a rank sends the vector twice and combines it once. For long vectors, and any operation.

use super::cube::Cube;
use crate::Result;
use crate::coll::{Operands, Team};

pub async fn run(team: &Team<'_>, operands: Operands<'_>) -> Result<()> {
    let (cube, output, unit) = (Cube::new(team), operands.output, operands.reduction.unit());
    let room = team.call.scratch(output.len())?;
    let Some(mine) = cube.enter(operands, &room).await? else { return Ok(()) };
    let (mut mine, mut part, mut steps) = (mine.clone(), output.clone(), Vec::new());
    for partner in cube.partners() {
        let (is_first, middle) = (team.rank < partner, part.len() / unit / 2 * unit);
        let [(kept, given), (kept_part, given_part)] = [&mine, &part].map(|vector| {
            let (front, back) = (vector.slice(0, middle), vector.slice(middle, vector.len() - middle));
            if is_first { (front, back) } else { (back, front) }
        });
        let theirs = room.slice(0, kept.len());
        team.exchange(&given, partner, &theirs, partner).await?;
        operands.merge(&kept, &theirs, is_first, &kept_part)?;
        (mine, part) = (kept_part.clone(), kept_part.clone());
        steps.push((partner, kept_part, given_part));
    }
    for (partner, kept, given) in steps.into_iter().rev() {
        team.exchange(&kept, partner, &given, partner).await?;
    }
    cube.leave(output).await
}
