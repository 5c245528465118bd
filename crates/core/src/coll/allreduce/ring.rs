//! A reduce-scatter round a ring leaves each rank with one slice of the result, and an allgather round it follows.
//!
//! Cost: 2 (p - 1) latencies; a rank sends the vector twice and combines it once, whatever the team's size.
//! For vectors so long that even a slice is long, and an operation that commutes.

use crate::Result;
use crate::coll::{Blocks, Operands, Team, allgather, reduce_scatter};

pub async fn run(team: &Team<'_>, Operands { input, output, reduction }: Operands<'_>) -> Result<()> {
    let [inputs, outputs] = [input, output].map(|vector| Blocks::even(vector, team.size, reduction.unit()));
    reduce_scatter::ring::run(team, &inputs, &outputs.block(team.rank), reduction).await?;
    allgather::ring::run(team, &outputs.block(team.rank), &outputs).await
}
