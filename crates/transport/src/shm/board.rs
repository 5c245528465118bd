//! Boards: where a team of one node's members post data for each other, without messages.
//!
//! Each member writes only its own slate, and the team moves through numbered steps together. A post
//! is one line, with its data if that is short. It stays until every member has moved past its step.

use std::cell::{Cell, UnsafeCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use bytemuck::{Pod, Zeroable};

use super::arena::{Apart, Arena};
use super::bell::Bell;
use super::writer::Writer;
use crate::Room;

/// The most data in one post.
pub const STAGE_BYTES: usize = 64 << 10;
/// How many steps a member may run ahead.
const DEPTH: usize = 8;
const INLINE_BYTES: usize = 48;
const PART_BITS: u32 = 24;
const ANYONE: usize = usize::MAX;

/// A part of a collective call. Steps wrap, so they are compared by their difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step(u64);

impl Step {
    /// Numbering steps by call lets a member that gives a call up rejoin at the next.
    #[inline(always)]
    pub fn first_of(call: u64) -> Self {
        Self(call.wrapping_add(1) << PART_BITS)
    }

    #[inline(always)]
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    #[inline(always)]
    fn slot(self) -> usize {
        // Short calls in a row leave each other's slots alone.
        (self.0 >> PART_BITS).wrapping_mul(3).wrapping_add(self.0) as usize % DEPTH
    }

    #[inline(always)]
    fn is_after(self, other: Self) -> bool {
        self.0.wrapping_sub(other.0) as i64 > 0
    }
}

#[repr(C, align(128))]
struct Post {
    step: AtomicU64,
    note: AtomicU64,
    inline: UnsafeCell<[u8; INLINE_BYTES]>,
}

#[repr(C, align(4096))]
struct Stage(UnsafeCell<[u8; STAGE_BYTES]>);

/// One member's part of a board.
#[repr(C)]
pub(super) struct Slate {
    /// The owner reads no post of an earlier step any more.
    reached: Apart<AtomicU64>,
    /// The member whose post the owner last waited for, or [`ANYONE`].
    awaited: Apart<AtomicUsize>,
    posts: [Post; DEPTH],
    stages: [Stage; DEPTH],
}

/// Which slate a member brings to a board.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Seat {
    member: u32,
    slate: u32,
    /// Added to the steps written there, so that they keep rising when a slate serves one board after another.
    base: u64,
}

impl Seat {
    /// Stands for a member that has no slate left.
    pub const NONE: Self = Self { member: u32::MAX, slate: 0, base: 0 };

    pub fn is_none(&self) -> bool {
        self.member == Self::NONE.member
    }
}

/// The references last as long as [`Board::arena`].
struct Place {
    slate: &'static Slate,
    bell: &'static Bell,
    base: u64,
}

impl Place {
    #[inline(always)]
    fn reached(&self) -> Step {
        // Pairs with the release in `Board::reach`.
        Step(self.slate.reached.0.load(Acquire).wrapping_sub(self.base))
    }

    #[inline(always)]
    fn data(&self, step: Step, len: usize) -> *mut u8 {
        assert!(len <= STAGE_BYTES);
        let slot = step.slot();
        if len <= INLINE_BYTES {
            self.slate.posts[slot].inline.get().cast()
        } else {
            self.slate.stages[slot].0.get().cast()
        }
    }
}

/// One member's view of a board. Members are numbered by their order in the team.
pub struct Board {
    places: Vec<Place>,
    me: usize,
    seat: Seat,
    /// The step of the post in each slot.
    posted: [Cell<Step>; DEPTH],
    /// Every member is known to have reached this step.
    floor: Cell<Step>,
    writer: Writer,
    _arena: Rc<Arena>,
}

