//! The fast path of a blocking call with little data: one step on the board, with no future around it.
//!
//! It posts exactly what the general form does, so the ranks of one call may take either.

use std::mem::MaybeUninit;
use std::ops::Range;

use tutti_transport::shm::{Board, Step};

use super::layout::{Pattern, Plan};
use super::moves::SHORTEST_CHUNK;
use super::reduce::{Folding, fold};
use super::{Kind, Note, SPINS};
use crate::coll::Reduction;
use crate::coll::hierarchy::MOST_MEMBERS;
use crate::comm::Channel;
use crate::{Buffer, Comm, Error, Result, Settings};

/// Within this, the general forms need not cut a block.
const LONGEST: usize = SHORTEST_CHUNK;

/// The board of a communicator that is one team, with no other call under way and room for a post.
///
/// Each method does the whole of a call whose arguments are good, or else gives nothing and has done nothing. An own
/// block that is `None` is in place. A gather, a scatter or an alltoall must not be
/// [empty](crate::coll::Collective::is_empty), since other ranks may skip it.
pub struct FastPath<'a> {
    comm: &'a Comm,
    board: &'a Board,
    number: u64,
}

impl<'a> FastPath<'a> {
    #[inline(always)]
    pub fn of(comm: &'a Comm) -> Option<Self> {
        let (number, booking) = (comm.collectives().blocking.calls.get(), &comm.collectives().blocking.booking);
        let board = &booking.boards.get()?.first()?.as_ref()?.board;
        let is_usual = !comm.rank_state().faults.exist.get() && !comm.rank_state().is_checking();
        let is_free = booking.oldest.get() == number && number >= super::CALLS_BEFORE_BOARD;
        (board.size() == comm.size() as usize && is_free && is_usual && board.can_post(Step::first_of(number)))
            .then_some(Self { comm, board, number })
    }

