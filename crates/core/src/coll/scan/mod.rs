//! `MPI_Scan` and `MPI_Exscan`.

mod by_levels;
mod pipeline;
mod recursive_doubling;

use super::{Call, Collective, Operands, Packed, Reduction, Team, Terms, exact, table};
use crate::settings::ScanBy;
use crate::task::boxed;
use crate::{Buffer, Result};

pub struct Scan {
    /// The same as `recv` for `MPI_IN_PLACE`.
    pub send: Buffer,
    /// Rank 0 of an exclusive scan leaves it alone.
    pub recv: Buffer,
    pub reduction: Reduction,
    /// Whether a rank's result takes in its own operand.
    pub is_inclusive: bool,
}

impl Collective for Scan {
    fn terms(&self) -> Terms {
        // Rank 0 of an exclusive scan need have no memory behind its buffer for the result.
        let result = Some(&self.recv).filter(|recv| self.is_inclusive || recv.aliases(&self.send));
        Terms::of(if self.is_inclusive { "MPI_Scan" } else { "MPI_Exscan" }).reducing(
            &self.reduction,
            &self.send,
            result,
        )
    }

    async fn run(&self, call: &Call) -> Result<()> {
        call.comm().require_intra()?;
        let (team, none) = (Team::whole(call), Buffer::EMPTY);
        let recv = if self.is_inclusive || team.rank > 0 { &self.recv } else { &none };
        if let Some(format) = self.reduction.exact_format() {
            return exact::run(call, exact::Shape::Scan { is_inclusive: self.is_inclusive }, &self.send, recv, format)
                .await;
        }
        let packed = Packed::new(call, &self.send, recv)?;
        let operands = packed.operands(&self.reduction);
        match call.placement().hierarchy() {
            None => scan(&team, operands, self.is_inclusive).await?,
            Some(_) => boxed(|| in_hierarchy(call, operands, self.is_inclusive)).await?,
        }
        packed.deliver();
        Ok(())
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

async fn in_hierarchy(call: &Call, operands: Operands<'_>, is_inclusive: bool) -> Result<()> {
    let Some(levels) = call.levels_in_order().await? else {
        return scan(&Team::whole(call), operands, is_inclusive).await;
    };
    for (input, output) in operands.segments() {
        call.scoped(by_levels::run(&levels, Operands { input: &input, output: &output, ..operands }, is_inclusive))
            .await?;
    }
    Ok(())
}

#[inline]
async fn scan(team: &Team<'_>, operands: Operands<'_>, is_inclusive: bool) -> Result<()> {
    match table::scan(team, operands.input.len()) {
        ScanBy::RecursiveDoubling => recursive_doubling::run(team, operands, is_inclusive).await,
        ScanBy::Pipeline => boxed(|| pipeline::run(team, operands, is_inclusive)).await,
    }
}
