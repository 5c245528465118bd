//! Frames between the processes of one node, through shared memory.
//!
//! Each pair has a ring. A payload of up to 32 bytes rides in the slot, and a longer one in a block of
//! the sender's pool or in a [shuttle]. Neither way takes a lock or a system call.

mod arena;
mod bell;
mod board;
mod direct;
mod geometry;
mod occupancy;
mod pair;
mod pool;
mod ring;
mod shuttle;
mod sync;
mod writer;

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use tutti_sys::lines;
use tutti_sys::machine::Machine;

pub use arena::Arena;
pub use bell::{Alarm, Bell};
pub use board::{Board, Boards, DEPTH, STAGE_BYTES, Seat, Step};
pub use geometry::Geometry;
pub use occupancy::Occupancy;

use crate::{Header, MIN_GRANT, Peeked, Room};
use arena::Mailbox;
use direct::Direct;
use pair::Pairs;
use pool::{BLOCK_BYTES, LARGE, Loans, Pool};
use ring::Body;
use shuttle::Ticket;

/// How many slots ahead a stream asks for its lines.
const LOOK_AHEAD: u32 = 4;
/// A payload up to this long may as well go in pieces of [`PIECE_BYTES`].
pub const PIECEMEAL_BYTES: usize = 16 << 10;
pub const PIECE_BYTES: usize = BLOCK_BYTES[1];
/// Polls between two reviews of which rings are worth polling.
const REVIEW_POLLS: u32 = 4096;
static NO_LOANS: Loans = Loans::new();

/// One member's end of the node's shared memory. The references in it last as long as [`Self::arena`].
pub struct Shm {
    me: u32,
    pairs: Pairs,
    mailbox: &'static Mailbox,
    pool: Pool,
    /// The members that hold blocks of the pool.
    debtors: Vec<u32>,
    /// The members whose rings have been polled and no longer are.
    retired: Vec<u32>,
    polls: u32,
    direct: Direct,
    others_per_cpu: Cell<Option<u32>>,
    machine: Machine,
    arena: Rc<Arena>,
}

impl Shm {
    /// Joins `arena` as process `me`. `processes` lists the node's members in ascending order.
    ///
    /// # Safety
    /// No other `Shm` may join this arena's memory as the same member.
    pub unsafe fn attach(
        arena: Rc<Arena>,
        processes: &[u32],
        me: u32,
        machine: Machine,
        direct_copy: bool,
    ) -> io::Result<Self> {
        assert_eq!(processes.len(), arena.geometry().members);
        let me = processes.binary_search(&me).expect("a process is on its own node") as u32;
        // SAFETY: `self.arena` keeps the memory mapped, and no reference leaves `self` with this lifetime.
        let memory: &'static Arena = unsafe { &*Rc::as_ptr(&arena) };
        let direct = Direct::new(memory.mailbox(me), processes.len(), &machine, direct_copy)?;
        memory.publish_placement(me, &machine);
        Ok(Self {
            me,
            // SAFETY: passed on to the caller.
            pairs: unsafe { Pairs::new(memory, processes, me) },
            mailbox: memory.mailbox(me),
            pool: arena.new_pool(me),
            debtors: Vec::new(),
            retired: Vec::new(),
            polls: 0,
            direct,
            others_per_cpu: Cell::new(None),
            machine,
            arena,
        })
    }

    /// For a rank that has no place of its own in `arena`. It knows no member, and is always crowded.
    pub fn absent(arena: Rc<Arena>, me: u32, machine: Machine) -> Self {
        // SAFETY: as in `attach`.
        let memory: &'static Arena = unsafe { &*Rc::as_ptr(&arena) };
        Self {
            me,
            // SAFETY: it uses no ring.
            pairs: unsafe { Pairs::new(memory, &[], me) },
            mailbox: memory.mailbox(me),
            pool: Pool::default(),
            debtors: Vec::new(),
            retired: Vec::new(),
            polls: 0,
            direct: Direct::default(),
            others_per_cpu: Cell::new(Some(1)),
            machine,
            arena,
        }
    }

    /// This process's number among the node's members.
    pub fn me(&self) -> u32 {
        self.me
    }

    pub fn member_of(&self, process: u32) -> Option<u32> {
        self.pairs.member_of(process)
    }

    pub fn arena(&self) -> &Rc<Arena> {
        &self.arena
    }

