//! How a member that has a block for each of several readers lays them out in its posts.
//!
//! Each post has a piece of every block, at equal distances. The note gives the blocks' length. If they differ, it gives
//! the longest, and the first post starts with a table of them all. So a reader needs to know nothing in advance.

use std::ops::Range;

use tutti_transport::shm::{Board, DEPTH, STAGE_BYTES, Step};

use super::moves::{SHORTEST_CHUNK, chunk_of};
use super::{Kind, Note};
use crate::coll::hierarchy::MOST_MEMBERS;

use crate::{Buffer, Error};

/// The bytes of a length in the table.
const ENTRY: usize = size_of::<usize>();
const LINE: usize = 64;
/// What a post has for pieces.
const ROOM: usize = STAGE_BYTES - MOST_MEMBERS as usize * ENTRY;

/// The longest blocks on the board, where each member has a core. Messages both ways gain from their shuttles, and
/// blocks that go one way from being read while they are written.
const LONGEST_SWAPPED: usize = 16 << 10;
const LONGEST_ONE_WAY: usize = 128 << 10;

/// Who has blocks for whom.
#[derive(Clone, Copy)]
pub enum Pattern {
    /// All for this root.
    Gather(u32),
    /// This root for all.
    Scatter(u32),
    Alltoall,
    /// All for all, in operands of so many bytes.
    ReduceScatter(usize),
}

/// What the members agree on.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub pattern: Pattern,
    pub size: u32,
    pub is_crowded: bool,
}

/// The posts of one writer.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub note: Note,
    has_table: bool,
    readers: usize,
    /// The longest block that is in them.
    longest: usize,
    /// The most of a block that is in one.
    pub piece: usize,
}

impl Plan {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.pattern {
            Pattern::Gather(_) => Kind::Gather,
            Pattern::Scatter(_) => Kind::Scatter,
            Pattern::Alltoall => Kind::Alltoall,
            Pattern::ReduceScatter(_) => Kind::ReduceScatter,
        }
    }

    /// Whether a block of `len` bytes travels as a message, which has the choice of a single copy.
    #[inline(always)]
    pub fn is_message(self, len: usize) -> bool {
        len > SHORTEST_CHUNK
            && match self.pattern {
                Pattern::ReduceScatter(_) => false,
                // Up to here a writer can post it all in one turn.
                _ if self.is_crowded => len * self.blocks() > DEPTH * ROOM,
                Pattern::Alltoall => len > LONGEST_SWAPPED,
                Pattern::Gather(_) | Pattern::Scatter(_) => len > LONGEST_ONE_WAY,
            }
    }

    /// How many blocks a writer has.
    #[inline(always)]
    fn blocks(self) -> usize {
        if let Pattern::Gather(_) = self.pattern { 1 } else { self.size as usize - 1 }
    }

    /// The members for which `writer` has a block.
    #[inline(always)]
    pub fn readers(self, writer: u32) -> impl Iterator<Item = u32> {
        let range = match self.pattern {
            Pattern::Gather(root) => root..root + 1,
            Pattern::Scatter(root) if writer != root => 0..0,
            _ => 0..self.size,
        };
        range.filter(move |&reader| reader != writer)
    }

    /// The members that have a block for `reader`.
    #[inline(always)]
    pub fn writers(self, reader: u32) -> impl Iterator<Item = u32> {
        let range = match self.pattern {
            Pattern::Scatter(root) => root..root + 1,
            Pattern::Gather(root) if reader != root => 0..0,
            _ => 0..self.size,
        };
        range.filter(move |&writer| writer != reader)
    }

    /// Which of the blocks of `writer` is for `reader`.
    #[inline(always)]
    pub fn place(self, writer: u32, reader: u32) -> usize {
        if let Pattern::Gather(_) = self.pattern { 0 } else { (reader - u32::from(reader > writer)) as usize }
    }

    /// The layout for the blocks of `writer`, if it has any.
    #[inline(always)]
    pub fn layout_for(self, writer: u32, len_of: impl Fn(u32) -> usize) -> Option<Layout> {
        let mut lens = self.readers(writer).map(len_of);
        let first = lens.next()?;
        let on_board = |len| if self.is_message(len) { 0 } else { len };
        let (differ, longest) = lens.fold((false, on_board(first)), |(differ, longest), len| {
            (differ | (len != first), longest.max(on_board(len)))
        });
        Some(self.layout(if differ { longest } else { first }, differ))
    }

    /// The layout that a writer's `note` stands for.
    #[inline(always)]
    pub fn layout_of(self, note: Note) -> Layout {
        self.layout(note.bytes() >> 1, note.bytes() & 1 == 1)
    }

    #[inline(always)]
    pub fn layout(self, len: usize, has_table: bool) -> Layout {
        let readers = self.blocks();
        let longest = if self.is_message(len) { 0 } else { len };
        let piece = if longest <= SHORTEST_CHUNK { SHORTEST_CHUNK } else { self.piece_of(longest) };
        Layout { note: Note::new(self.kind(), len << 1 | usize::from(has_table)), has_table, readers, longest, piece }
    }

    fn piece_of(self, longest: usize) -> usize {
        // Short pieces let a reader start early, which is no gain if it has no core.
        let piece = if self.is_crowded { self.longest_piece() } else { chunk_of(longest).min(self.longest_piece()) };
        if let Pattern::ReduceScatter(unit) = self.pattern { piece / unit * unit } else { piece }
    }

    fn longest_piece(self) -> usize {
        const { assert!(ROOM / (MOST_MEMBERS as usize - 1) / LINE * LINE >= SHORTEST_CHUNK) };
        ROOM / self.blocks() / LINE * LINE
    }

    /// Whether a block of a gather, a scatter or an alltoall is all in its writer's first post, whatever the others' lengths.
    #[inline(always)]
    pub fn is_uncut(self, len: usize) -> bool {
        len <= SHORTEST_CHUNK || self.is_crowded && len <= self.longest_piece()
    }

    /// Makes post number `index` of `writer`, which is at `step`.
    #[inline(always)]
    pub fn post(
        self,
        board: &Board,
        step: Step,
        (writer, layout): (u32, Layout),
        index: usize,
        block: impl Fn(u32) -> Buffer,
    ) {
        let reader = if let Pattern::Gather(root) = self.pattern { Some(root) } else { None };
        board.post(
            step,
            layout.note.0,
            layout.bytes(index),
            reader,
            #[inline(always)]
            |room| {
                for (place, block) in self.readers(writer).map(block).enumerate() {
                    if layout.table_bytes(index) > 0 {
                        // SAFETY: that part of the room is as long as a length.
                        unsafe { room.part(place * ENTRY, ENTRY).at.cast::<usize>().write_unaligned(block.len()) };
                    }
                    let piece = layout.piece_at(index, place, block.len());
                    if !piece.is_empty() && !self.is_message(block.len()) {
                        block.fill(index * layout.piece, room.part(piece.start, piece.len()));
                    }
                }
            },
        );
    }
}

