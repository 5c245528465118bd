//! Boards: where a team of one node's members post data for each other, without messages.
//!
//! Each member writes only its own outbox, and the team moves through numbered steps together. A post
//! is one line, with its data if that is short. It stays until its readers have moved past its step.
//!
//! A team keeps one count of its sleeping members, so a post looks at no bell while all are awake. A process adds itself
//! before it sets its bell, and its short first sleep covers the count as it does the bell.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use bytemuck::{Pod, Zeroable};
use tutti_sys::machine::Machine;

use super::arena::{Arena, Padded};
use super::bell::Bell;
use super::writer::Writer;
use crate::Room;

/// The most data in one post.
pub const STAGE_BYTES: usize = 64 << 10;
/// How many steps a member may run ahead.
pub const DEPTH: usize = 16;
/// Longer data takes another place in its staging buffer in each call, for the reason that a pool [spreads](super::pool).
const SPREAD_BYTES: usize = 2048;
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
    pub fn after(self, steps: usize) -> Self {
        Self(self.0.wrapping_add(steps as u64))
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

/// The data of one member's posts, where it is too long for their own lines.
#[repr(C, align(4096))]
pub(super) struct Staging([UnsafeCell<[u8; STAGE_BYTES]>; DEPTH]);

/// One member's part of a board.
#[repr(C, align(4096))]
pub(super) struct Outbox {
    /// The owner reads no post of an earlier step any more.
    reached: Padded<AtomicU64>,
    /// The member whose post the owner last waited for, or [`ANYONE`].
    awaited: Padded<AtomicUsize>,
    posts: [Post; DEPTH],
    /// How many members sleep, on a board whose first member brought this outbox. Those who are slow to close an earlier
    /// such board count too, which costs a look at the bells and no more.
    sleepers: Padded<AtomicU32>,
}

/// Which outbox a member brings to a board.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Seat {
    member: u32,
    outbox: u32,
    /// Added to the steps written there, so that they keep rising when an outbox serves one board after another.
    base: u64,
}

impl Seat {
    /// Stands for a member that has no outbox left.
    pub const NONE: Self = Self { member: u32::MAX, outbox: 0, base: 0 };

    pub fn is_none(&self) -> bool {
        self.member == Self::NONE.member
    }
}

/// One member of a board. The references last as long as the board keeps the arena mapped.
struct Member {
    outbox: &'static Outbox,
    staging: &'static Staging,
    bell: &'static Bell,
    base: u64,
    /// It is known to have reached this step.
    floor: Cell<Step>,
}

impl Member {
    #[inline(always)]
    fn reached(&self) -> Step {
        // Pairs with the release in `Board::reach`.
        Step(self.outbox.reached.0.load(Acquire).wrapping_sub(self.base))
    }

    #[inline(always)]
    fn data(&self, step: Step, len: usize, spreads: bool) -> *mut u8 {
        assert!(len <= STAGE_BYTES);
        let (slot, call) = (step.slot(), (step.0 >> PART_BITS) as usize);
        if len <= INLINE_BYTES {
            return self.outbox.posts[slot].inline.get().cast();
        }
        let place = if len > SPREAD_BYTES && spreads {
            (call + call / DEPTH) * len.next_power_of_two() % STAGE_BYTES
        } else {
            0
        };
        self.staging.0[slot].get().cast::<u8>().wrapping_add(place)
    }
}

/// One member's view of a board. Members are numbered by their order in the team.
pub struct Board {
    members: Vec<Member>,
    sleepers: &'static AtomicU32,
    me: usize,
    seat: Seat,
    is_crowded: bool,
    /// The step of the post in each slot, and its reader if it has only one.
    posted: [Cell<(Step, Option<u32>)>; DEPTH],
    /// Every member is known to have reached this step.
    floor: Cell<Step>,
    writer: Writer,
    machine: Machine,
    _arena: Rc<Arena>,
}

