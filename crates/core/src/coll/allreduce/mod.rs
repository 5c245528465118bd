//! `MPI_Allreduce`.
//!
//! Every rank gets the same bits: each part of the result is either computed on one rank, or computed on all of
//! them from the same operands in the same order. That order follows from the hierarchy and the length alone.

pub(super) mod cube;
mod halving;
mod lanes;
mod recursive_doubling;
mod ring;

use super::hierarchy::Hierarchy;
use super::reduce::direct;
use super::{Call, Collective, Operands, Packed, Reduction, Team, Terms, bcast, board, copy, exact, reduce, table};
use crate::settings::AllreduceBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Allreduce {
    /// The same as `recv` for `MPI_IN_PLACE`.
    pub send: Buffer,
    pub recv: Buffer,
    pub reduction: Reduction,
}

impl Collective for Allreduce {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Allreduce").reducing(&self.reduction, &self.send, Some(&self.recv))
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        if let Some(format) = self.reduction.exact_format() {
            return exact::run(call, exact::Shape::Allreduce, &self.send, &self.recv, format).await;
        }
        let packed = Packed::new(call, &self.send, &self.recv)?;
        let operands = packed.operands(&self.reduction);
        if call.comm().is_inter() {
            boxed(|| between_groups(call, operands)).await?;
        } else {
            in_group(call, operands).await?;
        }
        packed.deliver();
        Ok(())
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        if let Some(format) = self.reduction.exact_format() {
            return exact::fast_allreduce(comm, &self.send, &self.recv, format);
        }
        board::FastPath::of(comm)?.reduce(&self.send, &self.recv, &self.reduction, None)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.bytes() == 0
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.send.len()
    }
}

async fn between_groups(call: &Call, operands: Operands<'_>) -> Result<()> {
    if let Some(total) = reduce::total_of_group(call, operands).await? {
        // A group of one rank that works in place has its total where the other's goes.
        let total = if total.aliases(operands.output) { call.scratch_of(&total.to_vec()?)? } else { total };
        call.exchange(&total, 0, operands.output, 0).await?;
    }
    bcast::in_group(call.local(), operands.output, 0).await
}

#[inline]
pub(super) async fn in_group(call: &Call, operands: Operands<'_>) -> Result<()> {
    match call.placement().hierarchy() {
        None => allreduce(&Team::whole(call), operands).await,
        Some(hierarchy) => boxed(|| in_hierarchy(call, hierarchy, operands)).await,
    }
}

async fn in_hierarchy(call: &Call, hierarchy: &Hierarchy, operands: Operands<'_>) -> Result<()> {
    let reduction = operands.reduction;
    let Some(levels) = call.levels_for(reduction).await? else { return allreduce(&Team::whole(call), operands).await };
    if hierarchy.hosts.len() > 1 && table::is_pipelined(operands.input.len(), reduction.unit()) {
        return boxed(|| lanes::run(call, hierarchy, levels.in_host(), operands)).await;
    }
    for (input, output) in operands.segments() {
        call.scoped(by_levels(&levels, Operands { input: &input, output: &output, reduction })).await?;
    }
    Ok(())
}

/// Each team reduces to its leader, but for the top one, whose members all get the result and spread it.
async fn by_levels(teams: &[Team<'_>], mut operands: Operands<'_>) -> Result<()> {
    for team in teams {
        if team.is_top { allreduce(team, operands).await } else { reduce::reduce(team, operands, 0).await }?;
        operands.input = operands.output;
    }
    bcast::from_top(teams, operands.output).await
}

#[inline]
async fn allreduce(team: &Team<'_>, operands: Operands<'_>) -> Result<()> {
    if team.size == 1 {
        return copy(operands.input, operands.output);
    }
    if table::allreduce_on_board(team, operands.reduction) {
        match board::turn(team, true).await? {
            Some(turn) => return board::reduce(turn, operands, None).await,
            None if direct::is_needed(team) => return boxed(|| direct::run(team, operands, None)).await,
            None => {}
        }
    }
    match table::allreduce(team, operands.input.len(), operands.reduction) {
        AllreduceBy::RecursiveDoubling => recursive_doubling::run(team, operands).await,
        AllreduceBy::Halving => boxed(|| halving::run(team, operands)).await,
        AllreduceBy::Ring => boxed(|| ring::run(team, operands)).await,
    }
}
