//! On the way up, each team scans its members' totals, and its leader takes the team's total to the next. On the way down,
//! a leader tells its team of all that comes before it.
//!
//! Cost: a scan and a broadcast at each level; only the hosts' leaders use the network. For teams that keep rank order.

use crate::coll::{Operands, Team, bcast, copy};
use crate::{Buffer, Result};

pub async fn run(teams: &[Team<'_>], operands: Operands<'_>, is_inclusive: bool) -> Result<()> {
    let Operands { input, output, reduction } = operands;
    let scratch = || teams[0].call.scratch(input.len());
    // `before` covers the ranks before this one, as far as it has heard of them. It is used once it follows another.
    let (before, mut total) = (scratch()?, input.clone());
    for team in teams {
        let output = if team.rank > 0 { &before } else { &Buffer::EMPTY };
        super::scan(team, Operands { input: &total, output, reduction }, false).await?;
        if !team.is_top && team.rank == team.size - 1 {
            let of_team = scratch()?;
            reduction.combine(&before, &total, &of_team)?;
            team.send(&of_team, 0).await?;
        } else if !team.is_top && team.rank == 0 {
            total = scratch()?;
            team.recv(&total, team.size - 1).await?;
        }
    }
    for team in teams.iter().rev().filter(|team| !team.is_top && team.comm_rank(0) > 0) {
        let before_team = if team.rank == 0 { before.clone() } else { scratch()? };
        bcast::bcast(team, &before_team, 0).await?;
        if team.rank > 0 {
            reduction.combine(&before_team, &before, &before)?;
        }
    }
    match (teams[0].call.comm().rank(), is_inclusive) {
        (0, true) => copy(input, output),
        (0, false) => Ok(()),
        (_, true) => reduction.combine(&before, input, output),
        (_, false) => copy(&before, output),
    }
}