impl Board {
    /// The number of members.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// Whether the members take turns on their cores. They all get the same answer.
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    /// Says that this member reads no post before `step` any more.
    #[inline(always)]
    pub fn reach(&self, step: Step) {
        let mine = &self.members[self.me];
        mine.outbox.reached.0.store(step.0.wrapping_add(mine.base), Release);
        self.wake_any();
    }

    #[inline(always)]
    fn wake_any(&self) {
        // Pairs with `Boards::set_asleep`.
        if self.sleepers.load(Acquire) != 0 {
            self.wake_waiters();
        }
    }

    #[inline(never)]
    fn wake_waiters(&self) {
        for member in self.members.iter().filter(|member| member.bell.is_set()) {
            // Waking every sleeper for every post would be quadratic.
            if [self.me, ANYONE].contains(&member.outbox.awaited.0.load(Relaxed)) {
                member.bell.ring();
            }
        }
    }

    /// Says whose next step should wake this member, if it sleeps: that of `member`, or else anyone's.
    #[inline]
    pub fn await_member(&self, member: Option<usize>) {
        self.members[self.me].outbox.awaited.0.store(member.unwrap_or(ANYONE), Relaxed);
    }

    /// Notes that every member has posted at `step`, and so is through with the steps before.
    #[inline(always)]
    pub fn all_posted(&self, step: Step) {
        self.floor.set(step);
    }

    /// Whether the readers are through with the post that one at `step` would replace.
    #[inline(always)]
    pub fn can_post(&self, step: Step) -> bool {
        let old = self.posted[step.slot()].get();
        self.floor.get().is_after(old.0) || self.is_read(old)
    }

    #[inline(never)]
    fn is_read(&self, (step, reader): (Step, Option<u32>)) -> bool {
        let floor = reader.map_or(&self.floor, |reader| &self.members[reader as usize].floor);
        if !floor.get().is_after(step) {
            self.await_member(None);
            match reader {
                Some(reader) => floor.set(self.members[reader as usize].reached()),
                None => self.raise_floor(),
            }
        }
        floor.get().is_after(step)
    }

    fn raise_floor(&self) {
        let lowest =
            self.members.iter().map(Member::reached).reduce(|low, step| if low.is_after(step) { step } else { low });
        self.floor.set(lowest.filter(|lowest| lowest.is_after(self.floor.get())).unwrap_or(self.floor.get()));
    }

    /// Posts `note`, and `len` bytes that `fill` writes, for `reader` or else for everyone.
    /// [`Self::can_post`] must have said yes.
    #[inline(always)]
    pub fn post(&self, step: Step, note: u64, len: usize, reader: Option<u32>, fill: impl FnOnce(Room)) {
        self.writer.write(self.stage(step, len), len, &self.machine, fill);
        self.publish(step, note, reader);
    }

    /// The same for bytes that `compute` makes where they are to lie. If it fails, nothing is posted.
    pub fn post_computed<E>(
        &self,
        step: Step,
        note: u64,
        len: usize,
        reader: Option<u32>,
        compute: impl FnOnce(*mut u8) -> Result<(), E>,
    ) -> Result<(), E> {
        compute(self.stage(step, len)).map(|()| self.publish(step, note, reader))
    }

    #[inline(always)]
    fn stage(&self, step: Step, len: usize) -> *mut u8 {
        assert!(self.can_post(step));
        self.members[self.me].data(step, len, !self.is_crowded)
    }

    #[inline(always)]
    fn publish(&self, step: Step, note: u64, reader: Option<u32>) {
        let mine = &self.members[self.me];
        let post = &mine.outbox.posts[step.slot()];
        post.note.store(note, Relaxed);
        // Pairs with the acquire in `note`.
        post.step.store(step.0.wrapping_add(mine.base), Release);
        self.posted[step.slot()].set((step, reader));
        self.wake_any();
    }

    /// The note that `member` posted at `step`, once it has.
    #[inline(always)]
    pub fn note(&self, member: usize, step: Step) -> Option<u64> {
        let theirs = &self.members[member];
        let post = &theirs.outbox.posts[step.slot()];
        (post.step.load(Acquire) == step.0.wrapping_add(theirs.base)).then(|| post.note.load(Relaxed))
    }

