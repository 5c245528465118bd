//! Memory that an operation reads or writes, seen as a string of packed bytes.

use std::mem::MaybeUninit;
use std::ptr;

use tutti_datatype::{Basic, Datatype};
use tutti_sys::{bypass, lines};
use tutti_transport::Room;

use crate::{Result, fail};

/// A copy this long outgrows the caches. The C library goes by the whole socket's cache, of which a rank has little.
const HUGE_BYTES: usize = 16 << 20;
/// The bit beside a buffer's packed offset that puts it in a GPU's memory. Such a buffer is never [contiguous](Buffer::contiguous),
/// so that every path reaches its bytes through [`Buffer::read`] and [`Buffer::write`], and no other buffer pays for it.
const ON_DEVICE: usize = 1 << (usize::BITS - 1);

/// It does not own its memory: whoever makes one vouches for that.
#[derive(Debug)]
pub struct Buffer {
    /// The first byte if the bytes are contiguous; otherwise the origin of the datatype.
    base: *mut u8,
    len: usize,
    /// The datatype, and the packed offset at which this buffer starts, with [`ON_DEVICE`].
    scattered: Option<(Datatype, usize)>,
}

impl Clone for Buffer {
    #[inline(always)]
    fn clone(&self) -> Self {
        self.slice(0, self.len)
    }
}

impl Buffer {
    pub const EMPTY: Self = Self { base: ptr::dangling_mut(), len: 0, scattered: None };

    /// `count` elements of `datatype` at `base`.
    ///
    /// # Safety
    /// The memory must stay valid, and be left alone as the standard demands, for as long as an operation
    /// uses this buffer or one made from it. It must be writable if an operation receives into it.
    #[inline(always)]
    pub unsafe fn new(base: *const u8, count: usize, datatype: &Datatype) -> Result<Self> {
        let Some(len) = count.checked_mul(datatype.size()).filter(|&len| len <= isize::MAX as usize) else {
            fail!(Count, "count {count} of a datatype of {} bytes is more than memory can hold", { datatype.size() });
        };
        let base = base.cast_mut();
        Ok(match datatype.contiguous_at(count) {
            Some(offset) => Self { base: base.wrapping_offset(offset), len, scattered: None },
            None => Self { base, len, scattered: Some((datatype.clone(), 0)) },
        })
    }

    /// This buffer, which `Self::new` made of `base` and `datatype`, in the slower form that remembers its type.
    ///
    /// # Safety
    /// They must be the same two.
    pub unsafe fn typed(self, base: *const u8, datatype: &Datatype) -> Self {
        Self { base: base.cast_mut(), len: self.len, scattered: Some((datatype.clone(), 0)) }
    }

    /// This buffer, in memory that [`tutti_cuda::prepare`] has been given.
    ///
    /// # Safety
    /// Its copies must be [settled](tutti_cuda::settle) before the memory is given back to its owner.
    pub unsafe fn on_device(self) -> Self {
        let (datatype, skip) = self.scattered.unwrap_or((Basic::Byte.into(), 0));
        Self { scattered: Some((datatype, skip | ON_DEVICE)), ..self }
    }

    #[inline(always)]
    pub fn is_on_device(&self) -> bool {
        self.scattered.as_ref().is_some_and(|(_, skip)| skip & ON_DEVICE != 0)
    }

    /// Its type, if it remembers one and starts with an element.
    pub fn datatype(&self) -> Option<&Datatype> {
        self.layout().1.filter(|(datatype, skip)| skip.is_multiple_of(datatype.size())).map(|(datatype, _)| datatype)
    }

