//! `MPI_Allreduce`.
//!
//! Every rank gets the same bits: each part of the result is either computed on one rank, or computed on all of
//! them from the same operands in the same order.

mod cube;
mod halving;
mod recursive_doubling;
mod ring;

use super::levels::Levels;
use super::{Call, Collective, Operands, Packed, Reduction, Team, Terms, bcast, board, copy, reduce, table};
use crate::settings::AllreduceBy;
use crate::{Buffer, Comm, Result};

pub struct Allreduce {
    /// The same as `recv` for `MPI_IN_PLACE`.
    pub send: Buffer,
    pub recv: Buffer,
    pub reduction: Reduction,
}

impl Collective for Allreduce {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Allreduce").reducing(&self.reduction, &self.send)
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        let packed = Packed::new(call, &self.send, &self.recv)?;
        let operands = packed.operands(&self.reduction);
        if call.comm().is_inter() {
            Box::pin(between_groups(call, operands)).await?;
        } else {
            in_group(call, operands).await?;
        }
        packed.deliver();
        Ok(())
    }

    #[inline(always)]
    fn shortcut(&self, comm: &Comm) -> Option<Result<()>> {
        let out =
            self.recv.contiguous().filter(|_| self.recv.len() == self.send.len() && self.reduction.is_predefined())?;
        let shortcut = board::Shortcut::new(comm, self.send.len(), &comm.process().settings.allreduce)?;
        Some(shortcut.allreduce(&self.send, out, &self.reduction))
    }

    fn bytes(&self) -> usize {
        self.send.len()
    }
}

async fn between_groups(call: &Call, operands: Operands<'_>) -> Result<()> {
    if let Some(total) = reduce::total_of_group(call, operands).await? {
        call.exchange(&total, 0, operands.output, 0).await?;
    }
    bcast::in_group(call.local(), operands.output, 0).await
}

#[inline]
pub(super) async fn in_group(call: &Call, operands: Operands<'_>) -> Result<()> {
    match call.placement().nodes_for(operands.reduction) {
        None => allreduce(&Team::whole(call), operands).await,
        Some(nodes) => Box::pin(by_levels(nodes.levels(call, 0), operands)).await,
    }
}

async fn by_levels(levels: Levels<'_>, operands: Operands<'_>) -> Result<()> {
    reduce::reduce(&levels.node, operands, levels.leader).await?;
    let partial = Operands { input: operands.output, ..operands };
    if let Some(upper) = levels.upper() {
        Box::pin(by_levels(upper, partial)).await?;
    } else if let Some(leaders) = &levels.leaders {
        allreduce(leaders, partial).await?;
    }
    bcast::bcast(&levels.node, operands.output, levels.leader).await
}

#[inline]
async fn allreduce(team: &Team<'_>, operands: Operands<'_>) -> Result<()> {
    if team.size == 1 {
        return copy(operands.input, operands.output);
    }
    if table::allreduce_on_board(team, operands.reduction)
        && let Some(turn) = board::turn(team, true).await?
    {
        return board::reduce(turn, operands, None).await;
    }
    match table::allreduce(team, operands.input.len(), operands.reduction) {
        AllreduceBy::RecursiveDoubling => recursive_doubling::run(team, operands).await,
        AllreduceBy::Halving => Box::pin(halving::run(team, operands)).await,
        AllreduceBy::Ring => Box::pin(ring::run(team, operands)).await,
    }
}
