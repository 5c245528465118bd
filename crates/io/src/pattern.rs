//! The bytes of a file that one access touches, kept symbolic.

use std::ops::Range;

use tutti_core::Buffer;
use tutti_datatype::Datatype;

/// The runs that are looked at to judge all of them.
const SAMPLE: usize = 64;

/// The `len` bytes from `start` on, of the stream that copies of `filetype` pick from a file after `displacement`.
///
/// Whoever makes one checks that all its offsets fit. Only [`Self::runs`] serves one whose runs do not ascend.
#[derive(Clone, Copy)]
pub struct Pattern<'a> {
    pub displacement: u64,
    pub filetype: &'a Datatype,
    pub start: usize,
    pub len: usize,
}

impl<'a> Pattern<'a> {
    /// The offset and length of each run.
    pub fn runs(self) -> impl Iterator<Item = (u64, usize)> + use<'a> {
        let runs = self.filetype.runs(self.start, self.len);
        runs.map(move |(at, len)| (self.displacement.wrapping_add_signed(at as i64), len))
    }

    pub fn slice(self, skip: usize, len: usize) -> Self {
        Self { start: self.start + skip, len, ..self }
    }

    /// Where byte `index` lies in the file.
    pub fn offset_of(self, index: usize) -> u64 {
        self.slice(index, 1).runs().next().map_or(self.displacement, |(at, _)| at)
    }

    /// From the first byte to the one after the last.
    pub fn span(self) -> Range<u64> {
        if self.len == 0 { 0..0 } else { self.offset_of(0)..self.offset_of(self.len - 1) + 1 }
    }

    /// How many of the bytes lie before `offset`.
    pub fn count_before(self, offset: u64) -> usize {
        if self.span().end <= offset {
            return self.len;
        }
        // No more bytes fit than there is room for, which also ends the search at once if none do.
        let (mut low, mut high) = (0, self.len.min(offset.saturating_sub(self.offset_of(0)) as usize));
        while low < high {
            let middle = low.midpoint(high);
            if self.offset_of(middle) < offset { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Removes the bytes that lie before `offset`, and returns them.
    pub fn take_before(&mut self, offset: u64) -> Self {
        let taken = self.slice(0, self.count_before(offset));
        *self = self.slice(taken.len, self.len - taken.len);
        taken
    }

    /// Cuts this at the multiples of `unit` in the file. No piece is empty.
    pub fn pieces(self, unit: u64) -> impl DoubleEndedIterator<Item = Self> {
        Pieces { rest: self, unit }
    }

    /// Cuts this wherever `gap` bytes or more lie between two runs. No cluster is empty.
    pub fn clusters(mut self, gap: u64) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let last = self.len.checked_sub(1)?;
            let ends = [0, last].map(|index| (index, self.offset_of(index)));
            let cluster = self.slice(0, self.first_after_gap(ends, gap).unwrap_or(self.len));
            self = self.slice(cluster.len, self.len - cluster.len);
            Some(cluster)
        })
    }

    /// The first byte that follows such a gap, between two bytes that are given with their offsets. Halving stops where
    /// all the gaps together are too few bytes, so the time goes by the span and not by the runs.
    fn first_after_gap(self, [low, high]: [(usize, u64); 2], gap: u64) -> Option<usize> {
        if high.1 - low.1 - ((high.0 - low.0) as u64) < gap {
            return None;
        } else if high.0 - low.0 == 1 {
            return Some(high.0);
        }
        let middle = low.0.midpoint(high.0);
        let middle = (middle, self.offset_of(middle));
        self.first_after_gap([low, middle], gap).or_else(|| self.first_after_gap([middle, high], gap))
    }

    /// An estimate of the number of runs, which is exact if they are few.
    pub fn run_count(self) -> usize {
        let (count, bytes) = self.runs().take(SAMPLE).fold((0, 0), |(count, bytes), (_, len)| (count + 1, bytes + len));
        if bytes == self.len { count } else { self.len / bytes.div_ceil(count) }
    }

    /// Whether there are at least `count` runs, which start at most `spacing` apart on average.
    pub fn is_dense(self, count: usize, spacing: u64) -> bool {
        let (runs, span) = (self.run_count(), self.span());
        runs >= count && (span.end - span.start) / runs as u64 <= spacing
    }

    /// These bytes in an image of the file, which has the file's byte `offset` at `base`.
    ///
    /// # Safety
    /// The image must hold the whole span, for as long as the buffer is used.
    pub unsafe fn in_image(self, base: *mut u8, offset: u64) -> Buffer {
        let origin = base.wrapping_add(self.displacement as usize).wrapping_sub(offset as usize);
        let count = (self.start + self.len).div_ceil(self.filetype.size());
        // SAFETY: the slice reaches only the span.
        let whole = unsafe { Buffer::new(origin, count, self.filetype) };
        whole.expect("the pattern's offsets fit").slice(self.start, self.len)
    }
}

struct Pieces<'a> {
    rest: Pattern<'a>,
    unit: u64,
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Pattern<'a>;

    fn next(&mut self) -> Option<Pattern<'a>> {
        (self.rest.len > 0).then(|| self.rest.take_before((self.rest.offset_of(0) / self.unit + 1) * self.unit))
    }
}

impl DoubleEndedIterator for Pieces<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let last = self.rest.offset_of(self.rest.len.checked_sub(1)?);
        let earlier = self.rest.take_before(last - last % self.unit);
        Some(std::mem::replace(&mut self.rest, earlier))
    }
}

/// The least range that holds all the bytes of `spans`, if they have any.
pub fn hull(spans: impl Iterator<Item = Range<u64>>) -> Option<Range<u64>> {
    spans.filter(|span| !span.is_empty()).reduce(|hull, span| hull.start.min(span.start)..hull.end.max(span.end))
}