impl Layout {
    /// The error of a reduce-scatter in which `rank` should have had this layout.
    #[cold]
    pub fn clash(self, theirs: Note, rank: u32) -> Error {
        let plain = |note: Note| Note::new(Kind::ReduceScatter, note.bytes() >> 1);
        plain(self.note).clash(if theirs.is_of(Kind::ReduceScatter) { plain(theirs) } else { theirs }, rank)
    }

    /// How many posts there are.
    #[inline(always)]
    pub fn posts(self) -> usize {
        if self.longest <= self.piece { 1 } else { self.longest.div_ceil(self.piece) }
    }

    #[inline(always)]
    fn table_bytes(self, index: usize) -> usize {
        if self.has_table && index == 0 { self.readers * ENTRY } else { 0 }
    }

    #[inline(always)]
    fn stride(self, index: usize) -> usize {
        (self.longest - index * self.piece).min(self.piece)
    }

    /// The length of post number `index`.
    #[inline(always)]
    pub fn bytes(self, index: usize) -> usize {
        self.table_bytes(index) + self.readers * self.stride(index)
    }

    /// The length of the block at `place`, from the `first` post.
    #[inline(always)]
    pub fn len_at(self, place: usize, first: &[u8]) -> usize {
        match self.has_table {
            true => bytemuck::pod_read_unaligned(&first[place * ENTRY..][..ENTRY]),
            false => self.note.bytes() >> 1,
        }
    }

    /// Where post number `index` has its piece of the block at `place`, which is `len` bytes long.
    #[inline(always)]
    pub fn piece_at(self, index: usize, place: usize, len: usize) -> Range<usize> {
        let start = self.table_bytes(index) + place * self.stride(index);
        start..start + len.saturating_sub(index * self.piece).min(self.piece)
    }
}
