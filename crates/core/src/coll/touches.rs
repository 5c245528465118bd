//! Under `TUTTI_CHECK`: finding that the program has written to the buffers of a collective which is under way.
//!
//! The call does nothing until the next progress, so a write before that shows in any buffer. So does one between its end
//! and the program's wait. While data moves, only what is sent can be watched.

use std::cell::Cell;
use std::rc::Rc;

use super::{Call, Collective, Terms, body};
use crate::task::next_progress;
use crate::{Buffer, Request, Result, Status, fail};

fn checksums(buffers: &[Buffer]) -> u64 {
    buffers.iter().fold(0, |sum, buffer| sum.rotate_left(1) ^ buffer.checksum())
}

fn check(buffers: &[Buffer], sum: u64) -> Result<()> {
    if checksums(buffers) != sum {
        fail!(Buffer, "a buffer of a nonblocking collective was changed before its request was complete");
    }
    Ok(())
}

#[cold]
pub(super) fn start<C: Collective>(call: Call, operation: Rc<C>) -> Request {
    let (Terms { sent, received, .. }, rank_state) = (operation.terms(), call.comm().rank_state().clone());
    let (buffers, at_end) = (Rc::new([sent, received]), Rc::new(Cell::new(None)));
    let check_all =
        |buffers: &[Vec<Buffer>; 2], sums: [u64; 2]| (0..2).try_for_each(|side| check(&buffers[side], sums[side]));
    let (kept, sums) = (buffers.clone(), at_end.clone());
    let work = call.perform(async move |call| {
        let at_start = buffers.each_ref().map(|side| checksums(side));
        next_progress().await;
        // The other ranks get their data all the same.
        let untouched = check_all(&buffers, at_start);
        body(&*operation, call).await?;
        at_end.set(Some([at_start[0], checksums(&buffers[1])]));
        Ok(untouched)
    });
    let request = Request::task(&rank_state, async move { Status::from(work.await.flatten()) });
    request.set_last_check(move || sums.get().map_or(Ok(()), |sums| check_all(&kept, sums)));
    request
}
