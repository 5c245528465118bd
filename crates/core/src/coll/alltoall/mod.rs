//! `MPI_Alltoall`, `MPI_Alltoallv` and `MPI_Alltoallw`.

mod bruck;
mod pairwise;

use super::{Blocks, Call, Collective, Team, Terms, board, copy, table};
use crate::Result;
use crate::settings::AlltoallBy;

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
                Box::pin(pairwise::run(&Team::remote(call), send, &self.recv)).await
            }
            send => alltoall(&Team::whole(call), send.as_ref(), &self.recv).await,
        }
    }

    fn bytes(&self) -> usize {
        self.recv.total()
    }
}

/// `send` is nothing if the blocks to send are in `recv`.
#[inline]
async fn alltoall(team: &Team<'_>, send: Option<&Blocks>, recv: &Blocks) -> Result<()> {
    if let Some(send) = send {
        copy(&send.block(team.rank), &recv.block(team.rank))?;
    }
    if let (Some((outgoing, _)), Some((incoming, block))) = (send.unwrap_or(recv).as_regular(), recv.as_regular())
        && table::alltoall_on_board(team, block)
        && let Some(turn) = board::turn(team, false).await?
    {
        return board::alltoall(turn, outgoing, incoming, block).await;
    }
    match (recv.as_regular().map_or(AlltoallBy::Pairwise, |(_, len)| table::alltoall(team, len)), send) {
        (AlltoallBy::Pairwise, Some(send)) => pairwise::run(team, send, recv).await,
        (AlltoallBy::Pairwise, None) => Box::pin(pairwise::in_place(team, recv)).await,
        (AlltoallBy::Bruck, _) => Box::pin(bruck::run(team, send.unwrap_or(recv), recv)).await,
    }
}
