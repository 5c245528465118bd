//! `MPI_Bcast`.

mod pipeline;
pub(super) mod tree;

use super::levels::{Levels, away_from};
use super::tree::Shape;
use super::{Call, Collective, Flow, Root, Team, Terms, board, segments, table};
use crate::settings::BcastBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Bcast {
    pub buffer: Buffer,
    pub root: Root,
}

impl Collective for Bcast {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Bcast").root(self.root).moving(Flow::Alike, None, [self.buffer.clone()])
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        let buffer = &self.buffer;
        let (call, root) = match self.root {
            Root::Rank(root) if call.comm().is_inter() => {
                if call.comm().rank() == 0 {
                    call.recv(buffer, root).await?;
                }
                (call.local(), 0)
            }
            Root::Rank(root) => (call, root),
            Root::Here => return call.send(buffer, 0).await,
            Root::Null => return Ok(()),
        };
        in_group(call, buffer, root).await
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        let Root::Rank(root) = self.root else { return None };
        board::FastPath::of(comm)?.bcast(&self.buffer, root)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.bytes() == 0
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.buffer.len()
    }
}

#[inline]
pub(super) async fn in_group(call: &Call, buffer: &Buffer, root: u32) -> Result<()> {
    match call.placement().hierarchy() {
        None => bcast(&Team::whole(call), buffer, root).await,
        Some(_) => boxed(|| async { by_segments(call.levels().await?, buffer, root).await }).await,
    }
}

/// A long buffer passes a segment at a time, so that all the levels work at once.
async fn by_segments(levels: Levels<'_>, buffer: &Buffer, root: u32) -> Result<()> {
    let levels = if table::is_pipelined(buffer.len(), 1) { levels.for_pipeline() } else { levels };
    for segment in segments(buffer, 1) {
        by_levels(&levels, &segment, root).await?;
    }
    Ok(())
}

/// Spreads `buffer` from rank `root` of the communicator through `teams`.
pub(super) async fn by_levels(teams: &[Team<'_>], buffer: &Buffer, root: u32) -> Result<()> {
    for (team, source) in away_from(teams, root) {
        bcast(team, buffer, source).await?;
    }
    Ok(())
}

/// Spreads `buffer`, which the members of the top team have, through the other `teams`.
pub(super) async fn from_top(teams: &[Team<'_>], buffer: &Buffer) -> Result<()> {
    for team in teams.iter().rev().filter(|team| !team.is_top) {
        bcast(team, buffer, 0).await?;
    }
    Ok(())
}

#[inline]
pub(super) async fn bcast(team: &Team<'_>, buffer: &Buffer, root: u32) -> Result<()> {
    if table::bcast_on_board(team, buffer.len())
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::bcast(turn, buffer, root).await;
    }
    let shape = match table::bcast(team, buffer.len()) {
        BcastBy::Binomial => team.shape,
        BcastBy::Kary => Shape::WIDE,
        BcastBy::Pipeline => return boxed(|| pipeline::run(team, buffer, root)).await,
    };
    tree::run(team, buffer, root, shape).await
}