    /// Whether the two share a byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        let mut runs: Vec<_> = self.runs().filter(|[_, len]| *len > 0).collect();
        runs.sort_unstable();
        other.runs().filter(|[_, len]| *len > 0).any(|[start, len]| {
            let before_end = &runs[..runs.partition_point(|[at, _]| *at < start + len)];
            before_end.last().is_some_and(|[at, len]| at + len > start)
        })
    }

    /// `len` contiguous bytes at `base`.
    ///
    /// # Safety
    /// As for [`Self::new`].
    #[inline(always)]
    pub unsafe fn bytes(base: *const u8, len: usize) -> Self {
        Self { base: base.cast_mut(), len, scattered: None }
    }

    /// The packed length in bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first byte, if the rest follow it.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.scattered.is_none().then_some(self.base)
    }

    /// Whether both buffers have bytes, and plainly the same first one.
    #[inline]
    pub fn aliases(&self, other: &Self) -> bool {
        self.base == other.base && self.scattered == other.scattered && !self.is_empty() && !other.is_empty()
    }

    /// The first byte if the rest follow it, or else the origin of a datatype and the packed offset of the start.
    pub fn layout(&self) -> (usize, Option<(&Datatype, usize)>) {
        (self.base as usize, self.scattered.as_ref().map(|(datatype, skip)| (datatype, skip & !ON_DEVICE)))
    }

    /// The address and length of each run of memory, in packed order.
    pub fn runs(&self) -> impl Iterator<Item = [usize; 2]> {
        let (base, scattered) = self.layout();
        let runs = scattered.into_iter().flat_map(|(datatype, skip)| datatype.runs(skip, self.len));
        runs.chain(scattered.is_none().then_some((0, self.len)))
            .map(move |(at, len)| [base.wrapping_add_signed(at), len])
    }

    /// Whether a message of `len` bytes fits, and does not end inside a basic element of a scattered buffer.
    #[inline(always)]
    pub(crate) fn takes(&self, len: usize) -> bool {
        let ends_well =
            |(datatype, skip): &(Datatype, usize)| datatype.elements_in(((skip & !ON_DEVICE) + len) as _).is_some();
        len == self.len || len < self.len && self.scattered.as_ref().is_none_or(ends_well)
    }

    /// The `len` packed bytes from `offset` on.
    #[inline(always)]
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        self.check(offset, len);
        match &self.scattered {
            None => Self { base: self.base.wrapping_add(offset), len, scattered: None },
            Some((datatype, skip)) => Self { base: self.base, len, scattered: Some((datatype.clone(), skip + offset)) },
        }
    }

    #[inline(always)]
    fn check(&self, offset: usize, len: usize) {
        assert!(offset <= self.len && len <= self.len - offset, "a range lies outside its buffer");
    }

    /// Packs `len` bytes from `offset` on into `out`.
    ///
    /// # Safety
    /// `out` must be valid for writing `len` bytes.
    #[inline(always)]
    pub unsafe fn read(&self, offset: usize, out: *mut u8, len: usize) {
        self.check(offset, len);
        // SAFETY: the range lies in this buffer, and the caller vouches for `out`.
        unsafe {
            match &self.scattered {
                None => copy(self.base.wrapping_add(offset), out, len),
                Some((_, skip)) if skip & ON_DEVICE != 0 => self.read_device(offset, out, len),
                Some((datatype, skip)) => datatype.pack(self.base, skip + offset, out, len),
            }
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn read_device(&self, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: passed on to the caller, and to the maker of the buffer.
        unsafe { tutti_cuda::read(self.slice(offset, self.len - offset).runs(), out, len) }
    }

    #[cold]
    #[inline(never)]
    unsafe fn write_device(&self, offset: usize, from: *const u8, len: usize) {
        let continues =
            self.layout().1.is_some_and(|(datatype, skip)| skip + offset > 0 && datatype.as_basic().is_some());
        // SAFETY: as above.
        unsafe { tutti_cuda::write(self.slice(offset, len).runs(), from, continues) }
    }

    /// Packs the bytes from `offset` on into a transport's room.
    #[inline(always)]
    pub fn fill(&self, offset: usize, room: Room) {
        let bypass =
            room.bypass && if self.scattered.is_none() { !room.has_fast_strings } else { !self.is_on_device() };
        // SAFETY: a transport's room is valid for writing.
        unsafe {
            match self.contiguous() {
                _ if bypass => self.read_past_caches(offset, room),
                Some(base) if room.is_near => {
                    self.check(offset, room.len);
                    copy_near(base.add(offset), room.at, room.len);
                }
                _ => self.read(offset, room.at, room.len),
            }
        }
    }

    #[inline(never)]
    unsafe fn read_past_caches(&self, offset: usize, room: Room) {
        // SAFETY: each stage is valid for its length and lies within the room.
        self.slice(offset, room.len).in_stages(|at, from, len| unsafe { bypass::copy(from, room.at.add(at), len) });
        bypass::finish();
    }

    /// Unpacks `from` to the bytes from `offset` on.
    #[inline(always)]
    pub fn write(&self, offset: usize, from: &[u8]) {
        // SAFETY: a slice is valid for its length.
        unsafe { self.write_raw(offset, from.as_ptr(), from.len()) }
    }

    /// As [`Self::write`], for bytes from other memory that are too many to stay in the caches.
    pub(crate) fn write_past_caches(&self, offset: usize, from: &[u8]) {
        let Some(to) = self.slice(offset, from.len()).contiguous() else { return self.write(offset, from) };
        // SAFETY: the range lies in this buffer, and `from` lies apart from it.
        unsafe { bypass::copy(from.as_ptr(), to, from.len()) };
        bypass::finish();
    }

    #[inline(always)]
    unsafe fn write_raw(&self, offset: usize, from: *const u8, len: usize) {
        self.check(offset, len);
        // SAFETY: the range lies in this buffer, and the caller vouches for `from`.
        unsafe {
            match &self.scattered {
                None => copy(from, self.base.wrapping_add(offset), len),
                Some((_, skip)) if skip & ON_DEVICE != 0 => self.write_device(offset, from, len),
                Some((datatype, skip)) => datatype.unpack(self.base, skip + offset, from, len),
            }
        }
    }

    /// Copies all of `source` to the start of this buffer.
    #[inline(always)]
    pub fn copy_from(&self, source: &Self) {
        self.check(0, source.len);
        // SAFETY: each contiguous side is valid for `source.len` bytes.
        unsafe {
            match (source.contiguous(), self.contiguous()) {
                (Some(from), Some(to)) if source.len >= HUGE_BYTES && from.addr().abs_diff(to.addr()) >= source.len => {
                    self.write_past_caches(0, std::slice::from_raw_parts(from, source.len));
                }
                (Some(from), Some(to)) => copy_near(from, to, source.len),
                (Some(from), None) => self.write_raw(0, from, source.len),
                (None, Some(to)) => source.read(0, to, source.len),
                (None, None) => source.in_stages(|at, from, len| self.write_raw(at, from, len)),
            }
        }
    }

    /// Shows `visit` the packed bytes, in pieces that fit the first cache: offset, bytes and length.
    #[inline(never)]
    fn in_stages(&self, visit: impl Fn(usize, *const u8, usize)) {
        const STAGE_BYTES: usize = 4096;
        if let Some(base) = self.contiguous() {
            return visit(0, base, self.len);
        }
        let mut stage = MaybeUninit::<[u8; STAGE_BYTES]>::uninit();
        for offset in (0..self.len).step_by(STAGE_BYTES) {
            let len = STAGE_BYTES.min(self.len - offset);
            // SAFETY: the stage has room for `len` bytes.
            unsafe { self.read(offset, stage.as_mut_ptr().cast(), len) };
            visit(offset, stage.as_ptr().cast(), len);
        }
    }

    /// A packed copy.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut packed = Vec::new();
        if packed.try_reserve_exact(self.len).is_err() {
            fail!(NoMem, "no memory for a copy of {} bytes", self.len);
        }
        // SAFETY: the vector has room for the bytes, and `read` writes them all.
        unsafe {
            self.read(0, packed.as_mut_ptr(), self.len);
            packed.set_len(self.len);
        }
        Ok(packed)
    }
}

