//! Ordered sets of ranks.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::coll::Placement;
use crate::sequence::Sequence;
use crate::{Result, fail};

/// Names a rank whatever the communicator. The ranks of this job have their world ranks as addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address(pub(crate) u32);

/// The answer of `MPI_Group_compare` and `MPI_Comm_compare`, from most to least alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Identical,
    Congruent,
    Similar,
    Unequal,
}

#[derive(Clone, Debug, Default)]
pub struct Group(Rc<Members>);

#[derive(Debug, Default)]
struct Members {
    addresses: Sequence,
    placement: OnceCell<Placement>,
    is_registered: Cell<bool>,
}

/// Lets equal groups be one.
#[derive(Default)]
pub(crate) struct Registry {
    by_hash: RefCell<FxHashMap<u64, Weak<Members>>>,
}

impl Registry {
    pub fn share(&self, group: Group) -> Group {
        if group.size() <= 1 || group.0.is_registered.get() {
            return group;
        }
        let (by_hash, hash) = (&mut *self.by_hash.borrow_mut(), FxBuildHasher.hash_one(group.sequence()));
        if let Some(known) =
            by_hash.get(&hash).and_then(Weak::upgrade).filter(|known| known.addresses == *group.sequence())
        {
            return Group(known);
        }
        if by_hash.len() == by_hash.capacity() {
            by_hash.retain(|_, known| known.strong_count() > 0);
            by_hash.reserve(by_hash.len());
        }
        group.0.is_registered.set(true);
        by_hash.insert(hash, Rc::downgrade(&group.0));
        group
    }
}

impl FromIterator<Address> for Group {
    /// The addresses must be distinct.
    fn from_iter<I: IntoIterator<Item = Address>>(addresses: I) -> Self {
        Self::from_sequence(addresses.into_iter().map(|address| address.0).collect())
    }
}

impl Group {
    pub fn empty() -> Self {
        Self::default()
    }

    pub(crate) fn consecutive(first: Address, size: u32) -> Self {
        Self::from_sequence(Sequence::consecutive(first.0, size))
    }

    pub(crate) fn from_sequence(addresses: Sequence) -> Self {
        Self(Rc::new(Members { addresses, ..Members::default() }))
    }

    /// The numbers of its addresses.
    #[inline(always)]
    pub(crate) fn sequence(&self) -> &Sequence {
        &self.0.addresses
    }

    #[inline]
    pub(crate) fn placement(&self) -> &OnceCell<Placement> {
        &self.0.placement
    }

    /// Whether both are one object, which takes no time to tell.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.sequence().len()
    }

    /// The address of `rank`, which is below the size.
    #[inline(always)]
    pub fn address(&self, rank: u32) -> Address {
        Address(self.sequence().get(rank))
    }

    pub fn rank_of(&self, address: Address) -> Option<u32> {
        self.sequence().position_of(address.0)
    }

    pub fn contains(&self, address: Address) -> bool {
        self.rank_of(address).is_some()
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> + '_ {
        self.sequence().iter().map(Address)
    }

    /// Never [`Likeness::Congruent`].
    pub fn compare(&self, other: &Self) -> Likeness {
        if self.is(other) || self.sequence() == other.sequence() {
            Likeness::Identical
        } else if self.size() == other.size() && self.addresses().all(|address| other.contains(address)) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// The rank in `other` of this group's `rank`.
    pub fn translate(&self, rank: i32, other: &Self) -> Result<Option<u32>> {
        Ok(other.rank_of(self.address(self.checked(rank.into())?)))
    }

    pub fn union(&self, other: &Self) -> Self {
        self.addresses().chain(other.addresses().filter(|&address| !self.contains(address))).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.addresses().filter(|&address| other.contains(address)).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.addresses().filter(|&address| !other.contains(address)).collect()
    }

    pub fn include(&self, ranks: &[i32]) -> Result<Self> {
        self.select(ranks.iter().map(|&rank| rank.into()))
    }

    pub fn exclude(&self, ranks: &[i32]) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }

    /// Each range is first rank, last rank and stride.
    pub fn include_ranges(&self, ranges: &[[i32; 3]]) -> Result<Self> {
        for &[first, last, stride] in ranges {
            if stride == 0 || first != last && (first < last) != (stride > 0) {
                fail!(Arg, "a stride of {stride} does not lead from rank {first} to rank {last}");
            }
        }
        let ranges = ranges.iter().map(|range| range.map(i64::from));
        self.select(
            ranges.flat_map(|[first, last, stride]| (0..=(last - first) / stride).map(move |n| first + n * stride)),
        )
    }

    pub fn exclude_ranges(&self, ranges: &[[i32; 3]]) -> Result<Self> {
        Ok(self.difference(&self.include_ranges(ranges)?))
    }

    fn select(&self, ranks: impl Iterator<Item = i64>) -> Result<Self> {
        let mut seen = FxHashSet::default();
        let address = |rank| match self.checked(rank)? {
            rank if seen.insert(rank) => Ok(self.address(rank)),
            rank => fail!(Rank, "rank {rank} is named twice"),
        };
        ranks.map(address).collect()
    }

    fn checked(&self, rank: i64) -> Result<u32> {
        match u32::try_from(rank) {
            Ok(rank) if rank < self.size() => Ok(rank),
            _ => fail!(Rank, "rank {rank} is not in this group of {}", self.size()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_agree_with_a_plain_list() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut list: Vec<_> = (0..60).map(Address).filter(|_| rng.u8(..4) > 0).collect();
            let cut = rng.usize(..=list.len());
            if rng.bool() {
                list[..cut].reverse()
            } else {
                rng.shuffle(&mut list[..cut])
            }
            let group: Group = list.iter().copied().collect();
            assert_eq!(group.addresses().collect::<Vec<_>>(), list);
            assert!((0..).zip(&list).all(|(rank, &address)| group.address(rank) == address));
            for address in (0..64).map(Address) {
                assert_eq!(group.rank_of(address), list.iter().position(|&a| a == address).map(|rank| rank as u32));
            }
        }
    }

    #[test]
    fn a_strided_subset_is_one_run() {
        let odd = Group::consecutive(Address(0), 100_000).include_ranges(&[[99_999, 0, -2]]).unwrap();
        assert_eq!((odd.size(), odd.sequence().runs().len(), odd.address(49_999)), (50_000, 1, Address(1)));
    }
}
