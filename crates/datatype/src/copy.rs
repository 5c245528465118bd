//! Packing and unpacking. Blocks are copied by loops made for their size, which never touch a byte outside
//! a block: another thread may own the gaps, or they may not be mapped.

use std::mem::MaybeUninit;
use std::ops::ControlFlow::{self, Continue};
use std::ptr;

use crate::Datatype;
use crate::layout::{Run, rows};
use crate::walk::{Places, Sink, walk};

/// Elements of several runs are copied a field at a time, in groups that stay in the first-level cache.
const GROUP: usize = 64;

impl Datatype {
    /// Copies the packed bytes `offset..offset + len` of the array of this type at `base` to `out`.
    ///
    /// # Safety
    /// Those bytes of the array must be readable, and `len` bytes at `out` writable and apart from them.
    /// `base` may be null if the displacements are addresses. Nothing needs to be aligned.
    #[inline]
    pub unsafe fn pack(&self, base: *const u8, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: the caller's promise; packing does not write through `base`.
        unsafe { self.transfer(Copier::<true> { base: base.cast_mut(), packed: out }, offset, len) }
    }

    /// Copies `len` bytes at `from` into the packed bytes `offset..offset + len` of the array at `base`.
    ///
    /// # Safety
    /// As for [`Datatype::pack`], with reading and writing exchanged.
    #[inline]
    pub unsafe fn unpack(&self, base: *mut u8, offset: usize, from: *const u8, len: usize) {
        // SAFETY: the caller's promise; unpacking does not write through `from`.
        unsafe { self.transfer(Copier::<false> { base, packed: from.cast_mut() }, offset, len) }
    }

    #[inline]
    unsafe fn transfer<const PACK: bool>(&self, mut copier: Copier<PACK>, offset: usize, len: usize) {
        // A copier never breaks off.
        let _ = match self.contiguous_range(offset, len) {
            Some(at) => copier.run(at, len),
            None => walk(&self.map().layout, self.extent(), offset, len, &mut copier),
        };
    }
}

/// Moves what it is given between the user's array and the packed stream. It is made only for a range that
/// the caller of `pack` or `unpack` vouches for.
struct Copier<const PACK: bool> {
    base: *mut u8,
    packed: *mut u8,
}

impl<const PACK: bool> Copier<PACK> {
    /// With `MPI_BOTTOM` the base is null and has no provenance, so the address is rebuilt from an integer.
    #[inline]
    fn user(&self, at: isize) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.base.expose_provenance().wrapping_add_signed(at))
    }
}

impl<const PACK: bool> Sink for Copier<PACK> {
    #[inline]
    fn run(&mut self, at: isize, len: usize) -> ControlFlow<()> {
        let (user, packed) = (self.user(at), self.packed);
        // SAFETY: the run is part of the vouched range, and each arm's length suits its width.
        unsafe {
            match len {
                0 => {}
                1 => copy::<PACK, 1>(user, packed),
                2..4 => copy_ends::<PACK, 2>(user, packed, len),
                4..8 => copy_ends::<PACK, 4>(user, packed, len),
                8..16 => copy_ends::<PACK, 8>(user, packed, len),
                16..=32 => copy_ends::<PACK, 16>(user, packed, len),
                33..=64 => copy_ends::<PACK, 32>(user, packed, len),
                _ => copy_long::<PACK>(user, packed, len),
            }
        }
        self.packed = packed.wrapping_add(len);
        Continue(())
    }

    #[inline]
    fn elements(&mut self, places: Places, count: usize, shift: isize, table: &[Run]) -> ControlFlow<()> {
        let size = table[table.len() - 1].end;
        let (user, start) = (self.user(shift), self.packed);
        let copy_field = |first: usize, count: usize, at: isize, offset: usize, len: usize| {
            let (user, packed) = (user.wrapping_offset(at), start.wrapping_add(first * size + offset));
            // SAFETY: these blocks are part of the vouched range.
            unsafe { Field { user, places: places.skip(first), packed, step: size, count }.copy::<PACK>(len) };
            offset + len
        };
        if let [only] = table {
            copy_field(0, count, only.at, 0, size);
        } else {
            for first in (0..count).step_by(GROUP) {
                rows(table).fold(0, |offset, (at, len)| copy_field(first, GROUP.min(count - first), at, offset, len));
            }
        }
        self.packed = start.wrapping_add(count * size);
        Continue(())
    }
}