/// `memmove`, without the call for the lengths at which the call is most of the cost.
///
/// # Safety
/// `from` must be valid for reading `len` bytes, and `to` for writing them.
#[inline(always)]
pub unsafe fn copy_near(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and last `T` of the range, which may overlap.
    #[inline(always)]
    unsafe fn ends<T>(from: *const u8, to: *mut u8, len: usize) {
        let last = len - size_of::<T>();
        // SAFETY: both lie in the range.
        unsafe {
            let read = |at| from.add(at).cast::<MaybeUninit<T>>().read_unaligned();
            let (head, tail) = (read(0), read(last));
            to.cast::<MaybeUninit<T>>().write_unaligned(head);
            to.add(last).cast::<MaybeUninit<T>>().write_unaligned(tail);
        }
    }
    // SAFETY: the caller vouches for `len` bytes on both sides.
    unsafe {
        match len {
            8..=16 => ends::<u64>(from, to, len),
            4..8 => ends::<u32>(from, to, len),
            0 => {}

            _ => ptr::copy(from, to, len),
        }
    }
}

/// The same for bytes that another core has just used.
///
/// # Safety
/// As for [`copy_near`].
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        match len {
            // The lengths of the pieces that pass through shared memory.
            1024..=0x1_0000 if from.addr().abs_diff(to.addr()) >= len => lines::copy(from, to, len),
            _ => copy_near(from, to, len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_copy_is_exact_whether_or_not_it_overlaps() {
        const LEN: usize = HUGE_BYTES + 77;
        for to in [9, LEN + 9] {
            let mut memory: Vec<u8> = (0..=250).collect::<Vec<_>>().repeat(2 * LEN / 250);
            let mut expected = memory.clone();
            expected.copy_within(3..3 + LEN, to);
            // SAFETY: the vector outlives the buffer.
            let whole = unsafe { Buffer::bytes(memory.as_mut_ptr().cast(), memory.len()) };
            whole.slice(to, LEN).copy_from(&whole.slice(3, LEN));
            assert!(memory == expected);
        }
    }
}
