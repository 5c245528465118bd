//! The collectives that only move data. Whatever is sent is written once, and read by each rank that wants it.

use tutti_transport::shm::STAGE_BYTES;

use super::{Kind, Note, Turn};
use crate::coll::Blocks;
use crate::{Buffer, Result};

/// The length of the chunks of a broadcast. There are several if the readers would otherwise wait long for their first.
#[inline(always)]
fn chunk_of(len: usize) -> usize {
    (len / 4).next_power_of_two().clamp(STAGE_BYTES / 16, STAGE_BYTES)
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
    steps.post(steps.at(0), note, 0, drop);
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

/// This rank's block is in place.
#[inline]
pub async fn allgather(turn: Turn<'_>, blocks: &Blocks) -> Result<()> {
    let note = Note::new(Kind::Allgather, blocks.total());
    let steps = turn.take_steps(blocks.longest().div_ceil(STAGE_BYTES).max(1));
    for index in 0..steps.count {
        let (step, offset) = (steps.at(index), index * STAGE_BYTES);
        let len_of = |member: u32| blocks.len_of(member).saturating_sub(offset).min(STAGE_BYTES);
        let mine = blocks.block(steps.team.rank);
        steps.room(step).await?;
        steps.post(step, note, len_of(steps.team.rank), |room| mine.fill(offset.min(mine.len()), room));
        steps.posts(0..steps.size, step, note).await?;
        for member in steps.team.others().filter(|&member| len_of(member) > 0) {
            blocks.block(member).write(offset, steps.data(member as usize, step, len_of(member)));
        }
    }
    Ok(())
}

/// Each rank posts its blocks of `block` bytes, but for its own, all at once.
#[inline]
pub async fn alltoall(turn: Turn<'_>, send: &Buffer, recv: &Buffer, block: usize) -> Result<()> {
    let steps = turn.take_steps(1);
    let (step, note, len) = (steps.at(0), Note::new(Kind::Alltoall, block), block * (steps.size - 1));
    let before = block * steps.me;
    steps.room(step).await?;
    steps.post(step, note, len, |room| {
        send.fill(0, room.part(0, before));
        send.fill(before + block, room.part(before, len - before));
    });
    steps.posts(0..steps.size, step, note).await?;
    for member in steps.team.others().map(|member| member as usize) {
        let mine = before - if member < steps.me { block } else { 0 };
        recv.write(member * block, &steps.data(member, step, len)[mine..mine + block]);
    }
    Ok(())
}
