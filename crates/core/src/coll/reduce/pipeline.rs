//! The vector climbs a binary tree in segments: a rank combines one while its children work on the next.
//!
//! Cost: twice sending and combining the vector, plus log p segments to fill the pipe. The scratch space is two
//! segments, which stay in the cache. For long vectors.

use super::tree::Climb;
use crate::Result;
use crate::coll::tree::Shape;
use crate::coll::{Operands, Team, table};

pub async fn run(team: &Team<'_>, operands: Operands<'_>, root: u32) -> Result<()> {
    let reduction = operands.reduction;
    let longest = table::segment(reduction.unit()).min(operands.input.len());
    let climb = Climb::new(team, reduction, root, Shape::BINARY, longest)?;
    for (input, output) in operands.segments() {
        climb.run(Operands { input: &input, output: &output, reduction }).await?;
    }
    Ok(())
}
