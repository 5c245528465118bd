//! `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`.

pub(super) mod pairwise;
pub(super) mod ring;

use super::{
    Blocks, Call, Collective, Operands, Packed, Reduction, Team, Terms, allreduce, copy, reduce, scatter, table,
};
use crate::settings::ReduceScatterBy;
use crate::{Buffer, Result};

pub struct ReduceScatter {
    /// The whole vector. For `MPI_IN_PLACE`, it starts where `recv` does.
    pub send: Buffer,
    pub recv: Buffer,
    /// The packed bytes that each rank of the local group gets, or nothing if they all get the same.
    pub shares: Option<Vec<usize>>,
    pub reduction: Reduction,
}

impl Collective for ReduceScatter {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Reduce_scatter").reducing(&self.reduction, &self.send)
    }

    async fn run(&self, call: &Call) -> Result<()> {
        let packed = Packed::new(call, &self.send, &self.recv)?;
        let operands = packed.operands(&self.reduction);
        if call.comm().is_inter() {
            Box::pin(self.between_groups(call, operands)).await?;
        } else {
            self.in_group(call, operands).await?;
        }
        packed.deliver();
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.send.len()
    }
}

impl ReduceScatter {
    fn shares_of(&self, vector: &Buffer, team: &Team) -> Blocks {
        match &self.shares {
            Some(shares) => Blocks::cut(vector, shares.iter().copied()),
            None => Blocks::equal(vector.clone(), team.size),
        }
    }

    async fn between_groups(&self, call: &Call, operands: Operands<'_>) -> Result<()> {
        let (team, mut shares) = (Team::whole(call.local()), Blocks::NONE);
        if let Some(ours) = reduce::total_of_group(call, operands).await? {
            let theirs = call.scratch(ours.len())?;
            call.exchange(&ours, 0, &theirs, 0).await?;
            shares = self.shares_of(&theirs, &team);
            copy(&shares.block(0), operands.output)?;
        }
        scatter::linear::run(&team, &shares, operands.output, 0).await
    }

    async fn in_group(&self, call: &Call, operands: Operands<'_>) -> Result<()> {
        let (team, Operands { input, output, reduction }) = (Team::whole(call), operands);
        if team.size == 1 {
            return copy(input, output);
        }
        // In place, the result would overwrite other ranks' shares before they have gone.
        let is_in_place = input.aliases(output);
        let room = || if is_in_place { call.scratch(output.len()) } else { Ok(output.clone()) };
        let mine = match table::reduce_scatter(&team, input.len(), reduction) {
            ReduceScatterBy::Allreduce => {
                let total = call.scratch(input.len())?;
                allreduce::in_group(call, Operands { output: &total, ..operands }).await?;
                self.shares_of(&total, &team).block(team.rank)
            }
            ReduceScatterBy::Pairwise => {
                let mine = room()?;
                pairwise::run(&team, &self.shares_of(input, &team), &mine, reduction).await.map(|()| mine)?
            }
            ReduceScatterBy::Ring => {
                let mine = room()?;
                ring::run(&team, &self.shares_of(input, &team), &mine, reduction).await.map(|()| mine)?
            }
        };
        copy(&mine, output)
    }
}
