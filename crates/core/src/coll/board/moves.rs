//! The collectives in which all the readers want the same data. It is written once.

use tutti_transport::shm::STAGE_BYTES;

use super::{Kind, Note, Turn};
use crate::coll::Blocks;
use crate::{Buffer, Result};

/// Data up to this long is never cut.
pub(super) const SHORTEST_CHUNK: usize = 4096;

/// The length of the chunks in which data is posted. There are several if the readers would otherwise wait long for
/// their first.
#[inline(always)]
pub(super) fn chunk_of(len: usize) -> usize {
    (len / 4).next_power_of_two().clamp(SHORTEST_CHUNK, STAGE_BYTES)
}

#[inline]
pub async fn barrier(turn: Turn<'_>) -> Result<()> {
    let (steps, note) = (turn.take_steps(1), Note::new(Kind::Barrier, 0));
    steps.room(steps.at(0)).await?;
    steps.post(steps.at(0), note, 0, drop);
    steps.posts(0..steps.size, steps.at(0), note).await
}

/// The first half of a barrier: only the leader waits.
pub async fn arrive(turn: Turn<'_>) -> Result<()> {
    let (steps, note) = (turn.take_steps(1), Note::new(Kind::Arrival, 0));
    if steps.me == 0 {
        return steps.posts(1..steps.size, steps.at(0), note).await;
    }
    steps.room(steps.at(0)).await?;
    steps.post_for(Some(0), steps.at(0), note, 0, drop);
    Ok(())
}

#[inline]
pub async fn bcast(turn: Turn<'_>, buffer: &Buffer, root: u32) -> Result<()> {
    let (root, note, chunk) = (root as usize, Note::new(Kind::Bcast, buffer.len()), chunk_of(buffer.len()));
    let steps = turn.take_steps(buffer.len().div_ceil(chunk).max(1));
    for index in 0..steps.count {
        let (step, offset) = (steps.at(index), index * chunk);
        let len = chunk.min(buffer.len() - offset);
        if steps.me == root {
            steps.room(step).await?;
            steps.post(step, note, len, |room| buffer.fill(offset, room));
        } else {
            steps.board.reach(step);
            steps.posts(root..root + 1, step, note).await?;
            buffer.write(offset, steps.data(root, step, len));
        }
    }
    Ok(())
}

/// `mine` is nothing if this rank's block is in place, and otherwise as long as its slot.
#[inline]
pub async fn allgather(turn: Turn<'_>, mine: Option<&Buffer>, blocks: &Blocks) -> Result<()> {
    let note = Note::new(Kind::Allgather, blocks.total());
    let steps = turn.take_steps(blocks.longest().div_ceil(STAGE_BYTES).max(1));
    let slot = blocks.block(steps.team.rank);
    for index in 0..steps.count {
        let (step, offset) = (steps.at(index), index * STAGE_BYTES);
        let len_of = |member: u32| blocks.len_of(member).saturating_sub(offset).min(STAGE_BYTES);
        let part = |block: &Buffer| block.slice(offset.min(slot.len()), len_of(steps.team.rank));
        let outgoing = part(mine.unwrap_or(&slot));
        steps.room(step).await?;
        steps.post(step, note, outgoing.len(), |room| outgoing.fill(0, room));
        if mine.is_some() {
            part(&slot).copy_from(&outgoing);
        }
        steps.posts(0..steps.size, step, note).await?;
        for member in steps.team.others().filter(|&member| len_of(member) > 0) {
            blocks.block(member).write(offset, steps.data(member as usize, step, len_of(member)));
        }
    }
    Ok(())
}
