//! Reductions. Every element is folded from the last member to the first, so all results have the same bits.
//!
//! When that is little work, each rank that wants the result reads all the inputs. Otherwise each rank folds one
//! slice of a chunk, and posts it together with its input for the next chunk, or the ranks form a [chain](super::chain).

use std::ops::Range;

use tutti_transport::shm::{STAGE_BYTES, Step};

use super::{Kind, Note, Steps, Turn};
use crate::coll::{Operands, Reduction};
use crate::task::boxed;
use crate::{Buffer, Result};

/// The longest operand that the board takes.
pub const LONGEST_UNIT: usize = 4096;
/// Up to this many bytes of input in all, folding them on every rank is cheaper than another step.
const SHORT_BYTES: usize = 8 << 10;
/// A chunk, and a third of it rounded up to a unit, fit in a post.
const CHUNK_BYTES: usize = (STAGE_BYTES - LONGEST_UNIT) / 4 * 3;
/// A shorter slice is not worth the cache misses of one more rank.
const MIN_SLICE_BYTES: usize = 512;

/// How a team folds a vector.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Folding {
    /// Each rank that wants the result reads all the inputs.
    Whole,
    BySlices,
    InChain,
}

impl Folding {
    #[inline(always)]
    pub fn of(len: usize, size: usize, is_crowded: bool, has_root: bool) -> Self {
        match len {
            _ if size == 2 || len * size <= SHORT_BYTES => Self::Whole,
            _ if !is_crowded => Self::BySlices,
            // Another step costs every rank a turn on its core. A root's work is no more than the slices' together.
            _ if has_root && len <= 2 * STAGE_BYTES => Self::Whole,
            _ if len * size <= STAGE_BYTES => Self::Whole,
            _ if len >= STAGE_BYTES => Self::InChain,
            _ => Self::BySlices,
        }
    }
}

/// Gives the result to `root`, or if there is none, to all.
#[inline]
pub async fn reduce(turn: Turn<'_>, operands: Operands<'_>, root: Option<u32>) -> Result<()> {
    let (len, chunk) = (operands.input.len(), chunk_of(operands));
    let folding = Folding::of(len, turn.size(), turn.is_crowded(), root.is_some());
    if folding == Folding::InChain {
        return boxed(|| super::chain::reduce(turn, operands, root)).await;
    }
    let (chunks, is_sliced) = (len.div_ceil(chunk.max(1)).max(1), folding == Folding::BySlices);
    let steps = turn.take_steps(chunks + usize::from(is_sliced));
    let fold = Fold::new(steps, operands, root.is_none_or(|root| root == steps.team.rank))?;
    if is_sliced {
        return boxed(|| fold.by_slices(chunk, chunks)).await;
    }
    for index in 0..chunks {
        let (step, offset) = (steps.at(index), index * chunk);
        let len = chunk.min(len - offset);
        if root.is_some() && fold.wants_result {
            steps.board.reach(step);
        } else {
            steps.room(step).await?;
            steps.post_for(root, step, fold.note, len, |room| operands.input.fill(offset, room));
        }
        if fold.wants_result {
            steps.posts(0..steps.size, step, fold.note).await?;
            fold.fold(step, len, 0..len, offset, &operands.output.slice(offset, len))?;
        }
    }
    Ok(())
}

/// The length of the chunks in which the input is posted.
#[inline(always)]
fn chunk_of(operands: Operands<'_>) -> usize {
    let (len, unit) = (operands.input.len(), operands.reduction.unit());
    if len <= CHUNK_BYTES { len } else { len.div_ceil(len.div_ceil(CHUNK_BYTES / unit * unit)).next_multiple_of(unit) }
}

/// Folds the operands of `size` members, from the last to the first.
///
/// # Safety
/// Each must be `len` bytes long, as must `out`, which may be one of the last two and is apart from the rest.
#[inline(always)]
pub(super) unsafe fn fold(
    reduction: &Reduction,
    size: usize,
    operand: impl Fn(usize) -> *const u8,
    out: *mut u8,
    len: usize,
) -> Result<()> {
    let mut high = operand(size - 1);
    for member in (0..size - 1).rev() {
        // SAFETY: passed on to the caller.
        unsafe { reduction.combine_packed(operand(member), high, out, len) }?;
        high = out;
    }
    Ok(())
}

