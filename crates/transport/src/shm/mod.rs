//! Frames between the processes of one node, through shared memory.
//!
//! Each pair has a ring. A payload of up to 32 bytes rides in the slot, and a longer one in a block of
//! the sender's pool. Neither way takes a lock, an atomic read-modify-write or a system call.

mod arena;
mod bell;
mod board;
mod direct;
mod pool;
mod ring;
mod roster;
mod sync;
mod writer;

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tutti_sys::lines;

pub use arena::{Arena, Geometry};
pub use bell::{Alarm, Bell};
pub use board::{Board, Boards, STAGE_BYTES, Seat, Step};
pub use roster::Roster;

use crate::{Header, MIN_GRANT, Peeked, Room};
use arena::Mailbox;
use direct::Direct;
use pool::{BLOCK_BYTES, LARGE, Loans, Pool};
use ring::{Body, Consumer, Producer};
use writer::Writer;

/// Frames taken from one ring before the next gets its turn.
const BURST: usize = 64;
/// More frames in a row from one side than this make a stream.
const STREAM: u8 = 2;
/// How many slots ahead a stream asks for its lines.
const LOOK_AHEAD: u32 = 4;
/// A payload up to this long may as well go in pieces of [`PIECE_BYTES`].
pub const PIECEMEAL_BYTES: usize = 16 << 10;
pub const PIECE_BYTES: usize = BLOCK_BYTES[1];
/// Polls between two reviews of which rings are worth polling.
const REVIEW_POLLS: u32 = 4096;

/// Both directions between this member and another. The references last as long as [`Shm::arena`].
struct Pair {
    producer: Producer<'static>,
    consumer: Consumer<'static>,
    mailbox: &'static Mailbox,
    pool: *const u8,
    loans: Loans,
    writer: Writer,
    process: u32,
    /// The consumer's position at the last review.
    reviewed: u32,
    /// Frames received since one was sent.
    run: u8,
}

impl Pair {
    #[inline(always)]
    fn peek<T>(&self, read: impl FnOnce(&Header, &[u8]) -> T) -> Option<T> {
        self.consumer.peek(
            #[inline(always)]
            |body, len| {
                let payload = body.inline.get(..len).unwrap_or_else(|| {
                    // A full block is likely to be followed by another, whose slot can travel during the copy.
                    if len == BLOCK_BYTES[LARGE] {
                        lines::prefetch(self.consumer.following_slot().cast());
                    }
                    let offset = u32::from_ne_bytes(*body.inline.first_chunk().expect("four of 32 bytes"));
                    // SAFETY: the sender filled this block of its pool, and leaves it alone until the slot is popped.
                    unsafe { std::slice::from_raw_parts(self.pool.add(offset as usize), len) }
                });
                read(&body.header, payload)
            },
        )
    }

    /// Hands over a burst of frames, and returns whether there were any.
    #[inline(always)]
    fn drain(&mut self, receive: &mut impl FnMut(u32, &Header, &[u8])) -> bool {
        let mut left = BURST;
        while left > 0
            && self
                .peek(
                    #[inline(always)]
                    |header, payload| receive(self.process, header, payload),
                )
                .is_some()
        {
            self.pass();
            left -= 1;
        }
        if left < BURST {
            self.mailbox.bell.ring_for_room();
        }
        left < BURST
    }

    #[inline(always)]
    fn pass(&mut self) {
        if self.run < STREAM {
            self.run += 1;
        } else {
            self.consumer.dirty();
        }
        self.consumer.pop();
    }
}

/// One member's end of the node's shared memory.
pub struct Shm {
    me: u32,
    pairs: Vec<Pair>,
    mailbox: &'static Mailbox,
    pool: Pool,
    pool_base: *mut u8,
    /// The members that hold blocks of the pool.
    debtors: Vec<u32>,
    /// The members whose rings have been polled and no longer are.
    retired: Vec<u32>,
    polls: u32,
    direct: Direct,
    rivals: Cell<Option<u32>>,
    arena: Rc<Arena>,
}

