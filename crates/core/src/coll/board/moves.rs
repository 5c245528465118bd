//! The collectives that only move data. Whatever is sent is written once, and read by each rank that wants it.

use tutti_transport::shm::STAGE_BYTES;

use super::{Kind, Note, Turn};
use crate::coll::Blocks;
use crate::{Buffer, Result};

/// With more members than this, it is cheaper for one to read every line than for all to.
pub(super) const FEW: usize = 16;

/// The offsets and the length of the chunks of `len` bytes. There is always one, and several if the readers
/// would otherwise wait long for their first.
#[inline(always)]
fn chunks(len: usize) -> (impl Iterator<Item = usize>, usize) {
    let chunk = (len / 4).next_power_of_two().clamp(STAGE_BYTES / 16, STAGE_BYTES);
    (std::iter::successors(Some(0), move |offset| Some(offset + chunk).filter(|&next| next < len)), chunk)
}

#[inline]
pub async fn barrier(turn: Turn<'_>) -> Result<()> {
    let (step, note) = (turn.step(), Note::new(Kind::Barrier, 0));
    turn.room(step).await?;
    turn.post(step, note, 0, drop);
    // A rank that shares its core would wait a whole round of turns for the first one's word.
    let reads_all = turn.size <= FEW || !turn.team.call.comm().process().may_spin();
    if reads_all || turn.me == 0 {
        turn.posts(0..turn.size, step, note).await?;
    }
    if turn.size > FEW && (turn.me == 0 || !reads_all) {
        bcast(turn, &Buffer::EMPTY, 0).await?;
    }
    Ok(())
}

#[inline]
pub async fn bcast(turn: Turn<'_>, buffer: &Buffer, root: u32) -> Result<()> {
    let (root, note, (offsets, chunk)) = (root as usize, Note::new(Kind::Bcast, buffer.len()), chunks(buffer.len()));
    for offset in offsets {
        let (step, len) = (turn.step(), chunk.min(buffer.len() - offset));
        if turn.me == root {
            turn.room(step).await?;
            turn.post(step, note, len, |room| buffer.fill(offset, room));
        } else {
            turn.board.reach(step);
            turn.posts(root..root + 1, step, note).await?;
            buffer.write(offset, turn.data(root, step, len));
        }
    }
    Ok(())
}

/// This rank's block is in place.
#[inline]
pub async fn allgather(turn: Turn<'_>, blocks: &Blocks) -> Result<()> {
    let (note, longest) = (Note::new(Kind::Allgather, blocks.total()), blocks.longest());
    for offset in (0..longest.max(1)).step_by(STAGE_BYTES) {
        let step = turn.step();
        let len_of = |member: u32| blocks.len_of(member).saturating_sub(offset).min(STAGE_BYTES);
        let mine = blocks.block(turn.team.rank);
        turn.room(step).await?;
        turn.post(step, note, len_of(turn.team.rank), |room| mine.fill(offset.min(mine.len()), room));
        turn.posts(0..turn.size, step, note).await?;
        for member in turn.team.others().filter(|&member| len_of(member) > 0) {
            blocks.block(member).write(offset, turn.data(member as usize, step, len_of(member)));
        }
    }
    Ok(())
}

/// Each rank posts its blocks of `block` bytes, but for its own, all at once.
#[inline]
pub async fn alltoall(turn: Turn<'_>, send: &Buffer, recv: &Buffer, block: usize) -> Result<()> {
    let (step, note, len) = (turn.step(), Note::new(Kind::Alltoall, block), block * (turn.size - 1));
    let before = block * turn.me;
    turn.room(step).await?;
    turn.post(step, note, len, |room| {
        send.fill(0, room.part(0, before));
        send.fill(before + block, room.part(before, len - before));
    });
    turn.posts(0..turn.size, step, note).await?;
    for member in turn.team.others().map(|member| member as usize) {
        let mine = before - if member < turn.me { block } else { 0 };
        recv.write(member * block, &turn.data(member, step, len)[mine..mine + block]);
    }
    Ok(())
}
