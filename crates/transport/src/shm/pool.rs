//! A sender's blocks for payloads that do not fit in a slot.
//!
//! The books are private to the sender: a block is free again once the receiver's position in the ring
//! has passed the frame that named it.
//!
//! Without a string instruction, rewriting a block that is still in its reader's own cache takes up to twice as long as one
//! that has sunk to the cache that the cores share. So a busy sender with a core to itself spreads out: it goes round all
//! its blocks, which are more than such a cache holds. Any other keeps to a few, to save memory and page faults.

use std::collections::VecDeque;
use std::ops::Range;

pub const CLASSES: usize = 3;
/// The sizes of blocks, by class.
pub const BLOCK_BYTES: [usize; CLASSES] = [512, 4096, 32768];
pub const LARGE: usize = 2;
/// Reading a receiver's position costs a cache miss; at least this many blocks of a class share one.
const WARM_BLOCKS: u32 = 16;
const BUSY_LOANS: u32 = 256;

/// The class that suits the first block of `len` bytes.
#[inline]
pub fn class_for(len: usize) -> usize {
    usize::from(len > BLOCK_BYTES[0]) + usize::from(len > BLOCK_BYTES[1])
}

#[derive(Default)]
struct Class {
    start: u32,
    count: u32,
    /// Blocks from this one on have never been used, and take no memory.
    touched: u32,
    free: VecDeque<u32>,
    /// Loans so far, wrapping.
    lent: u32,
    /// How many have become [shuttles](super::shuttle).
    given: u32,
}

#[derive(Default)]
pub struct Pool {
    classes: [Class; CLASSES],
}

/// The blocks that one receiver has not given back.
pub struct Loans {
    /// Ring position, class and offset, oldest first.
    blocks: VecDeque<(u32, u8, u32)>,
    counts: [u32; CLASSES],
}

impl Loans {
    pub const fn new() -> Self {
        Self { blocks: VecDeque::new(), counts: [0; CLASSES] }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }
}

impl Class {
    /// There must be a block left.
    #[inline]
    fn next(&mut self, class: usize) -> u32 {
        self.free.pop_front().unwrap_or_else(|| {
            self.touched += 1;
            self.start + (self.touched - 1) * BLOCK_BYTES[class] as u32
        })
    }
}

impl Pool {
    /// Each class has `counts` blocks in a row, the first at the offset in `starts`.
    pub fn new(starts: [u32; CLASSES], counts: [u32; CLASSES]) -> Self {
        let class = |class| Class { start: starts[class], count: counts[class], ..Class::default() };
        Self { classes: std::array::from_fn(class) }
    }

    /// A receiver gets a block only while more are left than it holds, so none can hold them all.
    #[inline]
    pub fn may_lend(&self, class: usize, loans: &Loans) -> bool {
        let Class { count, touched, free, .. } = &self.classes[class];
        count - touched + free.len() as u32 > loans.counts[class]
    }

    /// Whether to take back what receivers have finished with before lending.
    #[inline]
    pub fn runs_low(&self, class: usize, loans: &Loans) -> bool {
        let Class { touched, free, .. } = &self.classes[class];
        free.is_empty() && *touched >= WARM_BLOCKS || !self.may_lend(class, loans)
    }

    /// The offset of a block for the frame at `position`.
    #[inline]
    pub fn lend(&mut self, class: usize, loans: &mut Loans, position: u32) -> Option<u32> {
        if !self.may_lend(class, loans) {
            return None;
        }
        let blocks = &mut self.classes[class];
        let offset = blocks.next(class);
        blocks.lent = blocks.lent.wrapping_add(1);
        loans.blocks.push_back((position, class as u8, offset));
        loans.counts[class] += 1;
        Some(offset)
    }

    /// Gives a block away to a pair that has had `so_far`. One pair gets an eighth of them, and all together half.
    #[inline]
    pub fn give(&mut self, class: usize, loans: &Loans, so_far: u32) -> Option<u32> {
        let Class { count, given, .. } = self.classes[class];
        (so_far < count / 8 && given < count / 2 && self.may_lend(class, loans)).then(|| {
            self.classes[class].given += 1;
            self.classes[class].next(class)
        })
    }

    /// Whether a class has just become busy enough to [`spread`](Self::spread).
    #[inline]
    pub fn turns_busy(&self, class: usize) -> bool {
        self.classes[class].lent == BUSY_LOANS
    }

    /// Brings all the blocks of a class into use. Returns the bytes of those that are new.
    pub fn spread(&mut self, class: usize) -> Range<usize> {
        let Class { start, count, touched, free, .. } = &mut self.classes[class];
        let offset = |index| *start + index * BLOCK_BYTES[class] as u32;
        let new = std::mem::replace(touched, *count)..*count;
        free.extend(new.clone().map(offset));
        offset(new.start) as usize..offset(new.end) as usize
    }

    /// Takes back the blocks of all frames but those from position `consumed` up to `produced`.
    pub fn reclaim(&mut self, loans: &mut Loans, consumed: u32, produced: u32) {
        // A loan can be any number of frames old, since frames with no block never come here.
        let unread = produced.wrapping_sub(consumed);
        let is_done = |&mut (position, ..): &mut (u32, u8, u32)| position.wrapping_sub(consumed) >= unread;
        while let Some((_, class, offset)) = loans.blocks.pop_front_if(is_done) {
            loans.counts[usize::from(class)] -= 1;
            self.classes[usize::from(class)].free.push_back(offset);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_the_blocks_stay_however_many_pairs_ask() {
        let (mut pool, loans) = (Pool::new([0; CLASSES], [64, 0, 0]), Loans::new());
        let given = [(); 5].map(|()| (0..).map_while(|so_far| pool.give(0, &loans, so_far)).count());
        assert_eq!(given, [8, 8, 8, 8, 0]);
        assert_eq!(std::iter::from_fn(|| pool.lend(0, &mut Loans::new(), 0)).count(), 32);
    }

    #[test]
    fn a_block_comes_back_however_many_frames_have_followed_it() {
        for consumed in [6, 1 << 31, 3 << 30, u32::MAX] {
            let (mut pool, mut loans) = (Pool::new([0; CLASSES], [4, 0, 0]), Loans::new());
            pool.lend(0, &mut loans, 5).unwrap();
            pool.lend(0, &mut loans, consumed).unwrap();
            pool.reclaim(&mut loans, consumed, consumed.wrapping_add(1));
            assert_eq!(loans.counts[0], 1);
        }
    }
}
