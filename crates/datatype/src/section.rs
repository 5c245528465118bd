//! Array sections. A count and a datatype describe a section as if its elements lay side by side.

use crate::{Basic, Datatype, Error, ErrorKind};

/// Where the bytes of a section lie: in runs of one length, on a grid.
pub struct Section<'a> {
    pub run: usize,
    /// The number of places along each axis and the bytes between them, with the fastest axis first.
    pub axes: &'a [[isize; 2]],
}

impl Section<'_> {
    fn len(&self) -> usize {
        self.axes.iter().map(|&[places, _]| places as usize).product::<usize>() * self.run
    }

    /// The displacement of the byte that would be at `offset` if the section were contiguous.
    fn locate(&self, offset: usize) -> isize {
        let (mut index, mut at) = ((offset / self.run) as isize, (offset % self.run) as isize);
        for [places, stride] in self.axes {
            at += index % places * stride;
            index /= places;
        }
        at
    }

    /// A type of which one element, at the section's first byte, is `count` elements of `datatype` in the section.
    pub fn datatype(&self, count: usize, datatype: &Datatype) -> Result<Datatype, Error> {
        if count == 0 || datatype.size() == 0 {
            return Datatype::contiguous(0, datatype);
        }
        let (extent, low) = (datatype.extent(), datatype.true_lb());
        let (high, last) = (low + datatype.true_extent(), (count - 1) as i128 * extent as i128);
        if low as i128 + last.min(0) < 0 || high as i128 + last.max(0) > self.len() as i128 {
            let message = format!("{count} of {datatype:?} do not fit an array section of {} bytes", self.len());
            return Err(Error::new(ErrorKind::Count, message));
        }
        if low >= 0 && high <= extent && self.run.is_multiple_of(extent as usize) {
            self.in_slabs(count, datatype)
        } else {
            self.in_pieces(count, datatype)
        }
    }

    /// If no element crosses a run, `count` is a number in the radices of the axes, and each digit is one vector.
    fn in_slabs(&self, count: usize, datatype: &Datatype) -> Result<Datatype, Error> {
        let extent = datatype.extent();
        let within_run = [self.run as isize / extent, extent];
        let (mut slab, mut per_slab) = (datatype.clone(), 1);
        let (mut displacements, mut parts) = (Vec::new(), Vec::new());
        for &[places, stride] in std::iter::once(&within_run).chain(self.axes) {
            let per_next = per_slab * places as usize;
            if let digit @ 1.. = count % per_next / per_slab {
                displacements.insert(0, self.locate((count - count % per_next) * extent as usize));
                parts.insert(0, Datatype::hvector(digit as i64, 1, stride, &slab)?);
            }
            (slab, per_slab) = (Datatype::hvector(places as i64, 1, stride, &slab)?, per_next);
        }
        if count == per_slab { Ok(slab) } else { Datatype::structure(&vec![1; parts.len()], &displacements, &parts) }
    }

    /// Lists every piece, with its predefined type unless the end of a run cuts an element in two.
    fn in_pieces(&self, count: usize, datatype: &Datatype) -> Result<Datatype, Error> {
        let (mut lengths, mut displacements, mut types) = (Vec::new(), Vec::new(), Vec::new());
        let (mut pending, mut packed) = (vec![(count, datatype.clone())], 0);
        let is_dense = |basic: &Basic| Datatype::basic(*basic).extent() as usize == basic.size();
        while let Some((count, member)) = pending.pop() {
            let bytes = count * member.size();
            if bytes == 0 {
                continue;
            }
            let Some(basic) = member.element().filter(is_dense) else {
                pending.push((count - 1, member.clone()));
                pending.extend(member.members().rev());
                continue;
            };
            for (start, len) in datatype.runs(packed, bytes) {
                let (mut offset, end) = (start as usize, start as usize + len);
                while offset < end {
                    let len = (end - offset).min(self.run - offset % self.run);
                    let unit = if len.is_multiple_of(basic.size()) { basic } else { Basic::Byte };
                    lengths.push((len / unit.size()) as i64);
                    displacements.push(self.locate(offset));
                    types.push(unit.into());
                    offset += len;
                }
            }
            packed += bytes;
        }
        Datatype::structure(&lengths, &displacements, &types)
    }
}
