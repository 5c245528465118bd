//! `MPI_Alltoall`, `MPI_Alltoallv` and `MPI_Alltoallw`.

mod bruck;
mod bundled;
mod pairwise;

pub(super) use bundled::LONGEST as LONGEST_BUNDLED;

use super::hierarchy::Hierarchy;
use super::{Blocks, Call, Collective, Team, Terms, board, copy, table};
use crate::settings::AlltoallBy;
use crate::task::boxed;
use crate::{Buffer, Result};

pub struct Alltoall {
    /// Nothing if the blocks to send are in `recv`.
    pub send: Option<Blocks>,
    pub recv: Blocks,
}

impl Collective for Alltoall {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Alltoall")
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        match &self.send {
            Some(send) if call.comm().is_inter() => {
                let remote = Team::remote(call);
                boxed(|| pairwise::run(&remote, send, &self.recv)).await
            }
            send => alltoall(&Team::whole(call), send.as_ref(), &self.recv).await,
        }
    }

    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

/// The short blocks go in bundles, and then the others go straight.
async fn by_hosts(team: &Team<'_>, hierarchy: &Hierarchy, send: Option<&Blocks>, recv: &Blocks) -> Result<()> {
    let have_come = team.call.scoped(bundled::run(team.call, hierarchy, send.unwrap_or(recv), recv)).await?;
    if recv.as_regular().is_some() {
        return Ok(());
    }
    let unless = |is_done: bool, block| if is_done { Buffer::EMPTY } else { block };
    let recv: Blocks = have_come.into_iter().zip(recv.iter()).map(|(has_come, slot)| unless(has_come, slot)).collect();
    match send {
        Some(send) => {
            let send = send.iter().map(|block| unless(block.len() <= bundled::LONGEST, block)).collect();
            pairwise::run(team, &send, &recv).await
        }
        None => pairwise::in_place(team, &recv).await,
    }
}

/// `send` is nothing if the blocks to send are in `recv`.
#[inline]
async fn alltoall(team: &Team<'_>, send: Option<&Blocks>, recv: &Blocks) -> Result<()> {
    if let Some(send) = send {
        let (block, slot) = (send.block(team.rank), recv.block(team.rank));
        // The algorithms for regular blocks take those that are sent to be as long as those that come.
        if recv.as_regular().is_some() { copy(&block, &slot) } else { team.call.place_block(&block, &slot) }?;
    }
    if let Some(hierarchy) = table::alltoall_hierarchy(team, recv) {
        return boxed(|| by_hosts(team, hierarchy, send, recv)).await;
    }
    if let (Some((outgoing, _)), Some((incoming, block))) = (send.unwrap_or(recv).as_regular(), recv.as_regular())
        && table::alltoall_on_board(team, block)
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::alltoall(turn, outgoing, incoming, block).await;
    }
    match (recv.as_regular().map_or(AlltoallBy::Pairwise, |(_, len)| table::alltoall(team, len)), send) {
        (AlltoallBy::Pairwise, Some(send)) => pairwise::run(team, send, recv).await,
        (AlltoallBy::Pairwise, None) => boxed(|| pairwise::in_place(team, recv)).await,
        (AlltoallBy::Bruck, _) => boxed(|| bruck::run(team, send.unwrap_or(recv), recv)).await,
    }
}
