//! `MPI_Allgather` and `MPI_Allgatherv`.

mod bruck;
mod recursive_doubling;
pub(super) mod ring;

use super::hierarchy::Hierarchy;
use super::levels::Levels;
use super::{Blocks, Call, Collective, Flow, Team, Terms, bcast, board, copy, gather, segments, table};
use crate::sequence::Sequence;
use crate::settings::AllgatherBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Allgather {
    /// Nothing if this rank's block is in place.
    pub send: Option<Buffer>,
    pub recv: Blocks,
}

impl Collective for Allgather {
    fn terms(&self) -> Terms {
        Terms::of_form("MPI_Allgather", &self.recv).moving(Flow::Allgather, self.send.clone(), self.recv.iter())
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        let (mut mine, blocks, me) = (self.send.as_ref(), &self.recv, call.comm().rank());
        if call.comm().is_inter() {
            return boxed(|| between_groups(call, mine.unwrap_or(&Buffer::EMPTY), blocks)).await;
        }
        // A block that is shorter than its slot travels with the rest of the slot.
        if let Some(block) = mine.take_if(|block| block.len() != blocks.len_of(me)) {
            call.comm().place_block(block, &blocks.block(me))?;
        }
        match call.placement().hierarchy() {
            None => allgather(&Team::whole(call), mine, blocks).await,
            Some(hierarchy) => boxed(|| in_hierarchy(call, hierarchy, mine, blocks)).await,
        }
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        board::FastPath::of(comm)?.allgather(self.send.as_ref(), |rank| self.recv.block(rank))
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.bytes() == 0 && self.send.as_ref().is_none_or(Buffer::is_empty)
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

/// Rank 0 of each group gathers the other group's blocks, and broadcasts them in its own.
async fn between_groups(call: &Call, mine: &Buffer, blocks: &Blocks) -> Result<()> {
    let whole = call.scratch(blocks.total())?;
    let (staged, send) = (Blocks::cut(&whole, blocks.lens()), call.send(mine, 0));
    if call.comm().rank() == 0 {
        // A block may not fill its slot.
        staged.copy_from(blocks);
        gather::linear::collect(&Team::remote(call), &staged).await?;
    }
    bcast::in_group(call.local(), &whole, 0).await?;
    blocks.copy_from(&staged);
    send.await
}

/// The hosts' leaders collect everything, and each spreads it on its host.
async fn in_hierarchy(call: &Call, hierarchy: &Hierarchy, mine: Option<&Buffer>, blocks: &Blocks) -> Result<()> {
    let (levels, in_place) = (call.levels().await?, blocks.block(call.comm().rank()));
    let direct = blocks.as_regular().filter(|_| hierarchy.are_consecutive).map(|(whole, _)| whole.clone());
    let whole = direct.clone().map_or_else(|| call.scratch(blocks.total()), Ok)?;
    among_leaders(call, hierarchy, &levels, mine.unwrap_or(&in_place), |rank| blocks.len_of(rank), &whole).await?;
    for segment in segments(&whole, 1) {
        bcast::by_levels(levels.in_host(), &segment, hierarchy.neighbours().get(0)).await?;
    }
    if direct.is_none() {
        let in_order: Blocks = hierarchy.hosts.iter().flat_map(Sequence::iter).map(|rank| blocks.block(rank)).collect();
        in_order.copy_from(&Blocks::cut(&whole, in_order.lens()));
    }
    Ok(())
}

/// Fills `whole` on the leader of each host with every rank's block, host by host.
pub(super) async fn among_leaders(
    call: &Call,
    hierarchy: &Hierarchy,
    levels: &Levels<'_>,
    mine: &Buffer,
    len_of: impl Fn(u32) -> usize,
    whole: &Buffer,
) -> Result<()> {
    let (neighbours, leader) = (hierarchy.neighbours(), hierarchy.neighbours().get(0));
    if call.comm().rank() != leader {
        return gather::tree::run(call, levels.in_host(), mine, |_| Buffer::EMPTY, leader).await;
    }
    let lens = Vec::from_iter(hierarchy.hosts.iter().map(|ranks| ranks.iter().map(&len_of).sum::<usize>()));
    let is_even = lens.iter().all(|&len| len == lens[0]);
    let by_host = if is_even { Blocks::equal(whole.clone(), lens.len() as u32) } else { Blocks::cut(whole, lens) };
    let ours = Blocks::cut(&by_host.block(hierarchy.own_host), neighbours.iter().map(&len_of));
    let slot = |rank| neighbours.position_of(rank).map_or(Buffer::EMPTY, |position| ours.block(position));
    copy(mine, &ours.block(0))?;
    gather::tree::run(call, levels.in_host(), mine, slot, leader).await?;
    match levels.leaders() {
        Some(leaders) => allgather(leaders, None, &by_host).await,
        None => Ok(()),
    }
}

/// `mine` is nothing if this rank's block is in place.
#[inline]
pub(super) async fn allgather(team: &Team<'_>, mine: Option<&Buffer>, blocks: &Blocks) -> Result<()> {
    if table::allgather_on_board(team, blocks)
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::allgather(turn, mine, blocks).await;
    }
    let own = blocks.block(team.rank);
    if let Some(mine) = mine {
        copy(mine, &own)?;
    }
    match table::allgather(team, blocks) {
        AllgatherBy::Ring => ring::run(team, mine.unwrap_or(&own), blocks).await,
        AllgatherBy::RecursiveDoubling => recursive_doubling::run(team, blocks).await,
        AllgatherBy::Bruck => bruck::run(team, blocks).await,
    }
}
