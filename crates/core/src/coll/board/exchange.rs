//! The collectives in which each block has one reader: gather, scatter, alltoall and reduce-scatter.
//!
//! A member posts as far ahead as the board allows, and reads between posts. So ranks that share a core need one turn
//! for several posts, and a rank that only writes does not wait for its readers.

use smallvec::SmallVec;

use super::layout::{Layout, Pattern, Plan};
use super::{Note, Steps, Turn};
use crate::coll::{Blocks, InFlight, Reduction};
use crate::{Buffer, Result};

/// Only a block's two ends know its length, so an exchange takes more steps than any could need.
const MOST_STEPS: usize = 1 << 16;

/// This member's posts, of which it has made those before `next`.
struct Posts<'a, F> {
    steps: Steps<'a>,
    plan: Plan,
    layout: Option<Layout>,
    block: F,
    next: usize,
}

impl<F: Fn(u32) -> Buffer> Posts<'_, F> {
    /// Makes those for which there is room. Returns whether that was all.
    fn advance(&mut self) -> bool {
        let (steps, Some(layout)) = (self.steps, self.layout) else { return true };
        while steps.board.can_post(steps.at(self.next)) {
            self.plan.post(steps.board, steps.at(self.next), (steps.team.rank, layout), self.next, &self.block);
            steps.note_progress();
            self.next += 1;
            if self.next == layout.posts() {
                self.layout = None;
                return true;
            }
        }
        false
    }

    /// Waits for post number `index` of `writer`, and goes on posting meanwhile.
    async fn note_of(&mut self, writer: u32, index: usize) -> Result<Note> {
        let (steps, mut note) = (self.steps, None);
        let has_come = || {
            self.advance();
            note = steps.board.note(writer as usize, steps.at(index));
            note.is_some()
        };
        steps.until(has_come).await?;
        Ok(Note(note.expect("the wait ends with a note")))
    }

    /// For when this member has read all that it wants.
    async fn finish(&mut self) -> Result<()> {
        let steps = self.steps;
        steps.board.reach(steps.first.after(steps.count));
        steps.until(|| self.advance()).await
    }
}

fn plan(turn: &Turn, pattern: Pattern) -> Plan {
    Plan { pattern, size: turn.team.size, is_crowded: turn.is_crowded() }
}

/// Moves each `block` of this member to its reader, and those for it into each writer's `slot`.
/// `own` deals with its own block, while the others travel.
pub async fn exchange(
    turn: Turn<'_>,
    pattern: Pattern,
    block: impl Fn(u32) -> Buffer,
    slot: impl Fn(u32) -> Buffer,
    own: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (plan, steps) = (plan(&turn, pattern), turn.take_steps(MOST_STEPS));
    let (team, me, mut messages) = (steps.team, steps.team.rank, InFlight::default());
    let layout = plan.layout_for(me, |reader| block(reader).len());
    let mut posts = Posts { steps, plan, layout, block: &block, next: 0 };
    posts.advance();
    for reader in plan.readers(me).filter(|&reader| plan.is_message(block(reader).len())) {
        messages.add(team.send(&block(reader), reader)).await?;
    }
    let own = own();
    // The writers whose blocks go on in later posts, each with its layout and the block's length.
    let mut unfinished = SmallVec::<[_; 2]>::new();
    let take = |&(writer, layout, len): &(u32, Layout, usize), index| {
        let post = steps.data(writer as usize, steps.at(index), layout.bytes(index));
        slot(writer).write(index * layout.piece, &post[layout.piece_at(index, plan.place(writer, me), len)]);
    };
    let is_checking = team.call.comm().rank_state().is_checking();
    for writer in plan.writers(me).filter(|&writer| is_checking || !slot(writer).is_empty()) {
        let (note, rank) = (posts.note_of(writer, 0).await?, team.comm_rank(writer));
        if !note.is_of(plan.kind()) {
            return Err(Note::new(plan.kind(), 0).clash(note, rank));
        }
        let layout = plan.layout_of(note);
        let len = layout.len_at(plan.place(writer, me), steps.data(writer as usize, steps.at(0), layout.bytes(0)));
        team.call.comm().check_block(len, &slot(writer), rank)?;
        if plan.is_message(len) {
            messages.add(team.recv(&slot(writer).slice(0, len), writer)).await?;
        } else {
            take(&(writer, layout, len), 0);
            unfinished.extend((len > layout.piece).then_some((writer, layout, len)));
        }
    }
    let mut index = 0;
    while !unfinished.is_empty() {
        index += 1;
        steps.board.reach(steps.at(index));
        for source in &unfinished {
            posts.note_of(source.0, index).await?;
            take(source, index);
        }
        unfinished.retain(|(_, layout, len)| *len > (index + 1) * layout.piece);
    }
    posts.finish().await?;
    // A bad block of this member's own does not hide what has become of the others.
    messages.finish().await.and(own)
}

/// Folds this member's block of everyone's `inputs` into `output`, which is apart from them.
pub async fn reduce_scatter(turn: Turn<'_>, inputs: &Blocks, output: &Buffer, reduction: &Reduction) -> Result<()> {
    let plan = plan(&turn, Pattern::ReduceScatter(reduction.unit()));
    let layout = plan.layout(inputs.longest(), false);
    let steps = turn.take_steps(layout.posts());
    let (me, own) = (steps.team.rank, inputs.block(steps.team.rank));
    let mut posts = Posts { steps, plan, layout: Some(layout), block: |reader| inputs.block(reader), next: 0 };
    for (index, offset) in (0..own.len()).step_by(layout.piece).enumerate() {
        steps.board.reach(steps.at(index));
        for writer in plan.writers(me) {
            let note = posts.note_of(writer, index).await?;
            if note != layout.note {
                return Err(layout.clash(note, steps.team.comm_rank(writer)));
            }
        }
        let len = layout.piece.min(own.len() - offset);
        let [mine, out] = [&own, output].map(|all| all.slice(offset, len).contiguous().expect("operands are packed"));
        let operand = |member: usize| match member as u32 {
            writer if writer == me => mine.cast_const(),
            writer => {
                let piece = layout.piece_at(index, plan.place(writer, me), own.len());
                steps.data(member, steps.at(index), layout.bytes(index))[piece].as_ptr()
            }
        };
        // SAFETY: all are `len` bytes long, and `out` is apart from the rest.
        unsafe { super::reduce::fold(reduction, steps.size, operand, out, len) }?;
    }
    posts.finish().await
}
