//! A reduce-scatter leaves each rank with one slice of the result, and the root gathers the slices.
//!
//! Cost: 2 (p - 1) latencies; the root receives the vector twice, and each rank combines only one vector's worth.
//! For vectors so long that even a slice is long.

use crate::Result;
use crate::coll::{Blocks, Operands, Team, gather, reduce_scatter};

pub async fn run(team: &Team<'_>, Operands { input, output, reduction }: Operands<'_>, root: u32) -> Result<()> {
    let slices = |vector| Blocks::even(vector, team.size, reduction.unit());
    let (inputs, outputs) = (slices(input), if team.rank == root { slices(output) } else { Blocks::NONE });
    let mine = if team.rank == root { outputs.block(root) } else { team.call.scratch(inputs.len_of(team.rank))? };
    reduce_scatter::pairwise::run(team, &inputs, &mine, reduction).await?;
    gather::linear::run(team, &mine, &outputs, root).await
}