    /// The `len` bytes that `member` posted at `step`. They can be read from when [`Self::note`] shows the
    /// post until this member reaches a later step.
    #[inline(always)]
    pub fn data(&self, member: usize, step: Step, len: usize) -> *const u8 {
        self.members[member].data(step, len, !self.is_crowded)
    }
}

/// A member's stock of outboxes.
pub struct Boards {
    arena: Rc<Arena>,
    machine: Machine,
    free: Vec<Seat>,
    /// Closed boards on which others may still be reading.
    closing: Vec<Board>,
    /// The count of sleepers of each open or closing board.
    counts: RefCell<Vec<&'static AtomicU32>>,
    is_asleep: Cell<bool>,
}

impl Boards {
    /// # Safety
    /// There must be no other stock for this member of this arena's memory.
    pub unsafe fn new(arena: Rc<Arena>, member: u32, machine: Machine) -> Self {
        let free = (0..arena.geometry().boards).rev().map(|outbox| Seat { member, outbox, base: 0 }).collect();
        Self { machine, free, ..Self::none(arena) }
    }

    /// A stock with no seats.
    pub fn none(arena: Rc<Arena>) -> Self {
        Self {
            arena,
            machine: Machine::Real,
            free: Vec::new(),
            closing: Vec::new(),
            counts: RefCell::default(),
            is_asleep: Cell::new(false),
        }
    }

    /// Says whether any thread of this member has set its bell, or is about to. Posts ring it only while that is so.
    pub fn set_asleep(&self, is_asleep: bool) {
        if self.is_asleep.replace(is_asleep) != is_asleep {
            for count in self.counts.borrow().iter() {
                if is_asleep {
                    count.fetch_add(1, SeqCst)
                } else {
                    count.fetch_sub(1, Relaxed)
                };
            }
        }
    }

    /// A seat for a new board; [`Seat::NONE`] if open boards hold them all; `None` to wait for a closing one.
    /// So the answer does not depend on timing.
    pub fn reserve(&mut self) -> Option<Seat> {
        let is_read = |board: &mut Board| board.posted.iter().all(|post| board.is_read((post.get().0, None)));
        for board in self.closing.extract_if(.., is_read) {
            let counts = self.counts.get_mut();
            let index = counts.iter().position(|&count| std::ptr::eq(count, board.sleepers));
            counts.swap_remove(index.expect("`open` noted the count")).fetch_sub(self.is_asleep.get().into(), Relaxed);
            self.free.push(board.seat);
        }
        self.free.pop().or(self.closing.is_empty().then_some(Seat::NONE))
    }

    /// Takes back a seat with which no board was opened.
    pub fn release(&mut self, seat: Seat) {
        self.free.extend(Some(seat).filter(|seat| !seat.is_none()));
    }

    /// The board of the team whose members reserved `seats`, for the member at index `me`.
    /// They must agree on `is_crowded`.
    pub fn open(&self, seats: &[Seat], me: usize, is_crowded: bool) -> Board {
        // SAFETY: the board keeps the memory mapped, and no reference leaves it with this lifetime.
        let memory: &'static Arena = unsafe { &*Rc::as_ptr(&self.arena) };
        let member = |seat: &Seat| {
            let (outbox, staging) = memory.board(seat.member, seat.outbox);
            Member { outbox, staging, bell: memory.bell(seat.member), base: seat.base, floor: Cell::new(Step(1)) }
        };
        let sleepers = &member(&seats[0]).outbox.sleepers.0;
        // One thread may open a board while another sleeps.
        sleepers.fetch_add(self.is_asleep.get().into(), SeqCst);
        self.counts.borrow_mut().push(sleepers);
        Board {
            members: seats.iter().map(member).collect(),
            sleepers,
            me,
            seat: seats[me],
            is_crowded,
            posted: std::array::from_fn(|_| Cell::new((Step(0), None))),
            floor: Cell::new(Step(1)),
            writer: Writer::default(),
            machine: self.machine.clone(),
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