    /// Whether the members outnumber their processors. It counts as so while some are still starting.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.others_per_cpu() > 0
    }

    /// How many other members share a processor with one.
    #[inline]
    pub fn others_per_cpu(&self) -> u32 {
        self.others_per_cpu.get().unwrap_or_else(|| self.count_others_per_cpu())
    }

    #[cold]
    fn count_others_per_cpu(&self) -> u32 {
        self.others_per_cpu.set(self.arena.occupancy().others_per_cpu(self.pairs.len(), &self.machine));
        self.others_per_cpu.get().unwrap_or(1)
    }

    #[inline(always)]
    pub(crate) fn send(&mut self, to: u32, header: Header, len: usize, fill: impl FnOnce(Room)) -> Option<usize> {
        let (mut pair, mut block) = (self.pairs.with(to), None);
        if !pair.producer.has_room() {
            return None;
        }
        if len > MIN_GRANT {
            block = self.borrow_block(to, len)?;
            pair = self.pairs.with(to);
        }
        let granted = len.min(block.map_or(MIN_GRANT, |ticket: Ticket| BLOCK_BYTES[usize::from(ticket.class)]));
        if let Some(ticket) = block {
            let at = pair.pools.wrapping_add(ticket.offset as usize);
            match ticket.is_shuttle {
                0 => pair.writer.write(at, granted, &self.machine, fill),
                _ => fill(Room { is_near: true, ..Room::plain(at, granted) }),
            }
            pair.producer.push(
                granted as u16,
                #[inline(always)]
                |body: &mut Body| {
                    body.header = header;
                    body.inline[..size_of::<Ticket>()].copy_from_slice(bytemuck::bytes_of(&ticket));
                },
            );
        } else {
            pair.producer.push(
                granted as u16,
                #[inline(always)]
                |body: &mut Body| {
                    fill(Room::plain(body.inline.as_mut_ptr(), granted));
                    body.header = header;
                },
            );
        }
        // A store waits for its line, and holds up those after it. In a run of sends, more are likely to follow.
        if std::mem::take(&mut pair.run) == 0 {
            pair.producer.free_slot(LOOK_AHEAD).inspect(|&slot| lines::prefetch_to_write(slot.cast()));
        }
        pair.notify();
        Some(granted)
    }

    /// Whether the next frame to `to` would carry all of `len` bytes.
    #[inline]
    pub fn has_block_for(&self, to: u32, len: usize) -> bool {
        let class = pool::class_for(len);
        let pair = self.pairs.if_made(to);
        let holds_shuttle = pair.is_some_and(|pair| pair.shuttles.holds(class));
        len <= BLOCK_BYTES[class]
            && (holds_shuttle || self.pool.may_lend(class, pair.map_or(&NO_LOANS, |pair| &pair.loans)))
    }

    /// A block for the next frame to `to`; `None` to wait for that receiver.
    /// If others hold every block, the answer is to use none: one slow receiver must not stop the rest.
    #[inline]
    fn borrow_block(&mut self, to: u32, len: usize) -> Option<Option<Ticket>> {
        let (best, pair) = (pool::class_for(len), self.pairs.with(to));
        if let Some(offset) = pair.shuttles.take(best, |so_far| self.pool.give(best, &pair.loans, so_far)) {
            return Some(Some(Ticket { offset, class: best as u16, is_shuttle: 1 }));
        }
        if self.pool.turns_busy(best) {
            self.spread(best);
        }
        if self.pool.runs_low(best, &self.pairs.with(to).loans) {
            self.reclaim();
        }
        let pair = self.pairs.with(to);
        let owes_nothing = pair.loans.is_empty();
        for class in (0..=best).rev() {
            if let Some(offset) = self.pool.lend(class, &mut pair.loans, pair.producer.position()) {
                if owes_nothing {
                    self.debtors.push(to);
                }
                return Some(Some(Ticket { offset, class: class as u16, is_shuttle: 0 }));
            }
            // The large blocks are few, and a run of short messages should not have to wait for their receiver.
            if !owes_nothing && (class != LARGE || len > PIECEMEAL_BYTES) {
                return None;
            }
        }
        Some(None)
    }

    #[cold]
    fn spread(&mut self, class: usize) {
        // A string instruction does not care who has cached the lines that it overwrites.
        let is_needless = class == LARGE && self.machine.has_fast_strings();
        if !self.is_crowded() && !is_needless {
            self.arena.fault_in(self.pool.spread(class));
        }
    }

    #[inline(never)]
    fn reclaim(&mut self) {
        self.debtors.retain(|&member| {
            let pair = self.pairs.with(member);
            self.pool.reclaim(&mut pair.loans, pair.producer.consumed(), pair.producer.position());
            !pair.loans.is_empty()
        });
    }

    #[inline(always)]
    pub(crate) fn poll(&mut self, receive: &mut impl FnMut(u32, &Header, &[u8]) -> bool) -> bool {
        self.polls += 1;
        if self.polls == REVIEW_POLLS {
            self.review();
        }
        let mut found = false;
        for word in 0..self.pairs.len().div_ceil(64) {
            let mut active = self.mailbox.active[word].load(Acquire);
            while active != 0 {
                let pair = self.pairs.with(word as u32 * 64 + active.trailing_zeros());
                active &= active - 1;
                found |= pair.drain(receive);
            }
        }
        found
    }

    #[inline(always)]
    pub(crate) fn peek<T>(&mut self, from: u32, receive: impl FnOnce(&Header, &[u8]) -> Option<T>) -> Peeked<T> {
        let pair = self.pairs.with(from);
        let peeked = pair.take(receive);
        if let Peeked::Taken(_) = peeked {
            pair.mailbox.bell.ring_for_room();
        }
        peeked
    }

    /// Stops polling the rings that have been quiet since the last review.
    #[cold]
    fn review(&mut self) {
        self.polls = 0;
        self.check_retired();
        for (member, pair) in self.pairs.made() {
            let (active, bit) = (&self.mailbox.active[member as usize / 64], 1 << (member % 64));
            let position = pair.consumer.position();
            if active.load(Relaxed) & bit != 0 && std::mem::replace(&mut pair.reviewed, position) == position {
                active.fetch_and(!bit, Relaxed);
                if !self.retired.contains(&member) {
                    self.retired.push(member);
                }
            }
        }
        self.check_retired();
    }

    /// A sender may have seen its bit just before a review cleared it, so retired rings still get a
    /// look now and then. Call this before every sleep.
    pub fn check_retired(&mut self) {
        self.retired.retain(|&member| {
            let is_empty = self.pairs.with(member).consumer.peek(|_, _| ()).is_none();
            if !is_empty {
                self.mailbox.active[member as usize / 64].fetch_or(1 << (member % 64), Relaxed);
            }
            is_empty
        });
    }
}
