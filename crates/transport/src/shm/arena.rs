//! The memory that a node's processes share.
//!
//! It holds the occupancy of the CPUs, a ring for each ordered pair of members, and for each member a mailbox, a
//! pool and its parts of boards. All zeros is a valid state, so nobody waits for a neighbour to set up, and a page costs
//! nothing until it is used.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64};

use tutti_sys::{Mapping, SharedMemory};

use super::bell::Bell;
use super::board::{Outbox, Staging};
use super::geometry::{Geometry, Layout, PAGE};
use super::occupancy::Occupancy;
use super::pool::Pool;
use super::ring::Ring;

/// The most processes that one node can hold.
pub const MAX_MEMBERS: usize = 4096;
/// How many large messages of one sender can be copied by both sides at once.
pub(super) const CLAIMS: usize = 64;

/// Keeps a value off its neighbours' cache lines, and off the line that is prefetched with each.
#[repr(C, align(128))]
pub(super) struct Padded<T>(pub T);

/// The consumer's position in a ring.
pub(super) type RingHead = Padded<AtomicU32>;

#[repr(C)]
pub(super) struct Mailbox {
    pub bell: Bell,
    /// The senders whose rings the owner polls. It shares the bell's line, which is seldom written.
    pub active: [AtomicU64; MAX_MEMBERS / 64],
    pub pid: AtomicU32,
    /// Where on the machine the owner runs; 0 until it has attached.
    pub locality: AtomicU64,
    /// A random word, and the address of a private copy of it, to prove that `pid` is the owner.
    pub proof: [AtomicU64; 2],
    pub claims: [Padded<AtomicU32>; CLAIMS],
}

/// One process's view of the node's shared memory.
pub struct Arena {
    mapping: Mapping,
    layout: Layout,
}

impl Arena {
    /// What `/proc` calls the memory.
    pub const NAME: &str = "tutti-node";

    /// Makes a new arena, and the memory through which the other members [`open`](Self::open) it.
    pub fn create(wanted: Geometry) -> io::Result<(Self, SharedMemory)> {
        let memory = SharedMemory::new(Self::NAME, wanted.affordable_bytes())?;
        Ok((Self::open(&memory, wanted)?, memory))
    }

    /// The size of `memory` tells how far its maker has cut down the geometry that was `wanted`.
    pub fn open(memory: &SharedMemory, wanted: Geometry) -> io::Result<Self> {
        if wanted.members > MAX_MEMBERS {
            return Err(io::Error::other(format!("a node holds at most {MAX_MEMBERS} processes")));
        }
        let mapping = Mapping::new(memory)?;
        let Some(layout) = wanted.and_smaller().map(Layout::new).find(|layout| layout.bytes == mapping.size()) else {
            return Err(io::Error::other("the memory was laid out by another version of Tutti"));
        };
        mapping.hide_from_dumps();
        Ok(Self { mapping, layout })
    }

    pub(super) fn geometry(&self) -> &Geometry {
        &self.layout.geometry
    }

    fn at<T>(&self, offset: usize) -> *mut T {
        self.mapping.base().wrapping_add(offset).cast()
    }

    pub fn occupancy(&self) -> &Occupancy {
        const { assert!(size_of::<Occupancy>() <= PAGE) };
        // SAFETY: the first page holds it, and it is made of atomics, for which any bits are valid.
        unsafe { &*self.mapping.base().cast() }
    }

    pub fn members(&self) -> u32 {
        self.geometry().members as u32
    }

    pub(super) fn mailbox(&self, member: u32) -> &Mailbox {
        // SAFETY: the layout sets this aligned place aside, and a mailbox is made of atomics.
        unsafe { &*self.at(self.layout.mailbox(member)) }
    }

    pub fn bell(&self, member: u32) -> &Bell {
        &self.mailbox(member).bell
    }

    pub(super) fn ring(&self, from: u32, to: u32) -> Ring<'_> {
        let [head, slots] = self.layout.ring(from, to);
        let (head, slots) = (self.at::<RingHead>(head), self.at(slots));
        // SAFETY: the layout sets aside these aligned places for the head and the slots, and any bits are valid in them.
        unsafe { Ring { slots: std::slice::from_raw_parts(slots, self.geometry().slots), consumed: &(*head).0 } }
    }

    pub(super) fn board(&self, member: u32, index: u32) -> (&Outbox, &Staging) {
        let (outbox, staging) = self.layout.board(member, index);
        // SAFETY: the layout sets these page-aligned places aside, and any bits are valid in them.
        unsafe { (&*self.at(outbox), &*self.at(staging)) }
    }

    /// The address from which the offsets of all members' blocks count.
    pub(super) fn pools(&self) -> *mut u8 {
        self.at(self.layout.pools())
    }

    /// The books of a member's pool, with no block lent.
    pub(super) fn new_pool(&self, member: u32) -> Pool {
        Pool::new(self.layout.first_blocks(member), self.geometry().blocks)
    }

    /// Maps `bytes` of the pools in one go, which is quicker than a fault for each page.
    pub(super) fn fault_in(&self, bytes: Range<usize>) {
        self.mapping.fault_in(self.layout.pools() + bytes.start..self.layout.pools() + bytes.end);
    }
}