/// `count` blocks that lie at `places` past `user`, and `step` apart in the packed stream.
struct Field<'a> {
    user: *mut u8,
    places: Places<'a>,
    packed: *mut u8,
    step: usize,
    count: usize,
}

impl Field<'_> {
    /// # Safety
    /// Every block must be valid for `len` bytes on both sides.
    unsafe fn copy<const PACK: bool>(&self, len: usize) {
        // SAFETY: each arm's length suits its width.
        unsafe {
            match len {
                1 => self.each(|user, packed| copy::<PACK, 1>(user, packed)),
                2 => self.each(|user, packed| copy::<PACK, 2>(user, packed)),
                3 => self.each(|user, packed| copy::<PACK, 3>(user, packed)),
                4 => self.each(|user, packed| copy::<PACK, 4>(user, packed)),
                8 => self.each(|user, packed| copy::<PACK, 8>(user, packed)),
                16 => self.each(|user, packed| copy::<PACK, 16>(user, packed)),
                24 => self.each(|user, packed| copy::<PACK, 24>(user, packed)),
                5..8 => self.each(|user, packed| copy_ends::<PACK, 4>(user, packed, len)),
                9..16 => self.each(|user, packed| copy_ends::<PACK, 8>(user, packed, len)),
                17..=32 => self.each(|user, packed| copy_ends::<PACK, 16>(user, packed, len)),
                33..=64 => self.each(|user, packed| copy_ends::<PACK, 32>(user, packed, len)),
                65..=128 => self.each(|user, packed| copy_ends::<PACK, 64>(user, packed, len)),
                _ => self.each(|user, packed| copy_long::<PACK>(user, packed, len)),
            }
        }
    }

    #[inline(always)]
    fn each(&self, copy: impl Fn(*mut u8, *mut u8)) {
        let Field { user, places, packed, step, count } = *self;
        let block = |i: usize, at: isize| copy(user.wrapping_offset(at), packed.wrapping_add(i * step));
        match places {
            Places::Strided { first, stride } => {
                let (mut user, mut packed) = (user.wrapping_offset(first), packed);
                let mut next = || {
                    copy(user, packed);
                    (user, packed) = (user.wrapping_offset(stride), packed.wrapping_add(step));
                };
                // With one small block a turn, the loop costs as much as the copying.
                (0..count / 4).for_each(|_| (0..4).for_each(|_| next()));
                (0..count % 4).for_each(|_| next());
            }
            Places::Listed { base, list } => {
                (0..).zip(&list[..count]).for_each(|(i, &at)| block(i, base.wrapping_add(at as isize)));
            }
        }
    }
}

/// Copies `WIDTH` bytes, which may be uninitialised padding.
#[inline(always)]
unsafe fn copy<const PACK: bool, const WIDTH: usize>(user: *mut u8, packed: *mut u8) {
    let (from, to) = if PACK { (user, packed) } else { (packed, user) };
    // SAFETY: the caller gives `WIDTH` valid bytes on both sides, and the array needs no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; WIDTH]>>().write(from.cast::<MaybeUninit<[u8; WIDTH]>>().read()) }
}

/// Copies from `WIDTH` to twice `WIDTH` bytes, as a head and a tail that may overlap.
#[inline(always)]
unsafe fn copy_ends<const PACK: bool, const WIDTH: usize>(user: *mut u8, packed: *mut u8, len: usize) {
    // SAFETY: both ends lie within the `len` bytes that the caller gives.
    unsafe {
        copy::<PACK, WIDTH>(user, packed);
        copy::<PACK, WIDTH>(user.add(len - WIDTH), packed.add(len - WIDTH));
    }
}

#[inline(always)]
unsafe fn copy_long<const PACK: bool>(user: *mut u8, packed: *mut u8, len: usize) {
    let (from, to) = if PACK { (user, packed) } else { (packed, user) };
    // SAFETY: the caller gives `len` valid bytes on both sides.
    unsafe { ptr::copy(from, to, len) }
}
