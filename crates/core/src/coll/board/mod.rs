//! Collectives inside a node, on a board in shared memory.
//!
//! The ranks of a communicator that share a node get a board at their third call or first reduction, if each has a slate left;
//! otherwise they all keep to messages. Calls use the board one after the other, in the order in which they began.

mod moves;
mod reduce;
mod short;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;
use std::task::Poll;

use tutti_transport::Room;
use tutti_transport::shm::{Board, Seat, Step};

pub(super) use moves::{allgather, alltoall, barrier, bcast};
pub(super) use reduce::{LONGEST_UNIT, reduce};
pub(super) use short::Shortcut;

use super::call::Order;
use super::{Call, Team};
use crate::process::Process;
use crate::settings::Switch;
use crate::task::until;
use crate::{Class, Comm, Error, Request, Result, Status};

/// A communicator that is made for a call or two is not worth a board.
pub(super) const CALLS_BEFORE_BOARD: u64 = 2;
/// How often a blocking call looks at a post before it sees to other things.
const SPINS: u32 = 64;

/// The board of an order of calls, and whose turn it is.
#[derive(Default)]
pub(super) struct Booking {
    setup: OnceCell<Request>,
    /// Holds nothing if some rank had no slate.
    board: OnceCell<Option<Board>>,
    /// The number of the first call that has not ended.
    oldest: Cell<u64>,
    /// The later calls that have ended.
    ended: RefCell<BTreeSet<u64>>,
}

impl Order {
    /// Starts to agree on a board, unless that has begun.
    #[cold]
    pub fn begin_booking(&self, comm: &Comm) {
        if !comm.is_inter() && comm.process().settings.boards == Switch::On {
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
        if number != self.oldest.get() || !self.ended.borrow().is_empty() {
            self.end_out_of_order(number);
        } else {
            self.oldest.set(number + 1);
        }
        if let Some(Some(board)) = self.board.get()
            && self.oldest.get() > number
        {
            board.reach(Step::first_of(self.oldest.get()));
        }
    }

    #[cold]
    fn end_out_of_order(&self, number: u64) {
        let mut ended = self.ended.borrow_mut();
        ended.insert(number);
        while ended.remove(&self.oldest.get()) {
            self.oldest.update(|oldest| oldest + 1);
        }
    }

    pub fn close(&mut self, process: &Process) {
        if let Some(Some(board)) = self.board.take() {
            process.boards.borrow_mut().close(board, Step::first_of(self.oldest.get()));
        }
    }
}

/// Agrees on a board. This is a task of its own, so that a call that is given up cannot leave it half done.
fn set_up(comm: &Comm, order: &Order) -> Request {
    let work = Call::for_setup(comm, order).perform(async |call| {
        let boards = &call.comm().process().boards;
        let team = call.placement().nodes().map_or_else(|| Team::whole(call), |nodes| nodes.levels(call, 0).node);
        if !team.is_one_node || team.size == 1 || call.comm().process().carrier.is_some() {
            return Ok(());
        }
        let mut seat = None;
        until(|| {
            seat = boards.borrow_mut().reserve();
            // A dead rank never lets go of a board.
            seat.is_some() || call.comm().process().faults.exist.get()
        })
        .await;
        let seat = seat.unwrap_or(Seat::NONE);
        let seats = team.allgather_value(seat).await.ok().filter(|seats| !seats.iter().any(Seat::is_none));
        if seats.is_none() {
            boards.borrow_mut().release(seat);
        }
        call.order().booking.board.get_or_init(|| Some(boards.borrow().open(&seats?, team.rank as usize)));
        Ok(())
    });
    Request::task(comm.process(), async { Status::from(work.await) })
}

/// A call's use of the board.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    team: &'a Team<'a>,
    board: &'a Board,
    me: usize,
    size: usize,
}

/// Waits for this call's turn on the board of `team`, which is this rank's node. All its members get the same answer.
///
/// A reduction asks `at_once`, so that it rounds in the same way on its first call as on its later ones.
#[inline(always)]
pub(super) fn turn<'a>(team: &'a Team<'a>, at_once: bool) -> impl Future<Output = Result<Option<Turn<'a>>>> {
    std::future::poll_fn(move |_| {
        let (call, booking) = (team.call, &team.call.order().booking);
        let Some(number) = call.number().filter(|&number| at_once || number >= CALLS_BEFORE_BOARD) else {
            return Poll::Ready(Ok(None));
        };
        if booking.board.get().is_none() {
            call.order().begin_booking(call.comm());
        }
        match booking.board.get() {
            Some(None) => Poll::Ready(Ok(None)),
            Some(Some(board)) if booking.oldest.get() == number => {
                Poll::Ready(Ok(Some(Turn { team, board, me: team.rank as usize, size: team.size as usize })))
            }
            _ => pending_unless_abandoned(call),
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
    Bcast,
    Allgather,
    Alltoall,
    Reduce,
}

impl Note {
    const KIND_BITS: u32 = 3;

    #[inline(always)]
    fn new(kind: Kind, bytes: usize) -> Self {
        Self((bytes as u64) << Self::KIND_BITS | kind as u64)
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

impl Turn<'_> {
    /// The number of the call's next step.
    #[inline(always)]
    fn step(self) -> Step {
        self.team.call.next_step()
    }

    /// Waits until this rank may post at `step`.
    #[inline(always)]
    fn room(self, step: Step) -> impl Future<Output = Result<()>> {
        std::future::poll_fn(move |_| {
            if self.board.can_post(step) { Poll::Ready(Ok(())) } else { pending_unless_abandoned(self.team.call) }
        })
    }

    /// After this, the posts of earlier steps must not be read.
    #[inline(always)]
    fn post(self, step: Step, note: Note, len: usize, fill: impl FnOnce(Room)) {
        self.team.call.comm().process().has_moved.set(true);
        self.board.post(step, note.0, len, fill);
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
            call.comm().process().has_moved.set(true);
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
