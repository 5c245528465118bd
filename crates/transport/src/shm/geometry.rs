//! How large the parts of an arena are, and where each one lies.
//!
//! A process pays a page of page table for every 2 MiB of the arena in which it touches anything. So parts of one kind lie
//! side by side, whoever owns them, and those that a member may reach in all others shrink as the node fills. With 1,000
//! members, one that exchanges frames of every size with all the rest needs about 200 such pages.

use tutti_sys::limits;

use super::arena::{Mailbox, RingHead};
use super::board::{Outbox, Staging};
use super::pool::{BLOCK_BYTES, CLASSES};
use super::ring::Slot;

pub(super) const PAGE: usize = 4096;
/// The memory that one page of a page table maps.
const TABLE_SPAN: usize = 2 << 20;
/// The slots of all a node's rings together. They take 512 MiB once every member has sent to every other.
const NODE_SLOTS: usize = 8 << 20;
const FULL_POOL: [usize; CLASSES] = [512, 512, 64];
/// Up to this many members each have a full pool. More share the same 272 MiB.
const FULL_POOLS: usize = 64;
/// Beyond this many members, pools shrink no further.
const SMALLEST_POOLS: usize = 1024;
/// Where the address space is limited, an arena tries to take no more than one part in this many.
const ADDRESS_SPACE_PARTS: u64 = 4;
/// How often the boards, which take most of it, may be halved to that end.
const MOST_HALVINGS: u32 = 6;
/// The pools are spared this many of those halvings.
const POOLS_SPARED: u32 = 2;

/// The sizes of an arena's parts.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub members: usize,
    /// Slots in each ring; a power of two.
    pub slots: usize,
    /// Blocks of each size in each member's pool.
    pub blocks: [u32; CLASSES],
    /// How many teams each member can share boards with at once.
    pub boards: u32,
}

impl Geometry {
    pub fn for_members(members: usize) -> Self {
        let rounded = members.next_power_of_two();
        Self {
            members,
            slots: (4096 / rounded).clamp(64, 512).min(NODE_SLOTS / rounded / rounded).max(8),
            blocks: FULL_POOL.map(|count| (count * FULL_POOLS / members.clamp(FULL_POOLS, SMALLEST_POOLS)) as u32),
            boards: 64,
        }
    }

    /// This geometry and then ever smaller ones. The job is slower with fewer blocks and boards, but no less right.
    pub(super) fn and_smaller(self) -> impl Iterator<Item = Self> {
        (0..=MOST_HALVINGS).map(move |halvings| Self {
            blocks: self.blocks.map(|count| count.div_ceil(1 << halvings.saturating_sub(POOLS_SPARED))),
            boards: self.boards.div_ceil(1 << halvings),
            ..self
        })
    }

    /// The size of an arena of this geometry, cut down to suit this process's address space.
    pub fn affordable_bytes(self) -> usize {
        let room = limits::address_space().map_or(usize::MAX, |limit| (limit / ADDRESS_SPACE_PARTS) as usize);
        let sizes = || self.and_smaller().map(|geometry| Layout::new(geometry).bytes);
        sizes().find(|&len| len <= room).or(sizes().last()).expect("there is a smallest geometry")
    }
}

/// A page-aligned run of equal parts.
#[derive(Clone, Copy)]
struct Region {
    start: usize,
    count: usize,
    part_bytes: usize,
}

impl Region {
    fn offset(&self, index: usize) -> usize {
        assert!(index < self.count);
        self.start + index * self.part_bytes
    }
}

/// The offset of every part of an arena. The first page is left for the occupancy.
pub(super) struct Layout {
    pub geometry: Geometry,
    pub bytes: usize,
    mailboxes: Region,
    tiles: Region,
    /// A tile holds the rings between this many consecutive members and as many others.
    tile_side: usize,
    /// Where a tile's slots start. Its heads come first, so that a ring starts a page and a few frames touch only one.
    tile_slots: usize,
    pools: [Region; CLASSES],
    outboxes: Region,
    staging: Region,
}

