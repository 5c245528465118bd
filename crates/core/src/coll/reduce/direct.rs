//! What a board does, by messages, for a call that has none. Some members each fold one slice of all the inputs, from the
//! last member to the first as on a board, so the result has the same bits.
//!
//! Cost: 2 latencies and up to 2 p messages a rank; each byte moves twice. For teams inside a host.

use crate::coll::{Blocks, Operands, Team};
use crate::{Buffer, Result};

/// A shorter slice is not worth the messages of one more folder.
const MIN_SLICE_BYTES: usize = 8 << 10;

/// Whether other algorithms would round differently. Two operands are combined in only one way.
#[inline]
pub fn is_needed(team: &Team) -> bool {
    team.size > 2
}

/// Gives the result to `root`, or if there is none, to all.
pub async fn run(team: &Team<'_>, operands: Operands<'_>, root: Option<u32>) -> Result<()> {
    let Operands { input, output, reduction } = operands;
    let folders = (input.len() / MIN_SLICE_BYTES).clamp(1, team.size as usize) as u32;
    // The root is the first of them.
    let folder = |slice: u32| (root.unwrap_or(0) + slice) % team.size;
    let wants_result = |member: u32| root.is_none_or(|root| root == member);
    let inputs = Blocks::even(input, folders, reduction.unit());
    let others = || (0..folders).filter(|&slice| folder(slice) != team.rank);
    let sends = Vec::from_iter(others().map(|slice| team.send(&inputs.block(slice), folder(slice))));
    let own = (0..folders).find(|&slice| folder(slice) == team.rank);
    let result = match own {
        Some(slice) => fold(team, operands, &inputs.block(slice)).await?,
        None => Buffer::EMPTY,
    };
    // In place, results overwrite the inputs.
    for send in sends {
        send.await?;
    }
    let takers = team.others().filter(|&member| own.is_some() && wants_result(member));
    let mut messages = Vec::from_iter(takers.map(|member| team.send(&result, member)));
    if wants_result(team.rank) {
        let outputs = Blocks::even(output, folders, reduction.unit());
        messages.extend(others().map(|slice| team.recv(&outputs.block(slice), folder(slice))));
        own.inspect(|&slice| outputs.block(slice).copy_from(&result));
    }
    for message in messages {
        message.await?;
    }
    Ok(())
}

/// Folds this rank's block of everyone's `shares` into scratch memory.
pub async fn scatter(team: &Team<'_>, operands: Operands<'_>, shares: &Blocks) -> Result<Buffer> {
    let sends = Vec::from_iter(team.others().map(|member| team.send(&shares.block(member), member)));
    let result = fold(team, operands, &shares.block(team.rank)).await?;
    for send in sends {
        send.await?;
    }
    Ok(result)
}

/// Folds this rank's slice, of which `mine` is its own part, into scratch memory.
async fn fold(team: &Team<'_>, operands: Operands<'_>, mine: &Buffer) -> Result<Buffer> {
    let (result, theirs) = (team.call.scratch(mine.len())?, team.call.scratch(mine.len())?);
    if team.rank == team.size - 1 {
        result.copy_from(mine)
    } else {
        team.recv(&result, team.size - 1).await?
    }
    for member in (0..team.size - 1).rev() {
        if member != team.rank {
            team.recv(&theirs, member).await?;
        }
        operands.reduction.combine(if member == team.rank { mine } else { &theirs }, &result, &result)?;
    }
    Ok(result)
}
