//! `MPI_Reduce`.

pub(super) mod direct;
mod pipeline;
mod scatter_gather;
mod tree;

use super::levels::away_from;
use super::tree::Shape;
use super::{Call, Collective, Operands, Packed, Reduction, Root, Team, Terms, board, copy, exact, table};
use crate::settings::ReduceBy;
use crate::task::boxed;
use crate::{Buffer, Comm, Result};

pub struct Reduce {
    /// The same as `recv` for `MPI_IN_PLACE`.
    pub send: Buffer,
    /// Empty but on the root.
    pub recv: Buffer,
    pub reduction: Reduction,
    pub root: Root,
}

impl Collective for Reduce {
    fn terms(&self) -> Terms {
        Terms::of("MPI_Reduce").root(self.root).reducing(&self.reduction, &self.send, Some(&self.recv))
    }

    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        if let Some(format) = self.reduction.exact_format() {
            return exact::run(call, exact::Shape::Reduce(self.root), &self.send, &self.recv, format).await;
        }
        let root = match self.root {
            Root::Rank(root) => root,
            Root::Here => return call.recv(&self.recv, 0).await,
            Root::Null => return Ok(()),
        };
        let packed = Packed::new(call, &self.send, &self.recv)?;
        let operands = packed.operands(&self.reduction);
        if !call.comm().is_inter() {
            in_group(call, operands, root).await?;
        } else if let Some(total) = boxed(|| total_of_group(call, operands)).await? {
            call.send(&total, root).await?;
        }
        packed.deliver();
        Ok(())
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        let Root::Rank(root) = self.root else { return None };
        board::FastPath::of(comm)?.reduce(&self.send, &self.recv, &self.reduction, Some(root))
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.bytes() == 0
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.send.len().max(self.recv.len())
    }
}

/// Reduces the inputs of the local group of an intercommunicator into scratch space on its rank 0.
pub(super) async fn total_of_group(call: &Call, operands: Operands<'_>) -> Result<Option<Buffer>> {
    let total = (call.comm().rank() == 0).then(|| call.scratch(operands.input.len())).transpose()?;
    in_group(call.local(), Operands { output: total.as_ref().unwrap_or(&Buffer::EMPTY), ..operands }, 0).await?;
    Ok(total)
}

#[inline]
async fn in_group(call: &Call, operands: Operands<'_>, root: u32) -> Result<()> {
    match call.placement().hierarchy() {
        None => reduce(&Team::whole(call), operands, root).await,
        Some(_) => boxed(|| in_hierarchy(call, operands, root)).await,
    }
}

async fn in_hierarchy(call: &Call, operands: Operands<'_>, root: u32) -> Result<()> {
    let (Operands { input, reduction, .. }, me) = (operands, call.comm().rank());
    let Some(levels) = call.levels_for(reduction).await? else {
        return reduce(&Team::whole(call), operands, root).await;
    };
    let levels = if table::is_pipelined(input.len(), reduction.unit()) { levels.for_pipeline() } else { levels };
    // Only the way up to rank 0 keeps rank order.
    let top = if reduction.is_commutative() { root } else { 0 };
    for (input, output) in operands.segments() {
        let segment = async {
            let total = if me == top && me != root { call.scratch(input.len())? } else { output.clone() };
            by_levels(&levels, Operands { input: &input, output: &total, reduction }, top).await?;
            match me {
                _ if top == root => Ok(()),
                _ if me == top => call.send(&total, root).await,
                _ if me == root => call.recv(&output, top).await,
                _ => Ok(()),
            }
        };
        call.scoped(segment).await?;
    }
    Ok(())
}

/// Collects the result through `teams` on rank `root` of the communicator, which must lead them if order matters.
pub(super) async fn by_levels(teams: &[Team<'_>], operands: Operands<'_>, root: u32) -> Result<()> {
    let Some(call) = teams.first().map(|team| team.call) else { return copy(operands.input, operands.output) };
    let collects = away_from(teams, root).any(|(team, target)| target == team.rank);
    let partial = match collects {
        _ if call.comm().rank() == root => operands.output.clone(),
        true => call.scratch(operands.input.len())?,
        false => Buffer::EMPTY,
    };
    let mut input = operands.input;
    for (team, target) in away_from(teams, root).rev() {
        reduce(team, Operands { input, output: &partial, ..operands }, target).await?;
        input = &partial;
    }
    Ok(())
}

/// Only the root's output is used.
#[inline]
pub(super) async fn reduce(team: &Team<'_>, operands: Operands<'_>, root: u32) -> Result<()> {
    if team.size == 1 {
        return copy(operands.input, operands.output);
    }
    if table::reduce_on_board(team, operands.reduction) {
        match board::turn(team, true).await? {
            Some(turn) => return board::reduce(turn, operands, Some(root)).await,
            None if direct::is_needed(team) => return boxed(|| direct::run(team, operands, Some(root))).await,
            None => {}
        }
    }
    let shape = match table::reduce(team, operands.input.len()) {
        ReduceBy::Binomial => team.shape,
        ReduceBy::Kary => Shape::WIDE,
        ReduceBy::Pipeline => return boxed(|| pipeline::run(team, operands, root)).await,
        ReduceBy::ScatterGather => return boxed(|| scatter_gather::run(team, operands, root)).await,
    };
    tree::Climb::new(team, operands.reduction, root, shape, operands.input.len())?.run(operands).await
}