impl Layout {
    pub fn new(geometry: Geometry) -> Self {
        let Geometry { members, slots, blocks, boards } = geometry;
        let mut bytes = PAGE;
        let mut region = |count: usize, part_bytes: usize| {
            let start = bytes;
            bytes = (start + count * part_bytes).next_multiple_of(PAGE);
            Region { start, count, part_bytes }
        };
        let ring_bytes = size_of::<RingHead>() + slots * size_of::<Slot>();
        let tiles_across = members.div_ceil((TABLE_SPAN / (2 * ring_bytes)).isqrt().max(1));
        let tile_side = members.div_ceil(tiles_across.max(1));
        let mailboxes = region(members, size_of::<Mailbox>());
        let tile_rings = 2 * tile_side * tile_side;
        let [tile_slots, slot_bytes] =
            [size_of::<RingHead>(), slots * size_of::<Slot>()].map(|bytes| (tile_rings * bytes).next_multiple_of(PAGE));
        let tiles = region(triangle(tiles_across), tile_slots + slot_bytes);
        let pool_bytes = |class: usize| (blocks[class] as usize * BLOCK_BYTES[class]).next_multiple_of(PAGE);
        let pools = std::array::from_fn(|class| region(members, pool_bytes(class)));
        let outboxes = region(boards as usize * members, size_of::<Outbox>());
        let staging = region(boards as usize * members, size_of::<Staging>());
        Self { geometry, bytes, mailboxes, tiles, tile_side, tile_slots, pools, outboxes, staging }
    }

    pub fn mailbox(&self, member: u32) -> usize {
        self.mailboxes.offset(member as usize)
    }

    /// A ring's head and its slots.
    ///
    /// The two rings of a pair lie together, in a triangle of square tiles that each fit one page of page table. A member's
    /// pairs are a row and a column of the triangle, so they cross few tiles.
    pub fn ring(&self, from: u32, to: u32) -> [usize; 2] {
        let (row, column, side) = (from.max(to) as usize, from.min(to) as usize, self.tile_side);
        assert!(row < self.geometry.members);
        let tile = self.tiles.offset(triangle(row / side) + column / side);
        let ring = 2 * (row % side * side + column % side) + usize::from(from < to);
        [tile + ring * size_of::<RingHead>(), tile + self.tile_slots + ring * self.geometry.slots * size_of::<Slot>()]
    }

    /// Where the pools begin. Frames name a block by its distance from here.
    pub fn pools(&self) -> usize {
        self.pools[0].start
    }

    /// That distance, for a member's first block of each size.
    pub fn first_blocks(&self, member: u32) -> [u32; CLASSES] {
        self.pools
            .map(|class| u32::try_from(class.offset(member as usize) - self.pools()).expect("pools are under 4 GiB"))
    }

    /// A member's outbox with this index, and its staging buffers. Members take the low indices first, so those lie together.
    pub fn board(&self, member: u32, index: u32) -> (usize, usize) {
        assert!((member as usize) < self.geometry.members);
        let part = index as usize * self.geometry.members + member as usize;
        (self.outboxes.offset(part), self.staging.offset(part))
    }
}

/// How many tiles the first `rows` rows of a triangle hold.
fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_two_rings_overlap() {
        for members in [1, 2, 5, 6, 17, 64, 65, 130, 257, 513] {
            let layout = Layout::new(Geometry::for_members(members as usize));
            let pairs = (0..members).flat_map(|from| (0..members).map(move |to| (from, to)));
            let lengths = [size_of::<RingHead>(), layout.geometry.slots * size_of::<Slot>()];
            let parts = pairs.flat_map(|(from, to)| layout.ring(from, to).into_iter().zip(lengths));
            let mut parts = Vec::from_iter(parts.chain([(layout.pools(), 0)]));
            parts.sort_unstable();
            assert!(parts.is_sorted_by(|(start, len), (next, _)| start + len <= *next), "{members} members");
            assert_eq!(parts.last(), Some(&(layout.pools(), 0)));
        }
    }

    #[test]
    fn every_mailbox_ring_and_block_that_a_member_can_reach_takes_under_800_kib_of_page_tables() {
        for members in [64, 65, 128, 256, 257, 512, 513, 1000, 1024] {
            let layout = Layout::new(Geometry::for_members(members as usize));
            for me in [0, members / 2, members - 1] {
                let rings = (0..members).flat_map(|peer| [layout.ring(me, peer), layout.ring(peer, me)]).flatten();
                let rest = (0..layout.tiles.start).chain(layout.pools()..layout.outboxes.start).step_by(PAGE);
                let tables = BTreeSet::from_iter(rings.chain(rest).map(|offset| offset / TABLE_SPAN)).len();
                assert!(tables * PAGE < 800 << 10, "member {me} of {members} needs {tables} pages");
            }
        }
    }
}
