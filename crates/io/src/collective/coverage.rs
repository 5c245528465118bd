//! Which bytes of an aggregator's buffer it has been given. Counting them would not tell, since ranks may overlap.

use std::ops::Range;

const BITS: usize = u64::BITS as usize;

/// A bit for each byte.
pub struct Coverage(Vec<u64>);

impl Coverage {
    pub fn new(len: usize) -> Self {
        Self(vec![0; len.div_ceil(BITS)])
    }

    /// `len` is not zero.
    #[inline]
    pub fn add(&mut self, start: usize, len: usize) {
        let last = start + len - 1;
        let (head, tail) = (u64::MAX << (start % BITS), u64::MAX >> (BITS - 1 - last % BITS));
        match &mut self.0[start / BITS..=last / BITS] {
            [first, middle @ .., last] => {
                *first |= head;
                middle.fill(u64::MAX);
                *last |= tail;
            }
            only => only[0] |= head & tail,
        }
    }

    /// The first byte from `start` on that is covered, or that is not.
    fn find(&self, start: usize, is_covered: bool) -> Option<usize> {
        let (flip, mut mask) = (if is_covered { 0 } else { u64::MAX }, u64::MAX << (start % BITS));
        self.0.iter().enumerate().skip(start / BITS).find_map(|(index, word)| {
            let found = (word ^ flip) & std::mem::replace(&mut mask, u64::MAX);
            (found != 0).then(|| index * BITS + found.trailing_zeros() as usize)
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let run_from = |from| {
            let start = self.find(from, true)?;
            Some(start..self.find(start, false).unwrap_or(self.0.len() * BITS))
        };
        std::iter::successors(run_from(0), move |run| run_from(run.end))
    }
}
