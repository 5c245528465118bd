//! Which of the user's memory is worth putting on huge pages.
//!
//! A direct copy pins each page of the other process, which with small pages takes twice as long as the copying. So
//! memory that has carried enough long messages to pay for the move is moved.

use tutti_sys::huge::{self, PAGE_BYTES};

/// Moving a page takes up to ten times as long as sending it.
const WORTH_BYTES: usize = 64 * PAGE_BYTES;
const PLACES: usize = 256;
/// How much untouched memory may be filled in, for the busy buffers that do not fill their huge pages.
const ALLOWANCE_BYTES: usize = 8 << 20;

pub struct HugePages {
    is_on: bool,
    allowance: usize,
    /// By its low bits, the number of a huge page and the bytes that it has carried.
    pages: Vec<(usize, usize)>,
}

impl HugePages {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, allowance: ALLOWANCE_BYTES, pages: Vec::new() }
    }

    /// Counts a message in the `len` bytes at `start`.
    pub fn note(&mut self, start: *const u8, len: usize) {
        if self.is_on {
            let mut allowance = self.allowance;
            self.count(start.addr(), len, |page| {
                _ = huge::are_on_request().then(|| huge::collapse(page, &mut allowance))
            });
            self.allowance = allowance;
        }
    }

    /// Promotes a page each time that its count doubles, since the program may have mapped it anew.
    fn count(&mut self, start: usize, len: usize, mut promote: impl FnMut(usize)) {
        self.pages.resize(PLACES, (0, 0));
        let end = start + len;
        for page in start / PAGE_BYTES..end.div_ceil(PAGE_BYTES) {
            let place = &mut self.pages[page % PLACES];
            let before = if place.0 == page { place.1 } else { 0 };
            *place = (page, before + end.min((page + 1) * PAGE_BYTES) - start.max(page * PAGE_BYTES));
            if place.1 >= WORTH_BYTES && place.1.leading_zeros() < before.leading_zeros() {
                promote(page * PAGE_BYTES);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_promoted_when_it_has_carried_enough_and_then_ever_more_seldom() {
        let (mut pages, mut promoted) = (HugePages::new(true), Vec::new());
        for message in 1..=512 {
            pages.count(5 * PAGE_BYTES + PAGE_BYTES / 4 * 3, PAGE_BYTES / 4 * 5, |page| {
                promoted.push((message, page / PAGE_BYTES));
            });
        }
        assert_eq!(promoted, [(64, 6), (128, 6), (256, 5), (256, 6), (512, 5), (512, 6)]);
    }
}
