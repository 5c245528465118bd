//! Many copies of some ranges of memory, of which one at a time is in place.
//!
//! The others wait in a store, where each range is still in one piece. Short ranges are copied to and fro. The whole
//! pages of long ones are moved by the kernel, which costs only for those that have been touched.

use std::cell::Cell;
use std::ops::Range;
use std::{io, ptr, slice};

use crate::memory;

/// From this length on, two system calls are faster than two copies.
const LONG_BYTES: usize = 64 << 10;
/// Moved pages are a mapping of their own and split another, and Linux allows a process 65,530.
const MOST_MOVED: usize = 25_000;
/// The kernel moves this much by one entry of a table, if both places are aligned alike.
const TABLE_BYTES: usize = 2 << 20;
const BLOCK_BYTES: usize = 4096;

struct Piece {
    home: Range<usize>,
    /// Where it starts in a copy.
    offset: usize,
    is_moved: bool,
}

pub struct Globals {
    pieces: Vec<Piece>,
    store: *mut u8,
    stride: usize,
    /// The first values, by offset, but for blocks of zeros.
    pristine: Vec<(usize, Box<[u8]>)>,
    resident: Cell<Option<usize>>,
}

/// Leaves zeroed pages at `from`, so that nothing else is put there.
unsafe fn move_pages(from: *mut u8, to: *mut u8, len: usize) -> io::Result<()> {
    let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP;
    // SAFETY: passed on to the caller.
    let moved = unsafe { libc::mremap(from.cast(), len, len, flags, to) };
    if moved == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// It takes Linux 5.7.
fn can_move_pages(page: usize) -> bool {
    // SAFETY: nothing else knows these pages.
    memory::sparse(2 * page).is_ok_and(|trial| unsafe { move_pages(trial, trial.add(page), page) }.is_ok())
}

impl Globals {
    /// `count` copies of what the ranges hold now.
    ///
    /// # Safety
    /// The ranges must be writable for good, and whatever uses them must expect them to change at [`Self::turn_to`].
    pub unsafe fn new(ranges: &[Range<usize>], count: usize) -> io::Result<Self> {
        let page = rustix::param::page_size();
        let is_long = |range: &Range<usize>| range.len() >= LONG_BYTES + 2 * page;
        let moved = ranges.iter().filter(|range| is_long(range)).count() * count;
        let may_move = (1..=MOST_MOVED).contains(&moved) && can_move_pages(page);
        let (mut pieces, mut end, mut alignment) = (Vec::new(), 0_usize, 16);
        for range in ranges {
            let (mut start, mut pages) = (end, range.end..range.end);
            if may_move && is_long(range) {
                let unit = if range.len() >= 2 * TABLE_BYTES { TABLE_BYTES } else { page };
                (start, alignment) = (end.next_multiple_of(unit) + range.start % unit, alignment.max(unit));
                pages = range.start.next_multiple_of(page)..range.end / page * page;
            }
            let parts = [(range.start..pages.start, false), (pages.clone(), true), (pages.end..range.end, false)];
            for (home, is_moved) in parts.into_iter().filter(|(home, _)| !home.is_empty()) {
                pieces.push(Piece { offset: start + (home.start - range.start), home, is_moved });
            }
            end = start + range.len();
        }
        let copied: usize = pieces.iter().filter(|piece| !piece.is_moved).map(|piece| piece.home.len()).sum();
        memory::check_available(copied.saturating_mul(count))?;
        let stride = end.next_multiple_of(alignment);
        let store = memory::sparse(stride.saturating_mul(count).saturating_add(alignment))?;
        let blocks = pieces.iter().flat_map(|piece| {
            // SAFETY: the caller vouches for the range.
            let bytes = unsafe { slice::from_raw_parts(piece.home.start as *const u8, piece.home.len()) };
            (piece.offset..).step_by(BLOCK_BYTES).zip(bytes.chunks(BLOCK_BYTES))
        });
        let filled = blocks.filter(|(_, block)| *block != &[0; BLOCK_BYTES][..block.len()]);
        let pristine = filled.map(|(offset, block)| (offset, block.into())).collect();
        let store = store.wrapping_add(store.align_offset(alignment));
        Ok(Self { pieces, store, stride, pristine, resident: Cell::new(None) })
    }

    fn stored(&self, copy: usize, offset: usize) -> *mut u8 {
        self.store.wrapping_add(copy * self.stride + offset)
    }

    /// Gives a copy its first values, before its first turn.
    ///
    /// # Safety
    /// There must be such a copy.
    pub unsafe fn prime(&self, copy: usize) {
        for (offset, block) in &self.pristine {
            // SAFETY: the block lies within a copy.
            unsafe { ptr::copy_nonoverlapping(block.as_ptr(), self.stored(copy, *offset), block.len()) };
        }
    }

    /// Puts a copy in place.
    ///
    /// # Safety
    /// There must be such a copy.
    pub unsafe fn turn_to(&self, copy: usize) -> io::Result<()> {
        let previous = self.resident.replace(Some(copy));
        for Piece { home, offset, is_moved } in self.pieces.iter().filter(|_| previous != Some(copy)) {
            // SAFETY: the piece has this length both at home and in each copy.
            let carry = |from: *mut u8, to| unsafe {
                if *is_moved {
                    return move_pages(from, to, home.len());
                }
                ptr::copy_nonoverlapping(from, to, home.len());
                Ok(())
            };
            previous.map_or(Ok(()), |previous| carry(home.start as _, self.stored(previous, *offset)))?;
            carry(self.stored(copy, *offset), home.start as _)?;
        }
        Ok(())
    }

    /// Where the object is now that is at `at` when `copy` is in place.
    pub fn locate(&self, copy: usize, at: *mut u8) -> *mut u8 {
        let piece = self.pieces.iter().find(|piece| piece.home.contains(&at.addr()));
        let away = piece.filter(|_| self.resident.get() != Some(copy));
        away.map_or(at, |piece| self.stored(copy, piece.offset + (at.addr() - piece.home.start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_copy_keeps_its_bytes_whether_in_place_or_stored() {
        let base = memory::sparse(8 << 20).unwrap();
        let spans = [3..100, 5000..300_001, 300_100..(7 << 20) + 1];
        let ranges = spans.clone().map(|span| base.addr() + span.start..base.addr() + span.end);
        // SAFETY: the test keeps to its own memory, and to three copies.
        unsafe {
            spans.iter().for_each(|span| base.add(span.start + 50).write(9));
            let globals = Globals::new(&ranges, 3).unwrap();
            let bytes = |copy, span: &Range<usize>| {
                slice::from_raw_parts_mut(globals.locate(copy, base.add(span.start)), span.len())
            };
            for copy in 0..3 {
                globals.prime(copy);
                globals.turn_to(copy).unwrap();
                for span in &spans {
                    assert!(bytes(copy, span).iter().enumerate().all(|(at, &byte)| byte == 9 * u8::from(at == 50)));
                    bytes(copy, span).fill(copy as u8);
                }
            }
            base.add(200).write(7);
            for (turn, copy) in [1, 1, 0, 2, 0].into_iter().enumerate() {
                globals.turn_to(copy).unwrap();
                for (other, span) in (0..3).flat_map(|other| spans.iter().map(move |span| (other, span))) {
                    assert!(bytes(other, span).iter().all(|&byte| usize::from(byte) == other + 10 * turn));
                    bytes(other, span).iter_mut().for_each(|byte| *byte += 10);
                }
                assert_eq!(base.add(200).read(), 7);
            }
        }
    }
}
