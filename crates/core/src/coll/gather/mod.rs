//! `MPI_Gather` and `MPI_Gatherv`.

pub(super) mod linear;
pub(super) mod tree;

use super::board::{self, Pattern};
use super::{Blocks, Call, Collective, Flow, Root, Team, Terms, table};
use crate::settings::BlocksBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Gather {
    /// Nothing on a root whose block is in place, nor in the root's group of an intercommunicator.
    pub send: Option<Buffer>,
    /// Significant on the root.
    pub recv: Blocks,
    pub root: Root,
    /// Whether this is the `v` form.
    pub varies: bool,
}

impl Collective for Gather {
    fn terms(&self) -> Terms {
        Terms::of(if self.varies { "MPI_Gatherv" } else { "MPI_Gather" }).root(self.root).moving(
            Flow::Gather(self.root),
            self.send.clone(),
            self.recv.iter(),
        )
    }

    async fn run(&self, call: &Call) -> Result<()> {
        let root = match self.root {
            Root::Rank(root) => root,
            Root::Here => return linear::collect(&Team::remote(call), &self.recv).await,
            Root::Null => return Ok(()),
        };
        let mine = self.send.clone().unwrap_or_else(|| self.recv.block(root));
        if call.comm().is_inter() {
            return call.send(&mine, root).await;
        }
        let team = Team::whole(call);
        let own = || match &self.send {
            Some(mine) if team.rank == root => call.comm().place_block(mine, &self.recv.block(root)),
            _ => Ok(()),
        };
        if table::gather_on_board(&team)
            && let Some(turn) = board::turn(&team, false).await?
        {
            let slot = |rank| self.recv.block(rank);
            return boxed(|| board::exchange(turn, Pattern::Gather(root), |_| mine.clone(), slot, own)).await;
        }
        let own = own();
        // A bad block of the root's own does not hide what has become of the others.
        match table::gather(&team) {
            BlocksBy::Linear => linear::run(&team, &mine, &self.recv, root).await.and(own),
            BlocksBy::Binomial => {
                let slot = |rank| self.recv.block(rank);
                boxed(|| async { tree::run(call, &call.levels().await?, &mine, slot, root).await }).await.and(own)
            }
        }
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        match self.root {
            Root::Rank(root) if root == comm.rank() => {
                board::FastPath::of(comm)?.collect(self.send.as_ref(), |rank| self.recv.block(rank))
            }
            Root::Rank(root) => board::FastPath::of(comm)?.contribute(self.send.as_ref()?, root),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        !self.varies && self.bytes() == 0
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.send.as_ref().map_or(0, Buffer::len).max(self.recv.total())
    }
}
