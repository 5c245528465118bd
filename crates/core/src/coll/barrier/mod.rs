//! `MPI_Barrier`.

mod dissemination;
mod tree;

use super::{Call, Collective, Team, Terms, bcast, board, table};
use crate::settings::BarrierBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Barrier;

impl Collective for Barrier {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Barrier")
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        if call.comm().is_inter() { boxed(|| between_groups(call)).await } else { in_group(call).await }
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        board::FastPath::of(comm)?.barrier()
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
    match call.placement().hierarchy() {
        None => barrier(&Team::whole(call)).await,
        Some(_) => boxed(|| by_levels(call)).await,
    }
}

/// Arrivals collect on the way up, the top team has a barrier, and the release spreads down.
async fn by_levels(call: &Call) -> Result<()> {
    let levels = call.levels().await?;
    for team in levels.iter() {
        if team.is_top { barrier(team).await } else { arrive(team).await }?;
    }
    bcast::from_top(&levels, &Buffer::EMPTY).await
}

/// Ends on the leader once all the members have called it.
async fn arrive(team: &Team<'_>) -> Result<()> {
    if table::barrier_on_board(team)
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::arrive(turn).await;
    }
    tree::arrive(team).await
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
        BarrierBy::Kary => boxed(|| tree::run(team)).await,
    }
}
