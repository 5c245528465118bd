//! A packed range as runs of memory, for windows and file views.

use std::ops::ControlFlow::{self, Break, Continue};

use smallvec::SmallVec;

use crate::Datatype;
use crate::layout::{Run, rows};
use crate::walk::{Places, Sink, walk};

/// Runs found per seek.
const BATCH: usize = 32;

/// The iterator of [`Datatype::runs`].
#[derive(Clone)]
pub struct Runs<'a> {
    datatype: &'a Datatype,
    /// The packed range that is not yet in `batch`.
    offset: usize,
    len: usize,
    batch: SmallVec<[(isize, usize); BATCH]>,
    yielded: usize,
}

impl Datatype {
    /// The displacement and length of each run of the packed bytes `offset..offset + len` of an endless array
    /// of this type, in packed order. Runs that touch are merged. A type of size zero has none.
    pub fn runs(&self, offset: usize, len: usize) -> Runs<'_> {
        let len = if self.size() == 0 { 0 } else { len.min(usize::MAX - offset) };
        Runs { datatype: self, offset, len, batch: SmallVec::new(), yielded: 0 }
    }
}

impl Iterator for Runs<'_> {
    type Item = (isize, usize);

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        if self.yielded == self.batch.len() {
            self.refill();
        }
        let run = *self.batch.get(self.yielded)?;
        self.yielded += 1;
        Some(run)
    }
}

impl Runs<'_> {
    fn refill(&mut self) {
        self.batch.clear();
        self.yielded = 0;
        let Runs { datatype, offset, len, .. } = *self;
        // The walk breaks off when the batch is full, and the next one resumes there.
        let _ = match datatype.contiguous_range(offset, len) {
            Some(at) if len > 0 => self.run(at, len),
            _ => walk(&datatype.map().layout, datatype.extent(), offset, len, self),
        };
    }
}

impl Sink for Runs<'_> {
    #[inline]
    fn run(&mut self, at: isize, len: usize) -> ControlFlow<()> {
        let full = self.batch.len() == BATCH;
        match self.batch.last_mut() {
            Some(last) if last.0.wrapping_add_unsigned(last.1) == at => last.1 += len,
            _ if full => return Break(()),
            _ => self.batch.push((at, len)),
        }
        self.offset += len;
        self.len -= len;
        Continue(())
    }

    fn elements(&mut self, places: Places, count: usize, shift: isize, table: &[Run]) -> ControlFlow<()> {
        (0..count).try_for_each(|i| {
            let origin = places.at(i).wrapping_add(shift);
            rows(table).try_for_each(|(at, len)| self.run(origin.wrapping_add(at), len))
        })
    }
}
