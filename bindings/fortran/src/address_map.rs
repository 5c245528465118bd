//! A perfect hash table of a few addresses, so that a call makes one comparison however many there are.

use crate::{NULL, Ref};

/// With the 60 addresses that there can be at most, one multiplier in a thousand has no collision. With the usual 30,
/// one in six has none.
const SLOTS: usize = 256;

/// 2^64 divided by the golden ratio. Its powers are odd, and have their bits well mixed.
const MIXER: usize = 0x9e37_79b9_7f4a_7c15;

pub struct AddressMap {
    multiplier: usize,
    /// An address and what stands for it. A free slot takes null to null.
    slots: [(Ref, Ref); SLOTS],
}

impl AddressMap {
    pub const EMPTY: Self = Self { multiplier: 0, slots: [(NULL, NULL); SLOTS] };

    /// An address may come more than once.
    pub fn new(pairs: &[(Ref, Ref)]) -> Self {
        let mut multipliers = std::iter::successors(Some(MIXER), |last| Some(last.wrapping_mul(MIXER)));
        multipliers.find_map(|multiplier| Self::without_collision(multiplier, pairs)).expect("the list has no end")
    }

    fn without_collision(multiplier: usize, pairs: &[(Ref, Ref)]) -> Option<Self> {
        let mut map = Self { multiplier, ..Self::EMPTY };
        for &(address, meaning) in pairs {
            let slot = map.slot_of(address);
            if ![NULL, address].contains(&map.slots[slot].0) {
                return None;
            }
            map.slots[slot] = (address, meaning);
        }
        Some(map)
    }

    #[inline(always)]
    fn slot_of(&self, address: Ref) -> usize {
        address.0.addr().wrapping_mul(self.multiplier) >> (usize::BITS - SLOTS.ilog2())
    }

    /// What stands for `address`, which is itself unless it is in the table.
    #[inline(always)]
    pub fn translate(&self, address: Ref) -> Ref {
        let (known, meaning) = self.slots[self.slot_of(address)];
        if known == address { meaning } else { address }
    }
}
