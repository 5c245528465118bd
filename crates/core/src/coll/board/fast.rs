//! The fast path of a blocking call with little data: one step on the board, with no future around it.
//!
//! It posts exactly what the general form does, so the ranks of one call may take either.

use std::ops::Range;

use tutti_transport::shm::{Board, Step};

use super::{Kind, Note, SPINS};
use crate::coll::Reduction;
use crate::comm::Channel;
use crate::settings::Forced;
use crate::{Buffer, Comm, Result};

/// Within this, the general forms take one step in any team.
const LONGEST: usize = 512;

/// The board of a communicator that is one team, with no other call under way and room for a post.
pub struct FastPath<'a> {
    comm: &'a Comm,
    board: &'a Board,
    number: u64,
}

impl<'a> FastPath<'a> {
    #[inline(always)]
    pub fn new<T>(comm: &'a Comm, len: usize, forced: &Forced<T>) -> Option<Self> {
        let (number, booking) = (comm.collectives().blocking.calls.get(), &comm.collectives().blocking.booking);
        let board = &booking.boards.get()?.first()?.as_ref()?.board;
        let is_small = len <= LONGEST && board.size() == comm.size() as usize;
        let is_usual = !comm.rank_state().faults.exist.get() && !comm.rank_state().is_checking();
        let is_free = booking.oldest.get() == number && number >= super::CALLS_BEFORE_BOARD;
        (is_small && is_free && is_usual && forced.0.is_none() && board.can_post(Step::first_of(number)))
            .then(|| Self { comm, board, number: comm.collectives().blocking.count_call(comm) })
    }

    #[inline(always)]
    pub fn barrier(self) -> Result<()> {
        let note = Note::new(Kind::Barrier, 0);
        self.post(note, &Buffer::EMPTY);
        self.wait(0..self.board.size(), note)?;
        self.end()
    }

    #[inline(always)]
    pub fn bcast(self, buffer: &Buffer, root: u32) -> Result<()> {
        let note = Note::new(Kind::Bcast, buffer.len());
        if root == self.comm.rank() {
            self.post(note, buffer);
        } else {
            self.wait(root as usize..root as usize + 1, note)?;
            // SAFETY: the post is this long, and stays until the call ends.
            buffer
                .write(0, unsafe { std::slice::from_raw_parts(self.data(root as usize, buffer.len()), buffer.len()) });
        }
        self.end()
    }

    /// `out` has room for as many bytes as `input`, and `reduction` calls no user's function.
    #[inline(always)]
    pub fn allreduce(self, input: &Buffer, out: *mut u8, reduction: &Reduction) -> Result<()> {
        let (note, len, size) = (Note::new(Kind::Reduce, input.len()), input.len(), self.board.size());
        self.post(note, input);
        // The line of a post belongs to its readers by now, so this rank's operand is cheaper from a copy.
        let mut own = std::mem::MaybeUninit::<[u8; LONGEST]>::uninit();
        // SAFETY: the input is no longer than the copy.
        unsafe { input.read(0, own.as_mut_ptr().cast(), len) };
        self.wait(0..size, note)?;
        let operand =
            |member| if member == self.comm.rank() as usize { own.as_ptr().cast() } else { self.data(member, len) };
        // SAFETY: each operand is `len` bytes long and apart from `out`.
        unsafe { super::reduce::fold(reduction, size, operand, out, len) }?;
        self.end()
    }

    #[inline(always)]
    fn post(&self, note: Note, data: &Buffer) {
        self.board.post(Step::first_of(self.number), note.0, data.len(), |room| data.fill(0, room));
    }

    #[inline(always)]
    fn data(&self, member: usize, len: usize) -> *const u8 {
        self.board.data(member, Step::first_of(self.number), len)
    }

    #[inline(always)]
    fn wait(&self, mut members: Range<usize>, note: Note) -> Result<()> {
        let (step, me, is_everyone) = (Step::first_of(self.number), self.comm.rank() as usize, members.len() > 1);
        let spins = if self.comm.rank_state().may_spin() { SPINS } else { 0 };
        if note.find(self.board, step, &mut members, me, spins) != Some(Ok(())) {
            self.wait_longer(members, note)?;
        }
        if is_everyone {
            self.board.all_posted(step);
        }
        Ok(())
    }

    #[inline(never)]
    fn wait_longer(&self, mut members: Range<usize>, note: Note) -> Result<()> {
        let (comm, mut outcome) = (self.comm, None);
        let abandonment = || {
            comm.rank_state()
                .engine
                .borrow()
                .abandonment(comm.context(Channel::Collective), comm.collectives().blocking.tag_of(self.number))
        };
        comm.rank_state().wait_until(|| {
            let found = note.find(self.board, Step::first_of(self.number), &mut members, comm.rank() as usize, 0);
            outcome = found
                .map(|found| found.map_err(|theirs| note.clash(theirs, members.start as u32)))
                .or_else(|| abandonment().map(Err));
            outcome.is_some()
        });
        outcome.unwrap_or(Ok(())).inspect_err(|error| {
            comm.collectives().blocking.calls.set(self.number);
            comm.refuse(error);
        })
    }

    #[inline(always)]
    fn end(self) -> Result<()> {
        self.comm.collectives().blocking.booking.end(self.number);
        self.comm.rank_state().count_fast_call();
        Ok(())
    }
}