impl Shm {
    /// Joins `arena` as process `me`. `processes` lists the node's members in ascending order.
    ///
    /// # Safety
    /// No other `Shm` may join this arena's memory as the same member.
    pub unsafe fn attach(arena: Rc<Arena>, processes: &[u32], me: u32, direct_copy: bool) -> io::Result<Self> {
        assert_eq!(processes.len(), arena.geometry().members);
        let me = processes.binary_search(&me).expect("a process is on its own node") as u32;
        // SAFETY: `self.arena` keeps the memory mapped, and no reference leaves `self` with this lifetime.
        let memory: &'static Arena = unsafe { &*Rc::as_ptr(&arena) };
        let pair = |(member, &process)| Pair {
            // SAFETY: the caller makes this the only producer.
            producer: unsafe { Producer::new(memory.ring(me, member)) },
            // SAFETY: and the only consumer.
            consumer: unsafe { Consumer::new(memory.ring(member, me)) },
            mailbox: memory.mailbox(member),
            pool: memory.pool(member),
            loans: Loans::default(),
            writer: Writer::default(),
            process,
            reviewed: 0,
            run: 0,
        };
        let direct = Direct::new(memory.mailbox(me), processes.len(), direct_copy)?;
        memory.roster().enrol();
        Ok(Self {
            me,
            pairs: (0..).zip(processes).map(pair).collect(),
            mailbox: memory.mailbox(me),
            pool: Pool::new(arena.geometry().blocks),
            pool_base: memory.pool(me),
            debtors: Vec::new(),
            retired: Vec::new(),
            polls: 0,
            direct,
            rivals: Cell::new(None),
            arena,
        })
    }

    /// For a rank that has no place of its own in `arena`. It knows no member, and is always crowded.
    pub fn absent(arena: Rc<Arena>, me: u32) -> Self {
        Self {
            me,
            pairs: Vec::new(),
            // SAFETY: as in `attach`.
            mailbox: unsafe { &*Rc::as_ptr(&arena) }.mailbox(me),
            pool: Pool::new([0; BLOCK_BYTES.len()]),
            pool_base: std::ptr::null_mut(),
            debtors: Vec::new(),
            retired: Vec::new(),
            polls: 0,
            direct: Direct::default(),
            rivals: Cell::new(Some(1)),
            arena,
        }
    }

    /// This process's number among the node's members.
    pub fn me(&self) -> u32 {
        self.me
    }

    pub fn member_of(&self, process: u32) -> Option<u32> {
        self.pairs.binary_search_by_key(&process, |pair| pair.process).ok().map(|member| member as u32)
    }

    pub fn arena(&self) -> &Rc<Arena> {
        &self.arena
    }