struct Fold<'a> {
    steps: Steps<'a>,
    operands: Operands<'a>,
    note: Note,
    wants_result: bool,
    /// Where this rank's input is saved when the result would overwrite it before its turn in the fold.
    saved: Option<Buffer>,
}

impl<'a> Fold<'a> {
    #[inline(always)]
    fn new(steps: Steps<'a>, operands: Operands<'a>, wants_result: bool) -> Result<Self> {
        let len = operands.input.len();
        let is_overwritten = steps.me + 2 < steps.size && operands.input.contiguous() == operands.output.contiguous();
        let saved = is_overwritten.then(|| steps.team.call.scratch(len.min(CHUNK_BYTES))).transpose()?;
        Ok(Self { steps, operands, note: Note::new(Kind::Reduce, len), wants_result, saved })
    }

    /// Folds `range` of the others' posts, which are `posted` bytes long, and this rank's input from `offset` on.
    #[inline(always)]
    fn fold(&self, step: Step, posted: usize, range: Range<usize>, offset: usize, out: &Buffer) -> Result<()> {
        let (steps, len) = (self.steps, range.len());
        let mut own = self.operands.input.slice(offset, len);
        if let Some(saved) = &self.saved {
            saved.copy_from(&own);
            own = saved.slice(0, len);
        }
        let [own, out] = [&own, out].map(|buffer| buffer.contiguous().expect("operands are packed"));
        let operand = |member| {
            if member == steps.me { own.cast_const() } else { steps.data(member, step, posted)[range.clone()].as_ptr() }
        };
        // SAFETY: all are `len` bytes long, and `out` is apart from each operand that is used after the first step.
        unsafe { fold(self.operands.reduction, steps.size, operand, out, len) }
    }

    /// A post is a slice of the result for the chunk before, and then the input for this chunk.
    async fn by_slices(self, chunk: usize, chunks: usize) -> Result<()> {
        let (Self { steps, note, wants_result, .. }, Operands { input, output, reduction }) = (&self, self.operands);
        let slice =
            chunk.div_ceil(steps.size).max(MIN_SLICE_BYTES).min(chunk).max(1).next_multiple_of(reduction.unit());
        let posted = slice + chunk;
        let len_of = |index: usize| input.len().saturating_sub(index * chunk).min(chunk);
        let part =
            |member: usize, index| (member * slice).min(len_of(index))..((member + 1) * slice).min(len_of(index));
        let folders = |index| if index < chunks { len_of(index).div_ceil(slice).max(1) } else { 0 };
        let spare = (!wants_result).then(|| steps.team.call.scratch(slice)).transpose()?;
        let mut result = None::<Buffer>;
        for index in 0..=chunks {
            let (step, offset, mine) = (steps.at(index), index * chunk, part(steps.me, index));
            if index < chunks || result.is_some() {
                steps.room(step).await?;
                steps.post(step, *note, posted, |room| {
                    result.take().inspect(|result| result.fill(0, room.part(0, result.len())));
                    for range in [0..mine.start, mine.end..len_of(index)].into_iter().filter(|range| !range.is_empty())
                    {
                        input.fill(offset + range.start, room.part(slice + range.start, range.len()));
                    }
                });
            } else {
                steps.board.reach(step);
            }
            if steps.me < folders(index) {
                steps.posts(0..steps.size, step, *note).await?;
                let out = spare
                    .as_ref()
                    .map_or_else(|| output.slice(offset + mine.start, mine.len()), |spare| spare.slice(0, mine.len()));
                self.fold(step, posted, slice + mine.start..slice + mine.end, offset + mine.start, &out)?;
                result = Some(out);
            }
            if let Some(before) = index.checked_sub(1).filter(|_| *wants_result) {
                steps.posts(0..folders(before), step, *note).await?;
                for member in (0..folders(before)).filter(|&member| member != steps.me) {
                    let theirs = part(member, before);
                    output.write(before * chunk + theirs.start, &steps.data(member, step, posted)[..theirs.len()]);
                }
            }
        }
        Ok(())
    }
}