impl Board {
    /// The number of members.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.places.len()
    }

    /// Says that this member reads no post before `step` any more.
    #[inline(always)]
    pub fn reach(&self, step: Step) {
        let mine = &self.places[self.me];
        mine.slate.reached.0.store(step.0.wrapping_add(mine.base), Release);
        for place in self.places.iter().filter(|place| place.bell.is_set()) {
            // Waking every sleeper for every post would be quadratic.
            if [self.me, ANYONE].contains(&place.slate.awaited.0.load(Relaxed)) {
                place.bell.ring();
            }
        }
    }

    /// Says whose next step should wake this member, if it sleeps: that of `member`, or else anyone's.
    #[inline]
    pub fn await_member(&self, member: Option<usize>) {
        self.places[self.me].slate.awaited.0.store(member.unwrap_or(ANYONE), Relaxed);
    }

    /// Notes that every member has posted at `step`, and so is through with the steps before.
    #[inline(always)]
    pub fn all_posted(&self, step: Step) {
        self.floor.set(step);
    }

    /// Whether everyone is through with the post that one at `step` would replace.
    #[inline(always)]
    pub fn can_post(&self, step: Step) -> bool {
        self.have_passed(self.posted[step.slot()].get())
    }

    #[inline(always)]
    fn have_passed(&self, step: Step) -> bool {
        if !self.floor.get().is_after(step) {
            self.raise_floor();
        }
        self.floor.get().is_after(step)
    }

    #[inline(never)]
    fn raise_floor(&self) {
        self.await_member(None);
        let lowest =
            self.places.iter().map(Place::reached).reduce(|low, step| if low.is_after(step) { step } else { low });
        self.floor.set(lowest.filter(|lowest| lowest.is_after(self.floor.get())).unwrap_or(self.floor.get()));
    }

    /// Posts `note`, and `len` bytes that `fill` writes. [`Self::can_post`] must have said yes.
    #[inline(always)]
    pub fn post(&self, step: Step, note: u64, len: usize, fill: impl FnOnce(Room)) {
        let mine = &self.places[self.me];
        assert!(self.floor.get().is_after(self.posted[step.slot()].replace(step)));
        self.writer.write(mine.data(step, len), len, fill);
        let post = &mine.slate.posts[step.slot()];
        post.note.store(note, Relaxed);
        // Pairs with the acquire in `note`.
        post.step.store(step.0.wrapping_add(mine.base), Release);
        self.reach(step);
    }

    /// The note that `member` posted at `step`, once it has.
    #[inline(always)]
    pub fn note(&self, member: usize, step: Step) -> Option<u64> {
        let place = &self.places[member];
        let post = &place.slate.posts[step.slot()];
        (post.step.load(Acquire) == step.0.wrapping_add(place.base)).then(|| post.note.load(Relaxed))
    }

    /// The `len` bytes that `member` posted at `step`. They can be read from when [`Self::note`] shows the
    /// post until this member reaches a later step.
    #[inline(always)]
    pub fn data(&self, member: usize, step: Step, len: usize) -> *const u8 {
        self.places[member].data(step, len)
    }
}

/// A member's stock of slates.
pub struct Boards {
    arena: Rc<Arena>,
    free: Vec<Seat>,
    /// Closed boards on which others may still be reading.
    closing: Vec<Board>,
}

impl Boards {
    /// # Safety
    /// There must be no other stock for this member of this arena's memory.
    pub unsafe fn new(arena: Rc<Arena>, member: u32) -> Self {
        let free = (0..arena.geometry().boards).rev().map(|slate| Seat { member, slate, base: 0 }).collect();
        Self { arena, free, closing: Vec::new() }
    }

    /// A stock with no seats.
    pub fn none(arena: Rc<Arena>) -> Self {
        Self { arena, free: Vec::new(), closing: Vec::new() }
    }

    /// A seat for a new board; [`Seat::NONE`] if open boards hold them all; `None` to wait for a closing one.
    /// So the answer does not depend on timing.
    pub fn reserve(&mut self) -> Option<Seat> {
        let is_read = |board: &mut Board| board.posted.iter().all(|step| board.have_passed(step.get()));
        self.free.extend(self.closing.extract_if(.., is_read).map(|board| board.seat));
        self.free.pop().or(self.closing.is_empty().then_some(Seat::NONE))
    }

    /// Takes back a seat with which no board was opened.
    pub fn release(&mut self, seat: Seat) {
        self.free.extend(Some(seat).filter(|seat| !seat.is_none()));
    }

    /// The board of the team whose members reserved `seats`, for the member at index `me`.
    pub fn open(&self, seats: &[Seat], me: usize) -> Board {
        // SAFETY: the board keeps the memory mapped, and no reference leaves it with this lifetime.
        let memory: &'static Arena = unsafe { &*Rc::as_ptr(&self.arena) };
        let place = |seat: &Seat| Place {
            slate: memory.slate(seat.member, seat.slate),
            bell: memory.bell(seat.member),
            base: seat.base,
        };
        Board {
            places: seats.iter().map(place).collect(),
            me,
            seat: seats[me],
            posted: std::array::from_fn(|_| Cell::new(Step(0))),
            floor: Cell::new(Step(1)),
            writer: Writer::default(),
            _arena: self.arena.clone(),
        }
    }

    /// Leaves `board`, on which no member will use `end` or any later step.
    pub fn close(&mut self, mut board: Board, end: Step) {
        board.reach(end);
        board.seat.base = board.seat.base.wrapping_add(end.0);
        self.closing.push(board);
    }
}
