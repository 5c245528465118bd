//! Collectives of a team inside a host, on a board in shared memory.
//!
//! A communicator's teams get their boards at its third call or first reduction. A team in which some member has no room
//! for one keeps to messages. Calls use the boards one after the other, in the order in which they began.

mod chain;
mod exchange;
mod fast;
mod layout;
mod moves;
mod reduce;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::task::{Context, Poll};

use bytemuck::{Pod, Zeroable};
use tutti_transport::Room;
use tutti_transport::shm::{Board, Seat, Step};

pub(super) use exchange::{exchange, reduce_scatter};
pub use fast::FastPath;
pub(super) use layout::Pattern;
pub(super) use moves::{allgather, arrive, barrier, bcast};
pub(super) use reduce::{LONGEST_UNIT, reduce};

use super::call::Order;
use super::{Call, Team};
use crate::rank_state::RankState;
use crate::settings::Switch;
use crate::task::{Parked, until};
use crate::{Class, Comm, Error, Request, Result, Status};

/// A communicator that is made for a call or two is not worth a board.
pub(super) const CALLS_BEFORE_BOARD: u64 = 2;
/// How often a blocking call looks at a post before it sees to other things.
const SPINS: u32 = 64;

/// The boards of an order of calls, and whose turn it is.
#[derive(Default)]
pub(super) struct Booking {
    setup: OnceCell<Request>,
    /// For each of this rank's teams inside its host. A team has none if some member had no room.
    boards: OnceCell<Box<[Option<TeamBoard>]>>,
    /// The number of the first call that has not ended.
    oldest: Cell<u64>,
    /// Some of the later calls, by number.
    later: RefCell<BTreeMap<u64, Later>>,
}

struct TeamBoard {
    board: Board,

    /// The latest call that has used it, and that call's first step that has not been given out.
    used: Cell<(u64, Step)>,
}

/// A call whose turn has not come.
enum Later {
    /// It did without the board.
    Ended,
    Waiting(Parked),
}

impl Order {
    /// Starts to agree on the boards, unless that has begun.
    #[cold]
    pub fn begin_booking(&self, comm: &Comm) {
        if !comm.is_inter() && comm.rank_state().settings.boards == Switch::On {
            self.booking.setup.get_or_init(|| set_up(comm, self));
        }
    }
}

impl Booking {
    pub fn oldest(&self) -> u64 {
        self.oldest.get()
    }

    /// Passes the turn on, if call `number` had it.
    #[inline(always)]
    pub fn end(&self, number: u64) {
        if number != self.oldest.get() || !self.later.borrow().is_empty() {
            self.end_among_others(number);
        } else {
            self.oldest.set(number + 1);
        }
        if self.oldest.get() > number {
            let boards = self.boards.get().into_iter().flatten().flatten();
            boards.for_each(|team| team.board.reach(Step::first_of(self.oldest.get())));
        }
    }

    /// The same for a call on the fast path, which has the turn and knows the one `board`.
    #[inline(always)]
    fn end_alone(&self, number: u64, board: &Board) {
        if self.later.borrow().is_empty() {
            self.oldest.set(number + 1);
            board.reach(Step::first_of(number + 1));
        } else {
            self.end(number);
        }
    }

    #[cold]
    fn end_among_others(&self, number: u64) {
        let mut later = self.later.borrow_mut();
        later.insert(number, Later::Ended);
        while let Some(call) = later.remove(&self.oldest.get()) {
            match call {
                Later::Ended => self.oldest.update(|oldest| oldest + 1),
                Later::Waiting(task) => task.wake(),
            }
        }
    }

    /// Lets the task of call `number` rest until its turn, if it may be parked.
    #[inline(never)]
    fn park(&self, number: u64, context: &Context) {
        if number > self.oldest.get()
            && let Some(task) = Parked::of(context)
        {
            self.later.borrow_mut().insert(number, Later::Waiting(task));
        }
    }

    pub fn close(&mut self, rank_state: &RankState) {
        for team in self.boards.take().into_iter().flatten().flatten() {
            rank_state.boards.borrow_mut().close(team.board, Step::first_of(self.oldest.get()));
        }
    }
}

/// Agrees on the boards. This is a task of its own, so that a call that is given up cannot leave it half done.
fn set_up(comm: &Comm, order: &Order) -> Request {
    let work = Call::for_setup(comm, order).perform(async |call| {
        let mut boards = Vec::new();
        for team in call.levels().await?.iter().filter(|team| team.board.is_some() && team.size > 1) {
            boards.push(open(team).await);
        }
        call.order().booking.boards.get_or_init(|| boards.into());
        call.comm().rank_state().has_moved.set(true);
        Ok(())
    });
    Request::task(comm.rank_state(), async { Status::from(work.await) })
}

