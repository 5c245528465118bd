//! `MPI_Bcast`.

mod pipeline;
mod tree;

pub(super) use tree::pass_down;

use super::levels::Levels;
use super::tree::Shape;
use super::{Call, Collective, Root, Team, Terms, board, table};
use crate::settings::BcastBy;
use crate::{Buffer, Comm, Result};

pub struct Bcast {
    pub buffer: Buffer,
    pub root: Root,
}

impl Collective for Bcast {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Bcast").root(self.root).bytes(self.buffer.len())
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
    fn shortcut(&self, comm: &Comm) -> Option<Result<()>> {
        let Root::Rank(root) = self.root else { return None };
        Some(board::Shortcut::new(comm, self.buffer.len(), &comm.process().settings.bcast)?.bcast(&self.buffer, root))
    }

    fn bytes(&self) -> usize {
        self.buffer.len()
    }
}

#[inline]
pub(super) async fn in_group(call: &Call, buffer: &Buffer, root: u32) -> Result<()> {
    match call.placement().nodes() {
        None => bcast(&Team::whole(call), buffer, root).await,
        Some(nodes) => Box::pin(by_levels(nodes.levels(call, root), buffer)).await,
    }
}

async fn by_levels(levels: Levels<'_>, buffer: &Buffer) -> Result<()> {
    if let Some(upper) = levels.upper() {
        Box::pin(by_levels(upper, buffer)).await?;
    } else if let Some(leaders) = &levels.leaders {
        bcast(leaders, buffer, levels.root_node).await?;
    }
    bcast(&levels.node, buffer, levels.leader).await
}

#[inline]
pub(super) async fn bcast(team: &Team<'_>, buffer: &Buffer, root: u32) -> Result<()> {
    if table::bcast_on_board(team, buffer.len())
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::bcast(turn, buffer, root).await;
    }
    let shape = match table::bcast(team, buffer.len()) {
        BcastBy::Binomial => Shape::Binomial,
        BcastBy::Kary => Shape::WIDE,
        BcastBy::Pipeline => return Box::pin(pipeline::run(team, buffer, root)).await,
    };
    tree::run(team, buffer, root, shape).await
}
