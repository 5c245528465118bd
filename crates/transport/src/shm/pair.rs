//! What a member keeps for each other one that it has exchanged frames with.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use tutti_sys::lines;

use super::arena::{Arena, Mailbox};
use super::pool::{BLOCK_BYTES, LARGE, Loans};
use super::ring::{Consumer, Producer};
use super::shuttle::{Shuttles, Ticket};
use super::writer::Writer;
use crate::{Header, MIN_GRANT, Peeked};

/// Frames taken from one ring before the next gets its turn.
const BURST: usize = 64;
/// More frames in a row from one side than this make a stream.
const STREAM: u8 = 2;

/// Both directions between this member and another.
pub(super) struct Pair {
    pub producer: Producer<'static>,
    pub consumer: Consumer<'static>,
    pub mailbox: &'static Mailbox,
    /// This member's word and bit in [`Mailbox::active`].
    active: (&'static AtomicU64, u64),
    pub pools: *mut u8,
    pub loans: Loans,
    pub shuttles: Shuttles,
    pub writer: Writer,
    process: u32,
    /// The consumer's position at the last review.
    pub reviewed: u32,
    /// Frames received since one was sent.
    pub run: u8,
}

impl Pair {
    #[cold]
    #[inline(never)]
    fn new(arena: &'static Arena, me: u32, member: u32, processes: &[u32]) -> Box<Self> {
        let mailbox = arena.mailbox(member);
        Box::new(Self {
            // SAFETY: the caller of `Pairs::new` makes this the only producer, since a pair is made once.
            producer: unsafe { Producer::new(arena.ring(me, member)) },
            // SAFETY: and the only consumer.
            consumer: unsafe { Consumer::new(arena.ring(member, me)) },
            mailbox,
            active: (&mailbox.active[me as usize / 64], 1 << (me % 64)),
            pools: arena.pools(),
            loans: Loans::new(),
            shuttles: Shuttles::default(),
            writer: Writer::default(),
            process: processes[member as usize],
            reviewed: 0,
            run: 0,
        })
    }

    /// Has the other member poll the ring into it, and wakes it if it sleeps.
    #[inline(always)]
    pub fn notify(&self) {
        let (active, bit) = self.active;
        if active.load(Relaxed) & bit == 0 {
            active.fetch_or(bit, Release);
        }
        self.mailbox.bell.ring();
    }

    /// Shows the next frame to `read`, and takes it out of the ring unless that gives nothing.
    #[inline(always)]
    pub fn take<T>(&mut self, read: impl FnOnce(&Header, &[u8]) -> Option<T>) -> Peeked<T> {
        let seen = self.consumer.peek(
            #[inline(always)]
            |body, len| {
                let payload = body.inline.get(..len).unwrap_or_else(|| {
                    // A full block is likely to be followed by another, whose slot can travel during the copy.
                    if len == BLOCK_BYTES[LARGE] {
                        lines::prefetch(self.consumer.following_slot().cast());
                    }
                    let Ticket { offset, .. } = Ticket::of(&body.inline);
                    // SAFETY: the sender filled this block, and leaves it alone until the slot is popped.
                    unsafe { std::slice::from_raw_parts(self.pools.add(offset as usize), len) }
                });
                let taken = read(&body.header, payload)?;
                if len > MIN_GRANT {
                    self.shuttles.arrive(Ticket::of(&body.inline));
                }
                Some(taken)
            },
        );
        let Some(seen) = seen else { return Peeked::Empty };
        let Some(taken) = seen else { return Peeked::Declined };
        if self.run < STREAM {
            self.run += 1;
        } else {
            self.consumer.dirty();
        }
        self.consumer.pop();
        Peeked::Taken(taken)
    }

    /// Hands over a burst of frames, up to one that `receive` leaves, and returns whether any were taken.
    #[inline(always)]
    pub fn drain(&mut self, receive: &mut impl FnMut(u32, &Header, &[u8]) -> bool) -> bool {
        let (mut left, process) = (BURST, self.process);
        while left > 0
            && let Peeked::Taken(()) = self.take(
                #[inline(always)]
                |header, payload| receive(process, header, payload).then_some(()),
            )
        {
            left -= 1;
        }
        if left < BURST {
            self.mailbox.bell.ring_for_room();
        }
        left < BURST
    }
}

/// A member's pairs. Each is made at its first use, since most members of a large node never meet.
pub(super) struct Pairs {
    by_member: Vec<Option<Box<Pair>>>,
    /// The process of each member, in ascending order.
    processes: Vec<u32>,
    me: u32,
    arena: &'static Arena,
}

impl Pairs {
    /// # Safety
    /// Nothing else may use the rings between `me` and any of `processes`.
    pub unsafe fn new(arena: &'static Arena, processes: &[u32], me: u32) -> Self {
        Self { by_member: processes.iter().map(|_| None).collect(), processes: processes.to_vec(), me, arena }
    }

    /// The number of members.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.by_member.len()
    }

    pub fn member_of(&self, process: u32) -> Option<u32> {
        self.processes.binary_search(&process).ok().map(|member| member as u32)
    }

    #[inline(always)]
    pub fn with(&mut self, member: u32) -> &mut Pair {
        match &mut self.by_member[member as usize] {
            Some(pair) => pair,
            unmade => unmade.insert(Pair::new(self.arena, self.me, member, &self.processes)),
        }
    }

    #[inline(always)]
    pub fn if_made(&self, member: u32) -> Option<&Pair> {
        self.by_member[member as usize].as_deref()
    }

    pub fn made(&mut self) -> impl Iterator<Item = (u32, &mut Pair)> {
        (0..).zip(&mut self.by_member).filter_map(|(member, pair)| Some((member, pair.as_deref_mut()?)))
    }
}