    #[inline(always)]
    pub fn rank(&self) -> u32 {
        self.comm.rank()
    }

    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.comm.size()
    }

    #[inline(always)]
    pub fn comm(&self) -> &'a Comm {
        self.comm
    }

    #[inline(always)]
    pub fn is_reproducible(&self) -> bool {
        self.settings().reproducible == crate::settings::Switch::On
    }

    #[inline(always)]
    fn settings(&self) -> &Settings {
        &self.comm.rank_state().settings
    }

    #[inline(always)]
    fn longest(&self, block: impl Fn(u32) -> Buffer) -> usize {
        (0..self.size()).fold(0, |longest, rank| longest.max(block(rank).len()))
    }

    /// Takes the call's place in the order, and runs `body`. If that fails, so does the call on the other ranks.
    #[inline(always)]
    fn perform(&self, body: impl FnOnce() -> Result<()>) -> Option<Result<()>> {
        let order = &self.comm.collectives().blocking;
        order.count_call(self.comm);
        if let Err(error) = body() {
            return Some(Err(give_up(self.comm, self.number, error)));
        }
        order.booking.end_alone(self.number, self.board);
        self.comm.rank_state().count_fast_call();
        Some(Ok(()))
    }

    #[inline(always)]
    pub fn barrier(self) -> Option<Result<()>> {
        self.settings().barrier.unless_forced()?;
        self.perform(
            #[inline(always)]
            || {
                self.post(Note::new(Kind::Barrier, 0), &Buffer::EMPTY, None);
                self.wait_for_all(Note::new(Kind::Barrier, 0))
            },
        )
    }

    #[inline(always)]
    pub fn bcast(self, buffer: &Buffer, root: u32) -> Option<Result<()>> {
        self.settings().bcast.unless_forced().filter(|()| (1..=LONGEST).contains(&buffer.len()))?;
        let (note, writer) = (Note::new(Kind::Bcast, buffer.len()), root as usize);
        self.perform(
            #[inline(always)]
            || {
                if root == self.rank() {
                    self.post(note, buffer, None);
                } else {
                    self.wait(writer..writer + 1, note)?;
                    buffer.write(0, self.data(writer, buffer.len()));
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    pub fn allgather(self, mine: Option<&Buffer>, slot: impl Fn(u32) -> Buffer) -> Option<Result<()>> {
        self.settings().allgather.unless_forced().filter(|()| (1..=LONGEST).contains(&self.longest(&slot)))?;
        let own = Some(slot(self.rank())).filter(|own| mine.is_none_or(|mine| fills(mine, own)))?;
        let note = Note::new(Kind::Allgather, (0..self.size()).map(|rank| slot(rank).len()).sum());
        self.perform(
            #[inline(always)]
            || {
                self.post(note, mine.unwrap_or(&own), None);
                if let Some(mine) = mine {
                    own.copy_from(mine);
                }
                self.wait_for_all(note)?;
                for member in (0..self.size()).filter(|&member| member != self.rank()) {
                    slot(member).write(0, self.data(member as usize, slot(member).len()));
                }
                Ok(())
            },
        )
    }

    /// The root's part in a gather.
    #[inline(always)]
    pub fn collect(self, mine: Option<&Buffer>, slot: impl Fn(u32) -> Buffer) -> Option<Result<()>> {
        self.settings()
            .gather
            .unless_forced()
            .filter(|()| self.plan(Pattern::Gather(self.rank())).is_uncut(self.longest(&slot)))?;
        let own = Some(slot(self.rank())).filter(|own| mine.is_none_or(|mine| fills(mine, own)))?;
        self.perform(
            #[inline(always)]
            || {
                if let Some(mine) = mine {
                    own.copy_from(mine);
                }
                self.read_blocks(Pattern::Gather(self.rank()), slot)
            },
        )
    }

    /// Any other rank's.
    #[inline(always)]
    pub fn contribute(self, mine: &Buffer, root: u32) -> Option<Result<()>> {
        self.settings().gather.unless_forced().filter(|()| self.plan(Pattern::Gather(root)).is_uncut(mine.len()))?;
        self.perform(
            #[inline(always)]
            || {
                self.post(self.plan(Pattern::Gather(root)).layout(mine.len(), false).note, mine, Some(root));
                Ok(())
            },
        )
    }

    /// The root's part in a scatter.
    #[inline(always)]
    pub fn deal(self, block: impl Fn(u32) -> Buffer, mine: Option<&Buffer>) -> Option<Result<()>> {
        self.settings()
            .scatter
            .unless_forced()
            .filter(|()| self.plan(Pattern::Scatter(self.rank())).is_uncut(self.longest(&block)))?;
        let own = Some(block(self.rank())).filter(|own| mine.is_none_or(|mine| fills(own, mine)))?;
        self.perform(
            #[inline(always)]
            || {
                self.post_blocks(Pattern::Scatter(self.rank()), block);
                if let Some(mine) = mine {
                    mine.copy_from(&own);
                }
                Ok(())
            },
        )
    }

    /// Any other rank's.
    #[inline(always)]
    pub fn take(self, mine: &Buffer, root: u32) -> Option<Result<()>> {
        self.settings().scatter.unless_forced().filter(|()| self.plan(Pattern::Scatter(root)).is_uncut(mine.len()))?;
        self.perform(
            #[inline(always)]
            || self.read_block(self.plan(Pattern::Scatter(root)), root, mine),
        )
    }

    #[inline(always)]
    pub fn alltoall(self, block: impl Fn(u32) -> Buffer, slot: impl Fn(u32) -> Buffer) -> Option<Result<()>> {
        let longest = self.longest(&block).max(self.longest(&slot));
        self.settings().alltoall.unless_forced().filter(|()| self.plan(Pattern::Alltoall).is_uncut(longest))?;
        let (mine, own) = (block(self.rank()), slot(self.rank()));
        (fills(&mine, &own) && !(0..self.size()).any(|rank| block(rank).aliases(&slot(rank)))).then_some(())?;
        self.perform(
            #[inline(always)]
            || {
                self.post_blocks(Pattern::Alltoall, block);
                own.copy_from(&mine);
                self.read_blocks(Pattern::Alltoall, slot)
            },
        )
    }

    /// The result goes to `root`, or if there is none, to all. On other ranks, `output` plays no part.
    #[inline(always)]
    pub fn reduce(
        self,
        input: &Buffer,
        output: &Buffer,
        reduction: &Reduction,
        root: Option<u32>,
    ) -> Option<Result<()>> {
        let (note, len, settings) = (Note::new(Kind::Reduce, input.len()), input.len(), self.settings());
        if root.is_some() { settings.reduce.unless_forced() } else { settings.allreduce.unless_forced() }?;
        let wants_result = root.is_none_or(|root| root == self.rank());
        let is_short = (1..=LONGEST).contains(&len)
            && Folding::of(len, self.board.size(), self.board.is_crowded(), root.is_some()) == Folding::Whole;
        let out = output
            .contiguous()
            .filter(|_| is_short && reduction.is_predefined() && (!wants_result || output.len() == len))?;
        self.perform(
            #[inline(always)]
            || {
                if root != Some(self.rank()) {
                    self.post(note, input, root);
                }
                if !wants_result {
                    return Ok(());
                }
                self.wait_for_all(note)?;
                // SAFETY: the posts and the output are as long as the input.
                unsafe { self.fold(input, |member| self.data(member, len).as_ptr(), out, reduction) }
            },
        )
    }

    /// `len_of` gives each rank's share, and `input` the vector that is as long as they are together.
    #[inline(always)]
    pub fn reduce_scatter(
        self,
        input: impl FnOnce(usize) -> Buffer,
        len_of: impl Fn(u32) -> usize,
        output: &Buffer,
        reduction: &Reduction,
    ) -> Option<Result<()>> {
        self.settings().reduce_scatter.unless_forced().filter(|()| reduction.is_predefined())?;
        let (me, mut starts, mut longest) = (self.rank(), [0_u32; MOST_MEMBERS as usize + 1], 0);
        for rank in 0..self.size() {
            longest = Some(longest.max(len_of(rank))).filter(|&longest| longest <= LONGEST)?;
            starts[rank as usize + 1] = starts[rank as usize] + len_of(rank) as u32;
        }
        let out = output.contiguous().filter(|_| longest > 0 && output.len() == len_of(me))?;
        let input = input(starts[self.size() as usize] as usize);
        let share = |rank: u32| input.slice(starts[rank as usize] as usize, len_of(rank));
        let plan = self.plan(Pattern::ReduceScatter(reduction.unit()));
        let layout = plan.layout(longest, false);
        let piece = |writer: usize| {
            self.data(writer, layout.bytes(0))[layout.piece_at(0, plan.place(writer as u32, me), output.len())].as_ptr()
        };
        self.perform(
            #[inline(always)]
            || {
                plan.post(self.board, self.step(), (me, layout), 0, share);
                for writer in plan.writers(me) {
                    let note = self.note_of(writer as usize)?;
                    if note != layout.note {
                        return Err(layout.clash(note, writer));
                    }
                }
                self.board.all_posted(self.step());
                // SAFETY: the pieces and the output are as long as this rank's share.
                unsafe { self.fold(&share(me), piece, out, reduction) }
            },
        )
    }

    #[inline(always)]
    fn post_blocks(&self, pattern: Pattern, block: impl Fn(u32) -> Buffer) {
        let (plan, me) = (self.plan(pattern), self.rank());
        let layout = plan.layout_for(me, |reader| block(reader).len()).expect("a team has several members");
        plan.post(self.board, self.step(), (me, layout), 0, block);
    }

    #[inline(always)]
    fn read_blocks(&self, pattern: Pattern, slot: impl Fn(u32) -> Buffer) -> Result<()> {
        let mut has_seen_all = true;
        for writer in (0..self.size()).filter(|&writer| writer != self.rank()) {
            self.read_block(self.plan(pattern), writer, &slot(writer))?;
            has_seen_all &= !slot(writer).is_empty();
        }
        if has_seen_all {
            self.board.all_posted(self.step());
        }
        Ok(())
    }

    /// A block that fits a short `slot` is all in its writer's first post.
    #[inline(always)]
    fn read_block(&self, plan: Plan, writer: u32, slot: &Buffer) -> Result<()> {
        if slot.is_empty() {
            return Ok(());
        }
        let note = self.note_of(writer as usize)?;
        if !note.is_of(plan.kind()) {
            return Err(Note::new(plan.kind(), 0).clash(note, writer));
        }
        let (layout, place) = (plan.layout_of(note), plan.place(writer, self.rank()));
        let post = self.data(writer as usize, layout.bytes(0));
        let len = layout.len_at(place, post);
        self.comm.check_block(len, slot, writer)?;
        slot.write(0, &post[layout.piece_at(0, place, len)]);
        Ok(())
    }

    /// Folds the others' `operand`s and this rank's `own` into `out`.
    ///
    /// # Safety
    /// All are as long as `own`, and the others' are apart from `out`.
    #[inline(always)]
    unsafe fn fold(
        &self,
        own: &Buffer,
        operand: impl Fn(usize) -> *const u8,
        out: *mut u8,
        reduction: &Reduction,
    ) -> Result<()> {
        let (size, me, len) = (self.board.size(), self.rank() as usize, own.len());
        let with = |mine: *const u8| {
            // SAFETY: `mine` is apart from `out`, or is `out` and one of the last two operands.
            unsafe { fold(reduction, size, |member| if member == me { mine } else { operand(member) }, out, len) }
        };
        // This rank's post belongs to its readers' caches by now, so even a copy of the input is cheaper.
        match own.contiguous() {
            Some(mine) if mine.addr().abs_diff(out.addr()) >= len || mine == out && me + 2 >= size => with(mine),
            _ => with_copy(own, with),
        }
    }

    #[inline(always)]
    fn plan(&self, pattern: Pattern) -> Plan {
        Plan { pattern, size: self.comm.size(), is_crowded: self.board.is_crowded() }
    }

    #[inline(always)]
    fn step(&self) -> Step {
        Step::first_of(self.number)
    }

    #[inline(always)]
    fn post(&self, note: Note, data: &Buffer, reader: Option<u32>) {
        self.board.post(
            self.step(),
            note.0,
            data.len(),
            reader,
            #[inline(always)]
            |room| data.fill(0, room),
        );
    }

    /// What `member` has been seen to post.
    #[inline(always)]
    fn data(&self, member: usize, len: usize) -> &[u8] {
        // SAFETY: the post is this long, and stays until the call ends.
        unsafe { std::slice::from_raw_parts(self.board.data(member, self.step(), len), len) }
    }

    #[inline(always)]
    fn wait_for_all(&self, note: Note) -> Result<()> {
        self.wait(0..self.board.size(), note).inspect(|()| self.board.all_posted(self.step()))
    }

    /// Waits until the other `members` have posted `note`.
    #[inline(always)]
    fn wait(&self, members: Range<usize>, note: Note) -> Result<()> {
        for member in members.filter(|&member| member != self.comm.rank() as usize) {
            let theirs = self.note_of(member)?;
            if theirs != note {
                return Err(note.clash(theirs, member as u32));
            }
        }
        Ok(())
    }

    /// Waits for the post of `member`.
    #[inline(always)]
    fn note_of(&self, member: usize) -> Result<Note> {
        match self.board.note(member, self.step()) {
            Some(note) => Ok(Note(note)),
            None => wait_for(self.comm, self.board, self.number, member),
        }
    }
}

/// Whether a rank's own `block` is as long as its `slot`, and somewhere else.
#[inline(always)]
fn fills(block: &Buffer, slot: &Buffer) -> bool {
    block.len() == slot.len() && !block.aliases(slot)
}

/// Waits for the post of `member` in call `number`.
#[inline(never)]
fn wait_for(comm: &Comm, board: &Board, number: u64, member: usize) -> Result<Note> {
    let (step, mut outcome) = (Step::first_of(number), None);
    for _ in 0..if comm.rank_state().may_spin() { SPINS } else { 0 } {
        if let Some(note) = board.note(member, step) {
            return Ok(Note(note));
        }
        std::hint::spin_loop();
    }
    let (context, tag) = (comm.context(Channel::Collective), comm.collectives().blocking.tag_of(number));
    comm.rank_state().wait_until(|| {
        board.await_member(Some(member));
        let abandonment = || comm.rank_state().engine.borrow().abandonment(context, tag).map(Err);
        outcome = board.note(member, step).map(|note| Ok(Note(note))).or_else(abandonment);
        outcome.is_some()
    });
    outcome.expect("the wait ends with an outcome")
}

#[cold]
fn give_up(comm: &Comm, number: u64, error: Error) -> Error {
    comm.collectives().blocking.calls.set(number);
    comm.refuse(&error);
    error
}

/// Shows `work` a packed copy of a short `operand`. That takes a page of stack, which other calls are spared.
#[inline(never)]
fn with_copy<T>(operand: &Buffer, work: impl FnOnce(*const u8) -> T) -> T {
    #[repr(C, align(64))]
    struct Aligned([u8; LONGEST]);

    let mut copy = MaybeUninit::<Aligned>::uninit();
    assert!(operand.len() <= LONGEST);
    // SAFETY: the operand is no longer than the copy.
    unsafe { operand.read(0, copy.as_mut_ptr().cast(), operand.len()) };
    work(copy.as_ptr().cast())
}
