//! `MPI_Barrier`.

mod dissemination;
mod tree;

use super::levels::Levels;
use super::{Call, Collective, Team, Terms, board, table};
use crate::settings::BarrierBy;
use crate::{Buffer, Comm, Result};

pub struct Barrier;

impl Collective for Barrier {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Barrier")
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        if call.comm().is_inter() { Box::pin(between_groups(call)).await } else { in_group(call).await }
    }

    #[inline(always)]
    fn shortcut(&self, comm: &Comm) -> Option<Result<()>> {
        Some(board::Shortcut::new(comm, 0, &comm.process().settings.barrier)?.barrier())
    }
}

async fn between_groups(call: &Call) -> Result<()> {
    in_group(call.local()).await?;
    if call.comm().rank() == 0 {
        call.exchange(&Buffer::EMPTY, 0, &Buffer::EMPTY, 0).await?;
    }
    in_group(call.local()).await
}

#[inline]
async fn in_group(call: &Call) -> Result<()> {
    match call.placement().nodes() {
        None => barrier(&Team::whole(call)).await,
        Some(nodes) => Box::pin(by_levels(nodes.levels(call, 0))).await,
    }
}

async fn by_levels(levels: Levels<'_>) -> Result<()> {
    barrier(&levels.node).await?;
    if let Some(upper) = levels.upper() {
        Box::pin(by_levels(upper)).await?;
    } else if let Some(leaders) = &levels.leaders {
        barrier(leaders).await?;
    }
    barrier(&levels.node).await
}

#[inline]
async fn barrier(team: &Team<'_>) -> Result<()> {
    if table::barrier_on_board(team)
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::barrier(turn).await;
    }
    match table::barrier(team) {
        BarrierBy::Dissemination => dissemination::run(team).await,
        BarrierBy::Kary => Box::pin(tree::run(team)).await,
    }
}
