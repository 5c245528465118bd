//! The memory that a node's processes share, and where everything is in it.
//!
//! A roster comes first, then a segment for each member: its mailbox, the rings into it, its pool and
//! its boards. All zeros is a valid state, so nobody waits for a neighbour to set up, and a page costs
//! nothing until it is used.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tutti_sys::{Mapping, memory_file};

use super::bell::Bell;
use super::board::Slate;
use super::pool::BLOCK_BYTES;
use super::ring::{Ring, Slot};
use super::roster::Roster;

/// The most processes that one node can hold.
pub const MAX_MEMBERS: usize = 4096;
/// How many large messages of one sender can be copied by both sides at once.
pub(super) const CLAIMS: usize = 64;
const PAGE: usize = 4096;

/// Keeps a value off its neighbours' cache lines, and off the line that is prefetched with each.
#[repr(C, align(128))]
pub(super) struct Apart<T>(pub T);

#[repr(C)]
pub(super) struct Mailbox {
    pub bell: Bell,
    /// The senders whose rings the owner polls. It shares the bell's line, which is seldom written.
    pub active: [AtomicU64; MAX_MEMBERS / 64],
    pub pid: AtomicU32,
    /// A random word, and the address of a private copy of it, to prove that `pid` is the owner.
    pub proof: [AtomicU64; 2],
    pub claims: [Apart<AtomicU32>; CLAIMS],
}

/// The sizes of an arena's parts.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub members: usize,
    /// Slots in each ring; a power of two.
    pub slots: usize,
    /// Blocks of each size in each member's pool.
    pub blocks: [u32; BLOCK_BYTES.len()],
    /// How many teams each member can share boards with at once.
    pub boards: u32,
}

impl Geometry {
    /// Rings shrink as the node fills, because their number grows with its square.
    pub fn for_members(members: usize) -> Self {
        Self { members, slots: (4096 / members.next_power_of_two()).clamp(64, 512), blocks: [512, 512, 64], boards: 16 }
    }

    fn positions_at(&self) -> usize {
        size_of::<Mailbox>()
    }

    fn rings_at(&self) -> usize {
        (self.positions_at() + self.members * size_of::<Apart<AtomicU32>>()).next_multiple_of(PAGE)
    }

    fn pool_at(&self) -> usize {
        (self.rings_at() + self.members * self.slots * size_of::<Slot>()).next_multiple_of(PAGE)
    }

    fn pool_bytes(&self) -> usize {
        self.blocks.iter().zip(BLOCK_BYTES).map(|(&count, bytes)| count as usize * bytes).sum()
    }

    fn slates_at(&self) -> usize {
        (self.pool_at() + self.pool_bytes()).next_multiple_of(PAGE)
    }

    fn segment_bytes(&self) -> usize {
        self.slates_at() + self.boards as usize * size_of::<Slate>()
    }

    fn total_bytes(&self) -> usize {
        PAGE + self.members * self.segment_bytes()
    }
}

/// One process's view of the node's shared memory.
pub struct Arena {
    mapping: Mapping,
    geometry: Geometry,
    segment_bytes: usize,
}

impl Arena {
    /// Makes a new arena, and the file through which the other members [`open`](Self::open) it.
    pub fn create(geometry: Geometry) -> io::Result<(Self, OwnedFd)> {
        let file = memory_file("tutti-node", geometry.total_bytes())?;
        Ok((Self::open(&file, geometry)?, file))
    }

    pub fn open(file: impl AsFd, geometry: Geometry) -> io::Result<Self> {
        if geometry.members > MAX_MEMBERS {
            return Err(io::Error::other(format!("a node holds at most {MAX_MEMBERS} processes")));
        }
        let mapping = Mapping::new(file, geometry.total_bytes())?;
        mapping.hide_from_dumps();
        Ok(Self { mapping, geometry, segment_bytes: geometry.segment_bytes() })
    }

    pub(super) fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn at(&self, member: u32, offset: usize) -> *mut u8 {
        assert!((member as usize) < self.geometry.members);
        self.mapping.base().wrapping_add(PAGE + member as usize * self.segment_bytes + offset)
    }

    pub fn roster(&self) -> &Roster {
        const { assert!(size_of::<Roster>() <= PAGE) };
        // SAFETY: the first page holds it, and it is made of atomics, for which any bits are valid.
        unsafe { &*self.mapping.base().cast() }
    }

    pub fn members(&self) -> u32 {
        self.geometry.members as u32
    }

    pub(super) fn mailbox(&self, member: u32) -> &Mailbox {
        // SAFETY: each page-aligned segment starts with one, and it is made of atomics.
        unsafe { &*self.at(member, 0).cast() }
    }

    pub fn bell(&self, member: u32) -> &Bell {
        &self.mailbox(member).bell
    }

    pub(super) fn ring(&self, from: u32, to: u32) -> Ring<'_> {
        let (geometry, from) = (&self.geometry, from as usize);
        assert!(from < geometry.members);
        let slots = self.at(to, geometry.rings_at() + from * geometry.slots * size_of::<Slot>());
        let consumed = self.at(to, geometry.positions_at() + from * size_of::<Apart<AtomicU32>>());
        // SAFETY: the geometry sets these aligned places aside, and any bits are valid in them.
        unsafe { Ring { slots: std::slice::from_raw_parts(slots.cast(), geometry.slots), consumed: &*consumed.cast() } }
    }

    pub(super) fn slate(&self, member: u32, index: u32) -> &Slate {
        assert!(index < self.geometry.boards);
        // SAFETY: the geometry sets this page-aligned place aside, and any bits are valid in it.
        unsafe { &*self.at(member, self.geometry.slates_at() + index as usize * size_of::<Slate>()).cast() }
    }

    pub(super) fn pool(&self, member: u32) -> *mut u8 {
        self.at(member, self.geometry.pool_at())
    }

    /// Maps `bytes` of a member's pool in one go, which is quicker than a fault for each page.
    pub(super) fn fault_in(&self, member: u32, bytes: Range<usize>) {
        let start = self.pool(member).addr() - self.mapping.base().addr();
        self.mapping.fault_in(start + bytes.start..start + bytes.end);
    }
}
