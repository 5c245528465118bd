//! `MPI_Scatter` and `MPI_Scatterv`.

mod binomial;
pub(super) mod linear;

use super::{Blocks, Call, Collective, Root, Team, Terms, copy, table};
use crate::settings::BlocksBy;
use crate::{Buffer, Result};

pub struct Scatter {
    /// Significant on the root.
    pub send: Blocks,
    /// Nothing on a root whose block stays in place, nor in the root's group of an intercommunicator.
    pub recv: Option<Buffer>,
    pub root: Root,
    /// Whether this is the `v` form, in which only the root knows the other ranks' lengths.
    pub varies: bool,
}

impl Collective for Scatter {
    fn terms(&self) -> Terms {
        Terms::of(if self.varies { "MPI_Scatterv" } else { "MPI_Scatter" }).root(self.root)
    }

    async fn run(&self, call: &Call) -> Result<()> {
        let Self { send, recv, varies, .. } = self;
        match (self.root, recv) {
            (Root::Null, _) => Ok(()),
            (Root::Here, _) => linear::deal(&Team::remote(call), send).await,
            (Root::Rank(root), Some(mine)) if call.comm().is_inter() => call.recv(mine, root).await,
            (Root::Rank(root), _) => {
                let (team, mine) = (Team::whole(call), recv.clone().unwrap_or_else(|| send.block(root)));
                if team.rank == root && recv.is_some() {
                    copy(&send.block(root), &mine)?;
                }
                match if *varies { BlocksBy::Linear } else { table::scatter(&team, mine.len()) } {
                    BlocksBy::Linear => linear::run(&team, send, &mine, root).await,
                    BlocksBy::Binomial => Box::pin(binomial::run(&team, send, &mine, root)).await,
                }
            }
        }
    }

    fn bytes(&self) -> usize {
        self.recv.as_ref().map_or(0, Buffer::len).max(self.send.total())
    }
}
