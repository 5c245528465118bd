//! `MPI_Scatter` and `MPI_Scatterv`.

pub(super) mod linear;
pub(super) mod tree;

use super::board::{self, Pattern};
use super::{Blocks, Call, Collective, Flow, Root, Team, Terms, table};
use crate::settings::BlocksBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Scatter {
    /// Significant on the root.
    pub send: Blocks,
    /// Nothing on a root whose block stays in place, nor in the root's group of an intercommunicator.
    pub recv: Option<Buffer>,
    pub root: Root,
    /// Whether this is the `v` form.
    pub varies: bool,
}

impl Collective for Scatter {
    fn terms(&self) -> Terms {
        Terms::of(if self.varies { "MPI_Scatterv" } else { "MPI_Scatter" }).root(self.root).moving(
            Flow::Scatter(self.root),
            self.send.iter(),
            self.recv.clone(),
        )
    }

    async fn run(&self, call: &Call) -> Result<()> {
        let Self { send, recv, .. } = self;
        match (self.root, recv) {
            (Root::Null, _) => Ok(()),
            (Root::Here, _) => linear::deal(&Team::remote(call), send).await,
            (Root::Rank(root), Some(mine)) if call.comm().is_inter() => call.recv_block(mine, root).await,
            (Root::Rank(root), _) => {
                let (team, mine) = (Team::whole(call), recv.clone().unwrap_or_else(|| send.block(root)));
                let own = || match &self.recv {
                    Some(mine) if team.rank == root => call.comm().place_block(&send.block(root), mine),
                    _ => Ok(()),
                };
                if table::scatter_on_board(&team)
                    && let Some(turn) = board::turn(&team, false).await?
                {
                    let block = |rank| send.block(rank);
                    return boxed(|| board::exchange(turn, Pattern::Scatter(root), block, |_| mine.clone(), own)).await;
                }
                own()?;
                match table::scatter(&team) {
                    BlocksBy::Linear => linear::run(&team, send, &mine, root).await,
                    BlocksBy::Binomial => {
                        let blocks = (0..).zip(send.iter());
                        boxed(|| async { tree::run(call, &call.levels().await?, blocks, &mine, root).await }).await
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        match self.root {
            Root::Rank(root) if root == comm.rank() => {
                board::FastPath::of(comm)?.deal(|rank| self.send.block(rank), self.recv.as_ref())
            }
            Root::Rank(root) => board::FastPath::of(comm)?.take(self.recv.as_ref()?, root),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        !self.varies && self.bytes() == 0
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.recv.as_ref().map_or(0, Buffer::len).max(self.send.total())
    }
}
