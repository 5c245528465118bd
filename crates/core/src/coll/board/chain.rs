//! A long reduction among ranks that share cores, where only the sum of all their work counts.
//!
//! Each chunk passes from the last member to the first, and each combines its own input with what it has read straight
//! into its next post. That goes over the data half as often as folding by slices, in the same order.

use tutti_transport::shm::STAGE_BYTES;

use super::{Kind, Note, Turn};
use crate::Result;
use crate::coll::Operands;

/// Gives the result to `root`, or if there is none, to all.
pub async fn reduce(turn: Turn<'_>, operands: Operands<'_>, root: Option<u32>) -> Result<()> {
    let Operands { input, output, reduction } = operands;
    let (note, chunk) = (Note::new(Kind::Reduce, input.len()), STAGE_BYTES / reduction.unit() * reduction.unit());
    let steps = turn.take_steps(input.len().div_ceil(chunk));
    let (board, me, is_last) = (steps.board, steps.me, steps.me + 1 == steps.size);
    let wants_result = root.is_none_or(|root| root == steps.team.rank);
    let (posts, reader) = if me == 0 { (root != Some(0), root) } else { (true, Some(me as u32 - 1)) };
    let span = |index: usize| (steps.at(index), index * chunk, chunk.min(input.len() - index * chunk));
    let data = |member: usize, index| {
        let (step, _, len) = span(index);
        let theirs = Note(board.note(member, step).expect("it has been waited for"));
        if theirs == note {
            Ok(steps.data(member, step, len))
        } else {
            Err(note.clash(theirs, steps.team.comm_rank(member as u32)))
        }
    };
    // How many chunks this member has passed on, and how many of the result it no longer needs.
    let (mut passed, mut taken) = (0, if wants_result && root != Some(0) { 0 } else { steps.count });
    while passed.min(taken) < steps.count {
        board.reach(steps.at(passed.min(taken)));
        let can_take = || taken < passed && board.note(0, steps.at(taken)).is_some();
        let can_pass = || {
            passed < steps.count
                && (is_last || board.note(me + 1, steps.at(passed)).is_some())
                && (!posts || board.can_post(steps.at(passed)))
        };
        steps.until(|| can_take() || can_pass()).await?;
        if can_take() {
            output.write(span(taken).1, data(0, taken)?);
            taken += 1;
            continue;
        }
        let (step, offset, len) = span(passed);
        if is_last {
            board.post(step, note.0, len, reader, |room| input.fill(offset, room));
        } else {
            let (own, theirs) =
                (input.slice(offset, len).contiguous().expect("operands are packed"), data(me + 1, passed)?);
            // SAFETY: all three are `len` bytes long, and the result goes to the input itself or apart from both.
            let combine = |out| unsafe { reduction.combine_packed(own, theirs.as_ptr(), out, len) };
            if posts {
                board.post_computed(step, note.0, len, reader, combine)?;
            } else {
                combine(output.slice(offset, len).contiguous().expect("operands are packed"))?;
            }
        }
        passed += 1;
    }
    Ok(())
}
