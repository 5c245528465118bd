//! `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`.

mod halving;
pub(super) mod pairwise;
pub(super) mod ring;

use super::levels::Levels;
use super::{
    Blocks, Call, Collective, Operands, Packed, Reduction, Team, Terms, allreduce, board, copy, exact, reduce, scatter,
    table,
};
use crate::settings::ReduceScatterBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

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
        let procedure = if self.shares.is_some() { "MPI_Reduce_scatter" } else { "MPI_Reduce_scatter_block" };
        let result = Some(&self.recv).filter(|recv| !recv.is_empty());
        Terms::of(procedure).reducing(&self.reduction, &self.send, result)
    }

    async fn run(&self, call: &Call) -> Result<()> {
        if let Some(format) = self.reduction.exact_format() {
            return exact::run(
                call,
                exact::Shape::ReduceScatter(self.shares.as_deref()),
                &self.send,
                &self.recv,
                format,
            )
            .await;
        }
        let packed = Packed::new(call, &self.send, &self.recv)?;
        let operands = packed.operands(&self.reduction);
        if call.comm().is_inter() {
            boxed(|| self.between_groups(call, operands)).await?;
        } else {
            self.in_group(call, operands).await?;
        }
        packed.deliver();
        Ok(())
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        let len_of = |rank: u32| self.shares.as_ref().map_or(self.recv.len(), |shares| shares[rank as usize]);
        board::FastPath::of(comm)?.reduce_scatter(|_| self.send.clone(), len_of, &self.recv, &self.reduction)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.bytes() == 0
    }

    #[inline(always)]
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
        if table::reduce_scatter_on_board(&team, reduction) {
            let shares = self.shares_of(input, &team);
            let mine = match board::turn(&team, true).await? {
                Some(turn) => {
                    let mine = room()?;
                    boxed(|| board::reduce_scatter(turn, &shares, &mine, reduction)).await.map(|()| mine.clone())?
                }
                None => boxed(|| reduce::direct::scatter(&team, operands, &shares)).await?,
            };
            return copy(&mine, output);
        }
        let mine = match table::reduce_scatter(&team, input.len(), reduction) {
            ReduceScatterBy::Allreduce => {
                let total = call.scratch(input.len())?;
                allreduce::in_group(call, Operands { output: &total, ..operands }).await?;
                self.shares_of(&total, &team).block(team.rank)
            }
            ReduceScatterBy::Halving => match call.levels_for(reduction).await? {
                Some(levels) => return boxed(|| self.by_levels(call, &levels, operands)).await,
                None => {
                    let shares = self.shares_of(input, &team);
                    boxed(|| halving::run(&team, input.len(), |rank| [shares.block(rank)], reduction)).await?
                }
            },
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

    /// Each host reduces the vector to its leader, the leaders share it out by hosts, and each deals its host's shares.
    async fn by_levels(&self, call: &Call, levels: &Levels<'_>, operands: Operands<'_>) -> Result<()> {
        let hierarchy = call.placement().hierarchy().expect("there are levels");
        let (Operands { input, output, reduction }, neighbours) = (operands, hierarchy.neighbours());
        let (leader, is_leader) = (neighbours.get(0), neighbours.get(0) == call.comm().rank());
        let total = if is_leader { call.scratch(input.len())? } else { Buffer::EMPTY };
        for (input, output) in (Operands { output: &total, ..operands }).segments() {
            let segment = Operands { input: &input, output: &output, reduction };
            call.scoped(reduce::by_levels(levels.in_host(), segment, leader)).await?;
        }
        let mut ours = Blocks::NONE;
        if is_leader {
            let shares = self.shares_of(&total, &Team::whole(call));
            let of_host = |host: u32| hierarchy.hosts[host as usize].iter().map(|rank| shares.block(rank));
            ours = match levels.leaders() {
                Some(leaders) => {
                    let result = halving::run(leaders, total.len(), of_host, reduction).await?;
                    Blocks::cut(&result, neighbours.iter().map(|rank| shares.len_of(rank)))
                }
                None => of_host(0).collect(),
            };
            copy(&ours.block(0), output)?;
        }
        scatter::tree::run(call, levels.in_host(), neighbours.iter().zip(ours.iter()), output, leader).await
    }
}
