//! `MPI_Allgather` and `MPI_Allgatherv`.

mod bruck;
mod recursive_doubling;
pub(super) mod ring;

use super::levels::Nodes;
use super::{Blocks, Call, Collective, Team, Terms, bcast, board, copy, gather, table};
use crate::settings::AllgatherBy;
use crate::{Buffer, Result};

pub struct Allgather {
    /// Nothing if this rank's block is in place.
    pub send: Option<Buffer>,
    pub recv: Blocks,
}

impl Collective for Allgather {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Allgather")
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        let (mine, blocks) = (self.send.as_ref(), &self.recv);
        if call.comm().is_inter() {
            return Box::pin(between_groups(call, mine.unwrap_or(&Buffer::EMPTY), blocks)).await;
        }
        match call.placement().nodes() {
            None => allgather(&Team::whole(call), mine, blocks).await,
            Some(nodes) => Box::pin(by_levels(call, nodes, mine, blocks)).await,
        }
    }

    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

/// Rank 0 of each group gathers the other group's blocks, and broadcasts them in its own.
async fn between_groups(call: &Call, mine: &Buffer, blocks: &Blocks) -> Result<()> {
    let whole = call.scratch(blocks.total())?;
    let (staged, send) = (Blocks::cut(&whole, blocks.lens()), call.send(mine, 0));
    if call.comm().rank() == 0 {
        gather::linear::collect(&Team::remote(call), &staged).await?;
    }
    bcast::in_group(call.local(), &whole, 0).await?;
    blocks.copy_from(&staged);
    send.await
}

/// The blocks collect in the order of the nodes, so that each node's are one block among the leaders.
async fn by_levels(call: &Call, nodes: &Nodes, mine: Option<&Buffer>, blocks: &Blocks) -> Result<()> {
    let levels = nodes.levels(call, 0);
    let direct = blocks.as_regular().filter(|_| nodes.are_consecutive).map(|(whole, _)| whole.clone());
    let whole = direct.clone().map_or_else(|| call.scratch(blocks.total()), Ok)?;
    let len_of = |&rank: &u32| blocks.len_of(rank);
    let by_node = Blocks::cut(&whole, nodes.members.iter().map(|ranks| ranks.iter().map(len_of).sum()));
    let ours = match (by_node.block(levels.own_node), blocks.as_regular()) {
        (ours, Some(_)) => Blocks::equal(ours, levels.node.size),
        (ours, None) => Blocks::cut(&ours, nodes.members[levels.own_node as usize].iter().map(len_of)),
    };
    let in_place = blocks.block(call.comm().rank());
    allgather(&levels.node, mine.or(direct.is_none().then_some(&in_place)), &ours).await?;
    if let Some(leaders) = &levels.leaders {
        allgather(leaders, None, &by_node).await?;
    }
    bcast::bcast(&levels.node, &whole, levels.leader).await?;
    if direct.is_none() {
        let in_order: Blocks = nodes.members.iter().flatten().map(|&rank| blocks.block(rank)).collect();
        in_order.copy_from(&Blocks::cut(&whole, in_order.lens()));
    }
    Ok(())
}

/// `mine` is nothing if this rank's block is in place.
#[inline]
pub(super) async fn allgather(team: &Team<'_>, mine: Option<&Buffer>, blocks: &Blocks) -> Result<()> {
    let own = blocks.block(team.rank);
    if let Some(mine) = mine {
        copy(mine, &own)?;
    }
    if table::allgather_on_board(team, blocks)
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::allgather(turn, blocks).await;
    }
    match table::allgather(team, blocks) {
        AllgatherBy::Ring => ring::run(team, mine.unwrap_or(&own), blocks).await,
        AllgatherBy::RecursiveDoubling => recursive_doubling::run(team, blocks).await,
        AllgatherBy::Bruck => bruck::run(team, blocks).await,
    }
}