/// What a member brings to a new board.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    seat: Seat,
    is_crowded: u64,
}

/// A board for `team`, if every member has room for one.
async fn open(team: &Team<'_>) -> Option<TeamBoard> {
    let (rank_state, mut seat) = (team.call.comm().rank_state(), None);
    until(|| {
        seat = rank_state.boards.borrow_mut().reserve();
        // A dead rank never lets go of a board.
        seat.is_some() || rank_state.faults.exist.get()
    })
    .await;
    let seat = seat.unwrap_or(Seat::NONE);
    let is_crowded = rank_state.engine.borrow().neighbours().is_crowded().into();
    let entries = team.allgather_value(Entry { seat, is_crowded }).await.ok();
    let Some(entries) = entries.filter(|entries| !entries.iter().any(|entry| entry.seat.is_none())) else {
        rank_state.boards.borrow_mut().release(seat);
        return None;
    };
    let seats = Vec::from_iter(entries.iter().map(|entry| entry.seat));
    // A member takes its host to be crowded while others are still starting.
    let is_crowded = entries.iter().all(|entry| entry.is_crowded != 0);
    let board = rank_state.boards.borrow_mut().open(&seats, team.rank as usize, is_crowded);
    Some(TeamBoard { board, used: Cell::new((0, Step::first_of(0))) })
}

/// The right to run one operation on a team's board.
///
/// It tells nothing that could differ between members, such as whether this rank may spin. So an operation takes its
/// steps by its arguments alone, and whatever it then leaves out, the next one starts at the same step on every member.
pub(super) struct Turn<'a> {
    team: &'a Team<'a>,
    board: &'a TeamBoard,
    number: u64,
}

impl<'a> Turn<'a> {
    #[inline(always)]
    fn size(&self) -> usize {
        self.team.size as usize
    }

    /// All the members get the same answer.
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.board.board.is_crowded()
    }

    #[inline(always)]
    fn take_steps(self, count: usize) -> Steps<'a> {
        let Self { team, board: TeamBoard { board, used }, number } = self;
        let first = if used.get().0 == number { used.get().1 } else { Step::first_of(number) };
        used.set((number, first.after(count)));
        Steps { team, board, me: team.rank as usize, size: team.size as usize, first, count }
    }
}

/// The steps of one operation on a board.
#[derive(Clone, Copy)]
struct Steps<'a> {
    team: &'a Team<'a>,
    board: &'a Board,
    me: usize,
    size: usize,
    first: Step,
    count: usize,
}

/// Waits for this call's turn on the board of `team`. All its members get the same answer.
///
/// A reduction asks `at_once`, since it gains the most from a board.
#[inline(always)]
pub(super) fn turn<'a>(team: &'a Team<'a>, at_once: bool) -> impl Future<Output = Result<Option<Turn<'a>>>> {
    std::future::poll_fn(move |context| {
        let (call, booking) = (team.call, &team.call.order().booking);
        let number = call.number().filter(|&number| at_once || number >= CALLS_BEFORE_BOARD);
        let Some((number, index)) = number.zip(team.board) else { return Poll::Ready(Ok(None)) };
        if booking.boards.get().is_none() {
            call.order().begin_booking(call.comm());
        }
        match booking.boards.get().map(|boards| &boards[index]) {
            Some(None) => Poll::Ready(Ok(None)),
            Some(Some(board)) if booking.oldest.get() == number => Poll::Ready(Ok(Some(Turn { team, board, number }))),
            _ => {
                call.check()?;
                booking.park(number, context);
                Poll::Pending
            }
        }
    })
}

#[inline(always)]
fn pending_unless_abandoned<T>(call: &Call) -> Poll<Result<T>> {
    call.check().map_or_else(|error| Poll::Ready(Err(error)), |()| Poll::Pending)
}

/// What goes with every post, so that ranks which disagree find out: the kind of call, and its length in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Note(u64);

#[derive(Clone, Copy)]
enum Kind {
    Barrier,
    Arrival,
    Bcast,
    Allgather,
    Gather,
    Scatter,
    Alltoall,
    Reduce,
    ReduceScatter,
}

impl Note {
    const KIND_BITS: u32 = 4;

    #[inline(always)]
    fn new(kind: Kind, bytes: usize) -> Self {
        Self((bytes as u64) << Self::KIND_BITS | kind as u64)
    }

    #[inline(always)]
    fn bytes(self) -> usize {
        (self.0 >> Self::KIND_BITS) as usize
    }

