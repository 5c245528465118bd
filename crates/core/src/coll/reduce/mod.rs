//! `MPI_Reduce`.

mod pipeline;
mod scatter_gather;
mod tree;

use super::levels::Levels;
use super::tree::Shape;
use super::{Call, Collective, Operands, Packed, Reduction, Root, Team, Terms, board, copy, table};
use crate::settings::ReduceBy;
use crate::{Buffer, Result};

pub struct Reduce {
    /// The same as `recv` for `MPI_IN_PLACE`.
    pub send: Buffer,
    /// Empty but on the root.
    pub recv: Buffer,
    pub reduction: Reduction,
    pub root: Root,
}

impl Collective for Reduce {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Reduce").root(self.root).reducing(&self.reduction, &self.send)
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        let root = match self.root {
            Root::Rank(root) => root,
            Root::Here => return call.recv(&self.recv, 0).await,
            Root::Null => return Ok(()),
        };
        let packed = Packed::new(call, &self.send, &self.recv)?;
        let operands = packed.operands(&self.reduction);
        if !call.comm().is_inter() {
            in_group(call, operands, root).await?;
        } else if let Some(total) = Box::pin(total_of_group(call, operands)).await? {
            call.send(&total, root).await?;
        }
        packed.deliver();
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.send.len().max(self.recv.len())
    }
}

/// Reduces the inputs of the local group of an intercommunicator into scratch space on its rank 0.
pub(super) async fn total_of_group(call: &Call, operands: Operands<'_>) -> Result<Option<Buffer>> {
    let total = (call.comm().rank() == 0).then(|| call.scratch(operands.input.len())).transpose()?;
    in_group(call.local(), Operands { output: total.as_ref().unwrap_or(&Buffer::EMPTY), ..operands }, 0).await?;
    Ok(total)
}

#[inline]
async fn in_group(call: &Call, operands: Operands<'_>, root: u32) -> Result<()> {
    match call.placement().nodes_for(operands.reduction) {
        None => reduce(&Team::whole(call), operands, root).await,
        Some(nodes) => Box::pin(by_levels(nodes.levels(call, root), operands)).await,
    }
}

async fn by_levels(levels: Levels<'_>, operands: Operands<'_>) -> Result<()> {
    let Some(leaders) = &levels.leaders else { return reduce(&levels.node, operands, levels.leader).await };
    let is_root = leaders.rank == levels.root_node;
    let partial = if is_root { operands.output.clone() } else { leaders.call.scratch(operands.input.len())? };
    reduce(&levels.node, Operands { output: &partial, ..operands }, levels.leader).await?;
    let operands = Operands { input: &partial, ..operands };
    match levels.upper() {
        Some(upper) => Box::pin(by_levels(upper, operands)).await,
        None => reduce(leaders, operands, levels.root_node).await,
    }
}

/// Only the root's output is used.
#[inline]
pub(super) async fn reduce(team: &Team<'_>, operands: Operands<'_>, root: u32) -> Result<()> {
    if team.size == 1 {
        return copy(operands.input, operands.output);
    }
    if table::reduce_on_board(team, operands.reduction)
        && let Some(turn) = board::turn(team, true).await?
    {
        return board::reduce(turn, operands, Some(root)).await;
    }
    let shape = match table::reduce(team, operands.input.len()) {
        ReduceBy::Binomial => Shape::Binomial,
        ReduceBy::Kary => Shape::WIDE,
        ReduceBy::Pipeline => return Box::pin(pipeline::run(team, operands, root)).await,
        ReduceBy::ScatterGather => return Box::pin(scatter_gather::run(team, operands, root)).await,
    };
    tree::Climb::new(team, operands.reduction, root, shape, operands.input.len())?.run(operands).await
}
