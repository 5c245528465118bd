//! A buffer with one block for each peer.

use tutti_datatype::Datatype;

use crate::{Buffer, Result, fail};

/// Like a [`Buffer`], it does not own its memory.
#[derive(Clone, Debug)]
pub struct Blocks(Form);

#[derive(Clone, Debug)]
enum Form {
    /// Blocks of `len` packed bytes, one after the other.
    Regular {
        whole: Buffer,
        len: usize,
        blocks: u32,
    },
    Listed(Vec<Buffer>),
}

impl Blocks {
    /// No blocks, for an argument that is not significant on this rank.
    pub const NONE: Self = Self(Form::Listed(Vec::new()));

    /// `blocks` blocks of `count` elements each.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline(always)]
    pub unsafe fn regular(base: *const u8, count: usize, datatype: &Datatype, blocks: u32) -> Result<Self> {
        let Some(total) = count.checked_mul(blocks as usize) else {
            fail!(Count, "count {count} for each of {blocks} ranks is more than memory can hold");
        };
        // SAFETY: passed on to the caller.
        let whole = unsafe { Buffer::new(base, total, datatype) }?;
        Ok(Self(Form::Regular { whole, len: count.wrapping_mul(datatype.size()), blocks }))
    }

    /// The blocks of a `v` call: each is a count, and a displacement in extents of `datatype`.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline(always)]
    pub unsafe fn varying(
        base: *const u8,
        blocks: impl ExactSizeIterator<Item = (usize, isize)>,
        datatype: &Datatype,
    ) -> Result<Self> {
        let block = |(count, displacement): (usize, isize)| match displacement.checked_mul(datatype.extent()) {
            // SAFETY: passed on to the caller.
            Some(offset) => unsafe { Buffer::new(base.wrapping_offset(offset), count, datatype) },
            None if count == 0 => Ok(Buffer::EMPTY),
            None => fail!(Arg, "displacement {displacement} of {datatype:?} lies outside memory"),
        };
        // Collecting results would grow the list step by step.
        let mut list = Vec::with_capacity(blocks.len());
        for next in blocks {
            list.push(block(next)?);
        }
        Ok(Self(Form::Listed(list)))
    }

    /// `whole` in `blocks` equal parts.
    #[inline]
    pub fn equal(whole: Buffer, blocks: u32) -> Self {
        Self(Form::Regular { len: whole.len() / blocks as usize, whole, blocks })
    }

    /// `whole` in consecutive parts of these lengths.
    pub(crate) fn cut(whole: &Buffer, lens: impl IntoIterator<Item = usize>) -> Self {
        let mut end = 0;
        let next = |len| {
            end += len;
            whole.slice(end - len, len)
        };
        lens.into_iter().map(next).collect()
    }

    /// `whole` in `blocks` parts that are multiples of `unit`, and as even as that allows.
    pub(crate) fn even(whole: &Buffer, blocks: u32, unit: usize) -> Self {
        let (units, blocks) = (whole.len() / unit, blocks as usize);
        Self::cut(whole, (0..blocks).map(|block| (units / blocks + usize::from(block < units % blocks)) * unit))
    }

    /// How many blocks there are.
    #[inline]
    pub fn count(&self) -> u32 {
        match &self.0 {
            Form::Regular { blocks, .. } => *blocks,
            Form::Listed(list) => list.len() as u32,
        }
    }

    #[inline]
    pub fn block(&self, index: u32) -> Buffer {
        match &self.0 {
            Form::Regular { whole, len, .. } => whole.slice(index as usize * len, *len),
            Form::Listed(list) => list[index as usize].clone(),
        }
    }

    #[inline]
    pub fn len_of(&self, index: u32) -> usize {
        match &self.0 {
            Form::Regular { len, .. } => *len,
            Form::Listed(list) => list[index as usize].len(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Buffer> {
        (0..self.count()).map(|index| self.block(index))
    }

    pub(crate) fn lens(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).map(|index| self.len_of(index))
    }

    /// The packed bytes in all the blocks.
    #[inline]
    pub fn total(&self) -> usize {
        self.as_regular().map_or_else(|| self.lens().fold(0, usize::saturating_add), |(whole, _)| whole.len())
    }

    #[inline]
    pub(crate) fn longest(&self) -> usize {
        self.as_regular().map_or_else(|| self.lens().max().unwrap_or(0), |(_, len)| len)
    }

    /// All the blocks as one buffer, and the length of each. The blocks of a `v` or `w` call are never
    /// regular, however they lie, so all the ranks of a call agree on this.
    #[inline]
    pub(crate) fn as_regular(&self) -> Option<(&Buffer, usize)> {
        match &self.0 {
            Form::Regular { whole, len, .. } => Some((whole, *len)),
            Form::Listed(_) => None,
        }
    }

    /// Whether some block plainly starts where the same block of `other` does.
    #[inline]
    pub fn aliases(&self, other: &Self) -> bool {
        match (self.as_regular(), other.as_regular()) {
            (Some((ours, _)), Some((theirs, _))) => ours.aliases(theirs),
            _ => self.iter().zip(other.iter()).any(|(ours, theirs)| ours.aliases(&theirs)),
        }
    }

    /// Copies each block of `source` to the block of the same length here.
    pub(crate) fn copy_from(&self, source: &Self) {
        self.iter().zip(source.iter()).for_each(|(to, from)| to.copy_from(&from));
    }
}

/// The blocks of a `w` call.
impl FromIterator<Buffer> for Blocks {
    fn from_iter<I: IntoIterator<Item = Buffer>>(blocks: I) -> Self {
        Self(Form::Listed(blocks.into_iter().collect()))
    }
}
