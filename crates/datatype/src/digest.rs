//! A hash of a type signature, by which a receiver can tell that a sender's differs.

use crate::basic::{Class, Number};
use crate::{Basic, Datatype};

/// Types that nest deeper than this have no digest.
const DEEPEST: u32 = 100;

/// A polynomial in the elements' codes, so that the hashes of parts combine into that of the whole.
#[derive(Clone, Copy)]
struct Hash {
    value: u64,
    /// The base to the power of the number of elements.
    shift: u64,
}

impl Hash {
    const EMPTY: Self = Self { value: 0, shift: 1 };
    const PRIME: u128 = (1 << 61) - 1;
    const BASE: u64 = 0x0e37_79b9_7f4a_7c15;

    /// Names for one format, such as `MPI_INT` and `MPI_INT32_T`, count as the same, and so do all characters.
    fn of_element(basic: Basic) -> Option<Self> {
        let kind = match basic.class() {
            _ if matches!(basic, Basic::Byte | Basic::Packed) => return None,
            Class::Integer(Number::Unsigned(2..)) => 1,
            Class::Integer(_) | Class::Opaque(_) | Class::Bits => 2,
            Class::Logical(_) => 3,
            Class::Real(_) => 4,
            Class::Complex(_) => 5,
            Class::Pair(..) | Class::Marker => return None,
        };
        Some(Self { value: kind << 8 | basic.size() as u64, shift: Self::BASE })
    }

    fn then(self, next: Self) -> Self {
        let scale = |number, addend| ((u128::from(number) * u128::from(next.shift) + addend) % Self::PRIME) as u64;
        Self { value: scale(self.value, next.value.into()), shift: scale(self.shift, 0) }
    }

    fn times(self, count: usize) -> Self {
        let bits = (0..usize::BITS - count.leading_zeros()).rev();
        bits.fold(Self::EMPTY, |all, bit| all.then(all).then(if count >> bit & 1 == 1 { self } else { Self::EMPTY }))
    }
}

impl Datatype {
    /// The hash of the signature of the first `bytes` packed bytes of an array of this type. There is none if they hold
    /// `MPI_BYTE` or `MPI_PACKED`, which stand for anything.
    pub fn digest(&self, bytes: usize) -> Option<u64> {
        self.hash_of_array(bytes, 0).map(|hash| hash.value)
    }

    fn hash_of_array(&self, bytes: usize, depth: u32) -> Option<Hash> {
        let Some(whole) = bytes.checked_div(self.size()) else { return Some(Hash::EMPTY) };
        let all = if whole > 0 { self.hash_of_start(self.size(), depth)?.times(whole) } else { Hash::EMPTY };
        Some(all.then(self.hash_of_start(bytes % self.size(), depth)?))
    }

    /// Of the first `bytes` of one element.
    fn hash_of_start(&self, mut bytes: usize, depth: u32) -> Option<Hash> {
        match self.as_basic().filter(|basic| !matches!(basic.class(), Class::Pair(..))) {
            _ if bytes == 0 => Some(Hash::EMPTY),
            _ if depth > DEEPEST => None,
            Some(basic) => Hash::of_element(basic),
            None => self.members().try_fold(Hash::EMPTY, |before, (count, member)| {
                let part = bytes.min(count * member.size());
                bytes -= part;
                Some(before.then(member.hash_of_array(part, depth + 1)?))
            }),
        }
    }
}