    #[inline(always)]
    fn is_of(self, kind: Kind) -> bool {
        self.0 % (1 << Self::KIND_BITS) == kind as u64
    }

    /// Takes `members` off the range as their posts at `step` show up, looking again up to `spins` times. Ends with
    /// nothing if the first one left has not posted, and with its note if that is not this one.
    #[inline(always)]
    fn find(
        self,
        board: &Board,
        step: Step,
        members: &mut Range<usize>,
        me: usize,
        mut spins: u32,
    ) -> Option<Result<(), Self>> {
        while members.start < members.end {
            match if members.start == me { Some(self.0) } else { board.note(members.start, step) } {
                Some(theirs) if theirs == self.0 => members.start += 1,
                Some(theirs) => return Some(Err(Self(theirs))),
                None if spins == 0 => {
                    board.await_member(Some(members.start));
                    return None;
                }
                None => {
                    spins -= 1;
                    std::hint::spin_loop();
                }
            }
        }
        Some(Ok(()))
    }

    #[cold]
    fn clash(self, theirs: Self, rank: u32) -> Error {
        let (ours, theirs, differences) = (self.0 >> Self::KIND_BITS, theirs.0 >> Self::KIND_BITS, self.0 ^ theirs.0);
        if differences % (1 << Self::KIND_BITS) != 0 {
            return Error::new(Class::Other, format_args!("rank {rank} is in another kind of collective call"));
        }
        let class = if theirs > ours { Class::Truncate } else { Class::Other };
        Error::new(class, format_args!("rank {rank} has {theirs} bytes in this call, where this rank has {ours}"))
    }
}

impl Steps<'_> {
    #[inline(always)]
    fn at(self, index: usize) -> Step {
        assert!(index < self.count, "an operation keeps to its own steps");
        self.first.after(index)
    }

    /// Waits until this rank may post at `step`.
    #[inline(always)]
    fn room(self, step: Step) -> impl Future<Output = Result<()>> {
        std::future::poll_fn(move |_| {
            if self.board.can_post(step) { Poll::Ready(Ok(())) } else { pending_unless_abandoned(self.team.call) }
        })
    }

    /// Waits for `is_ready`, which looks at the posts or the steps of any members.
    #[inline(always)]
    fn until(self, mut is_ready: impl FnMut() -> bool) -> impl Future<Output = Result<()>> {
        let mut spins = 0..if self.team.call.may_spin() { SPINS } else { 0 };
        std::future::poll_fn(move |_| {
            while !is_ready() {
                if spins.next().is_none() {
                    self.board.await_member(None);
                    return pending_unless_abandoned(self.team.call);
                }
                std::hint::spin_loop();
            }
            self.note_progress();
            Poll::Ready(Ok(()))
        })
    }

    #[inline(always)]
    fn note_progress(self) {
        self.team.call.comm().rank_state().has_moved.set(true);
    }

    /// Posts for everyone. After this, the posts of earlier steps must not be read.
    #[inline(always)]
    fn post(self, step: Step, note: Note, len: usize, fill: impl FnOnce(Room)) {
        self.post_for(None, step, note, len, fill);
    }

    /// The same for `reader` alone, if there is one.
    #[inline(always)]
    fn post_for(self, reader: Option<u32>, step: Step, note: Note, len: usize, fill: impl FnOnce(Room)) {
        self.note_progress();
        self.board.post(step, note.0, len, reader, fill);
        self.board.reach(step);
    }

    /// Waits for the posts of `members` at `step`. This rank's own counts as there.
    #[inline(always)]
    fn posts(self, mut members: Range<usize>, step: Step, note: Note) -> impl Future<Output = Result<()>> {
        let (call, is_everyone) = (self.team.call, members.len() == self.size);
        let mut spins = if call.may_spin() { SPINS } else { 0 };
        std::future::poll_fn(move |_| {
            let Some(found) = note.find(self.board, step, &mut members, self.me, std::mem::take(&mut spins)) else {
                return pending_unless_abandoned(call);
            };
            found.map_err(|theirs| note.clash(theirs, self.team.comm_rank(members.start as u32)))?;
            if is_everyone {
                self.board.all_posted(step);
            }
            self.note_progress();
            Poll::Ready(Ok(()))
        })
    }

    /// What `member` posted at `step`, which [`Self::posts`] has seen. It is `len` bytes long.
    #[inline(always)]
    fn data(&self, member: usize, step: Step, len: usize) -> &[u8] {
        // SAFETY: the post stays as it is until this rank reaches a later step, and callers keep no slice that long.
        unsafe { std::slice::from_raw_parts(self.board.data(member, step, len), len) }
    }
}
