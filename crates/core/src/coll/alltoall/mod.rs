//! `MPI_Alltoall`, `MPI_Alltoallv` and `MPI_Alltoallw`.

mod bruck;
mod bundled;
mod pairwise;

pub(super) use bundled::LONGEST as LONGEST_BUNDLED;

use super::board::{self, Pattern};
use super::hierarchy::Hierarchy;
use super::{Blocks, Call, Collective, Flow, Team, Terms, copy, table};
use crate::settings::AlltoallBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Alltoall {
    /// Nothing if the blocks to send are in `recv`.
    pub send: Option<Blocks>,
    pub recv: Blocks,
}

impl Collective for Alltoall {
    fn terms(&self) -> Terms {
        Terms::of_form("MPI_Alltoall", &self.recv).moving(
            Flow::Alltoall,
            self.send.iter().flat_map(Blocks::iter),
            self.recv.iter(),
        )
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

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        let send = self.send.as_ref()?;
        board::FastPath::of(comm)?.alltoall(|rank| send.block(rank), |rank| self.recv.block(rank))
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        let is_empty = |blocks: &Blocks| blocks.as_regular().is_some_and(|(_, len)| len == 0);
        is_empty(&self.recv) && self.send.as_ref().is_none_or(is_empty)
    }

    #[inline(always)]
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

#[inline(always)]
fn place_own(comm: &Comm, send: Option<&Blocks>, recv: &Blocks) -> Result<()> {
    let Some(send) = send else { return Ok(()) };
    let (block, slot) = (send.block(comm.rank()), recv.block(comm.rank()));
    // The algorithms for regular blocks take those that are sent to be as long as those that come.
    if recv.as_regular().is_some() { copy(&block, &slot) } else { comm.place_block(&block, &slot) }
}

/// `send` is nothing if the blocks to send are in `recv`.
#[inline]
async fn alltoall(team: &Team<'_>, send: Option<&Blocks>, recv: &Blocks) -> Result<()> {
    let own = || place_own(team.call.comm(), send, recv);
    // Only with regular blocks do all ranks know whether a copy of them is affordable.
    if table::alltoall_on_board(team)
        && (send.is_some() || recv.as_regular().is_some() && pairwise::fits_aside(recv))
        && let Some(turn) = board::turn(team, false).await?
    {
        let aside = send.is_none().then(|| pairwise::copy_aside(team, recv)).transpose()?;
        let outgoing = send.or(aside.as_ref()).expect("there is one or the other");
        let (block, slot) = (|rank| outgoing.block(rank), |rank| recv.block(rank));
        return boxed(|| board::exchange(turn, Pattern::Alltoall, block, slot, own)).await;
    }
    own()?;
    if let Some(hierarchy) = table::alltoall_hierarchy(team, recv) {
        return boxed(|| by_hosts(team, hierarchy, send, recv)).await;
    }
    match (recv.as_regular().map_or(AlltoallBy::Pairwise, |(_, len)| table::alltoall(team, len)), send) {
        (AlltoallBy::Pairwise, Some(send)) => pairwise::run(team, send, recv).await,
        (AlltoallBy::Pairwise, None) => boxed(|| pairwise::in_place(team, recv)).await,
        (AlltoallBy::Bruck, _) => boxed(|| bruck::run(team, send.unwrap_or(recv), recv)).await,
    }
}