    /// Whether the members outnumber their processors. It counts as so while some are still starting.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.rivals() > 0
    }

    /// How many other members share a processor with one.
    #[inline]
    pub fn rivals(&self) -> u32 {
        self.rivals.get().unwrap_or_else(|| self.count_rivals())
    }

    #[cold]
    fn count_rivals(&self) -> u32 {
        self.rivals.set(self.arena.roster().rivals(self.pairs.len()));
        self.rivals.get().unwrap_or(1)
    }

    #[inline(always)]
    pub(crate) fn send(&mut self, to: u32, header: Header, len: usize, fill: impl FnOnce(Room)) -> Option<usize> {
        if !self.pairs[to as usize].producer.has_room() {
            return None;
        }
        let block = if len > MIN_GRANT { self.borrow_block(to, len)? } else { None };
        let pair = &mut self.pairs[to as usize];
        let granted = len.min(block.map_or(MIN_GRANT, |(_, room)| room as usize));
        if let Some((offset, _)) = block {
            pair.writer.write(self.pool_base.wrapping_add(offset as usize), granted, fill);
            pair.producer.push(
                granted as u16,
                #[inline(always)]
                |body: &mut Body| {
                    body.header = header;
                    body.inline[..4].copy_from_slice(&offset.to_ne_bytes());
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
        let (active, bit) = (&pair.mailbox.active[self.me as usize / 64], 1 << (self.me % 64));
        if active.load(Relaxed) & bit == 0 {
            active.fetch_or(bit, Release);
        }
        pair.mailbox.bell.ring();
        Some(granted)
    }

    /// Whether the next frame to `to` would carry all of `len` bytes.
    #[inline]
    pub fn has_block_for(&self, to: u32, len: usize) -> bool {
        let class = pool::class_for(len);
        len <= BLOCK_BYTES[class] && self.pool.may_lend(class, &self.pairs[to as usize].loans)
    }

    /// The offset and size of a block for the next frame to `to`; `None` to wait for that receiver.
    /// If others hold every block, the answer is to use none: one slow receiver must not stop the rest.
    #[inline]
    fn borrow_block(&mut self, to: u32, len: usize) -> Option<Option<(u32, u32)>> {
        let best = pool::class_for(len);
        if self.pool.turns_busy(best) {
            self.spread(best);
        }
        if self.pool.runs_low(best, &self.pairs[to as usize].loans) {
            self.reclaim();
        }
        let pair = &mut self.pairs[to as usize];
        let owes_nothing = pair.loans.is_empty();
        for class in (0..=best).rev() {
            if let Some(offset) = self.pool.lend(class, &mut pair.loans, pair.producer.position()) {
                if owes_nothing {
                    self.debtors.push(to);
                }
                return Some(Some((offset, BLOCK_BYTES[class] as u32)));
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
        let is_needless = class == LARGE && lines::has_fast_strings();
        if !self.is_crowded() && !is_needless {
            self.arena.fault_in(self.me, self.pool.spread(class));
        }
    }

    #[inline(never)]
    fn reclaim(&mut self) {
        self.debtors.retain(|&member| {
            let pair = &mut self.pairs[member as usize];
            self.pool.reclaim(&mut pair.loans, pair.producer.consumed(), pair.producer.position());
            !pair.loans.is_empty()
        });
    }

    #[inline(always)]
    pub(crate) fn poll(&mut self, receive: &mut impl FnMut(u32, &Header, &[u8])) -> bool {
        self.polls += 1;
        if self.polls == REVIEW_POLLS {
            self.review();
        }
        let mut found = false;
        for word in 0..self.pairs.len().div_ceil(64) {
            let mut active = self.mailbox.active[word].load(Acquire);
            while active != 0 {
                let pair = &mut self.pairs[word * 64 + active.trailing_zeros() as usize];
                active &= active - 1;
                found |= pair.drain(receive);
            }
        }
        found
    }

    #[inline(always)]
    pub(crate) fn peek<T>(&mut self, from: u32, receive: impl FnOnce(&Header, &[u8]) -> Option<T>) -> Peeked<T> {
        let pair = &mut self.pairs[from as usize];
        match pair.peek(receive) {
            None => Peeked::Empty,
            Some(None) => Peeked::Declined,
            Some(Some(taken)) => {
                pair.pass();
                pair.mailbox.bell.ring_for_room();
                Peeked::Taken(taken)
            }
        }
    }

    /// Stops polling the rings that have been quiet since the last review.
    #[cold]
    fn review(&mut self) {
        self.polls = 0;
        self.check_retired();
        for (member, pair) in self.pairs.iter_mut().enumerate() {
            let (active, bit) = (&self.mailbox.active[member / 64], 1 << (member % 64));
            let position = pair.consumer.position();
            if active.load(Relaxed) & bit != 0 && std::mem::replace(&mut pair.reviewed, position) == position {
                active.fetch_and(!bit, Relaxed);
                if !self.retired.contains(&(member as u32)) {
                    self.retired.push(member as u32);
                }
            }
        }
        self.check_retired();
    }

    /// A sender may have seen its bit just before a review cleared it, so retired rings still get a
    /// look now and then. Call this before every sleep.
    pub fn check_retired(&mut self) {
        self.retired.retain(|&member| {
            let is_empty = self.pairs[member as usize].peek(|_, _| ()).is_none();
            if !is_empty {
                self.mailbox.active[member as usize / 64].fetch_or(1 << (member % 64), Relaxed);
            }
            is_empty
        });
    }
}
