//! The external32 representation: big-endian, with the standard's sizes and IEEE formats.

use crate::basic::{Class, Number};
use crate::{Basic, Datatype};

/// The most native bytes that are staged at a time.
const CHUNK: usize = 4096;

impl Datatype {
    /// Writes `count` elements of the array at `base` to `out`. Integers that are narrower in external32
    /// (`MPI_LONG`, `MPI_UNSIGNED_LONG` and `MPI_WCHAR`) keep their low bytes, as the standard advises.
    ///
    /// # Safety
    /// The elements must be readable, and `count * external32_size()` bytes at `out` writable.
    pub unsafe fn pack_external32(&self, base: *const u8, count: usize, mut out: *mut u8) {
        let (mut native, mut external) = ([0; CHUNK], [0; CHUNK]);
        self.for_each_chunk(count, |offset, len, stretches| {
            // SAFETY: the chunks add up to the elements that the caller vouches for.
            unsafe { self.pack(base, offset, native.as_mut_ptr(), len) };
            let written = convert_all::<true>(stretches, &native, &mut external);
            // SAFETY: the converted chunks add up to the bytes that the caller vouches for.
            unsafe {
                out.copy_from_nonoverlapping(external.as_ptr(), written);
                out = out.add(written);
            }
        });
    }

    /// Reads `count` elements from `from` into the array at `base`.
    ///
    /// # Safety
    /// The elements must be writable, and `count * external32_size()` bytes at `from` readable.
    pub unsafe fn unpack_external32(&self, base: *mut u8, count: usize, mut from: *const u8) {
        let mut native = [0; CHUNK];
        self.for_each_chunk(count, |offset, len, stretches| {
            let external = stretches.iter().map(|&(basic, count)| count * basic.external_size()).sum();
            // SAFETY: the chunks add up to the elements and the bytes that the caller vouches for.
            unsafe {
                convert_all::<false>(stretches, std::slice::from_raw_parts(from, external), &mut native);
                self.unpack(base, offset, native.as_ptr(), len);
                from = from.add(external);
            }
        });
    }

    /// Cuts `count` elements into chunks, and gives each one's packed offset, length and signature.
    fn for_each_chunk(&self, count: usize, mut visit: impl FnMut(usize, usize, &[Stretch])) {
        let (mut pending, mut stretches) = (vec![(count, self.clone())], Vec::new());
        let (mut offset, mut len) = (0, 0);
        while let Some((count, datatype)) = pending.pop() {
            if count == 0 || datatype.size() == 0 {
                continue;
            }
            let Some(basic) = datatype.element() else {
                pending.push((count - 1, datatype.clone()));
                pending.extend(datatype.members().rev());
                continue;
            };
            let elements = count * datatype.size() / basic.size();
            let fit = elements.min((CHUNK - len) / basic.size());
            stretches.push((basic, fit));
            len += fit * basic.size();
            if fit < elements {
                visit(offset, len, &stretches);
                (offset, len) = (offset + len, 0);
                stretches.clear();
                pending.push((elements - fit, basic.into()));
            }
        }
        visit(offset, len, &stretches);
    }
}

/// A count of elements of one predefined type.
type Stretch = (Basic, usize);

/// Converts one stretch after another, and gives the bytes written.
fn convert_all<const OUT: bool>(stretches: &[Stretch], from: &[u8], to: &mut [u8]) -> usize {
    let (mut read, mut written) = (0, 0);
    for &(basic, count) in stretches {
        let (old, new) = sizes::<OUT>(basic);
        convert::<OUT>(basic, &from[read..][..count * old], &mut to[written..][..count * new]);
        (read, written) = (read + count * old, written + count * new);
    }
    written
}

/// An element's size before and after conversion.
fn sizes<const OUT: bool>(basic: Basic) -> (usize, usize) {
    if OUT { (basic.size(), basic.external_size()) } else { (basic.external_size(), basic.size()) }
}

/// Converts packed elements to external32 if `OUT`, and otherwise from it.
fn convert<const OUT: bool>(basic: Basic, from: &[u8], to: &mut [u8]) {
    match basic.class() {
        Class::Pair(value, index) => {
            let (whole, first) = (sizes::<OUT>(basic), sizes::<OUT>(value));
            for (from, to) in from.chunks_exact(whole.0).zip(to.chunks_exact_mut(whole.1)) {
                convert::<OUT>(value, &from[..first.0], &mut to[..first.1]);
                convert::<OUT>(index, &from[first.0..], &mut to[first.1..]);
            }
        }
        Class::Integer(Number::Signed(8)) if basic.external_size() == 4 => match OUT {
            true => each(from, to, |long| (i64::from_ne_bytes(long) as i32).to_be_bytes()),
            false => each(from, to, |long| i64::from(i32::from_be_bytes(long)).to_ne_bytes()),
        },
        Class::Integer(Number::Unsigned(8)) if basic.external_size() == 4 => match OUT {
            true => each(from, to, |long| (u64::from_ne_bytes(long) as u32).to_be_bytes()),
            false => each(from, to, |long| u64::from(u32::from_be_bytes(long)).to_ne_bytes()),
        },
        Class::Opaque(_) if basic == Basic::Wchar => match OUT {
            true => each(from, to, |wide| (u32::from_ne_bytes(wide) as u16).to_be_bytes()),
            false => each(from, to, |wide| u32::from(u16::from_be_bytes(wide)).to_ne_bytes()),
        },
        #[cfg(target_arch = "x86_64")]
        Class::Real(Number::X87) | Class::Complex(Number::X87) => {
            use rustc_apfloat::ieee::{Quad, X87DoubleExtended as X87};
            match OUT {
                true => each(from, to, |x87| reformat::<X87, Quad>(u128::from_ne_bytes(x87)).to_be_bytes()),
                false => each(from, to, |quad| reformat::<Quad, X87>(u128::from_be_bytes(quad)).to_ne_bytes()),
            }
        }
        // All else differs only in byte order, both ways, and alignment is the size of a single number.
        _ => match basic.alignment() {
            2 => each(from, to, |bytes| u16::from_ne_bytes(bytes).to_be_bytes()),
            4 => each(from, to, |bytes| u32::from_ne_bytes(bytes).to_be_bytes()),
            8 => each(from, to, |bytes| u64::from_ne_bytes(bytes).to_be_bytes()),
            16 => each(from, to, |bytes| u128::from_ne_bytes(bytes).to_be_bytes()),
            _ => to.copy_from_slice(from),
        },
    }
}

fn each<const FROM: usize, const TO: usize>(from: &[u8], to: &mut [u8], convert: impl Fn([u8; FROM]) -> [u8; TO]) {
    for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        *to = convert(*from);
    }
}

#[cfg(target_arch = "x86_64")]
fn reformat<From: rustc_apfloat::FloatConvert<To>, To: rustc_apfloat::Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}
