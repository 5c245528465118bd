//! Ordered sets of ranks.

use tutti_core::{Address, Group as Core};

use crate::{Error, Result, narrow};

/// Some ranks of the job in an order, as from [`Comm::group`](crate::Comm::group). No method is collective.
///
/// ```
/// tutti_mpi::testing::run(3, |world| {
///     let others = world.create(&world.group().exclude([0])?)?;
///     assert_eq!(others.map(|comm| comm.rank()), world.rank().checked_sub(1));
///     Ok(())
/// });
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Group(Vec<Address>);

impl Group {
    pub(crate) fn from_core(core: &Core) -> Self {
        Self(core.addresses().collect())
    }

    /// A fresh copy, which shares nothing and so needs no gate.
    pub(crate) fn to_core(&self) -> Core {
        self.0.iter().copied().collect()
    }

    fn select(
        &self,
        name: &'static str,
        ranks: impl IntoIterator<Item = usize>,
        select: fn(&Core, &[i32]) -> tutti_core::Result<Core>,
    ) -> Result<Self> {
        let ranks: Vec<_> = ranks.into_iter().map(narrow).collect();
        select(&self.to_core(), &ranks).map(|core| Self::from_core(&core)).map_err(|cause| Error::new(name, cause))
    }

    /// How many members there are.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The number in `other` of this group's member `rank`, if both have it.
    pub fn translate(&self, rank: usize, other: &Self) -> Option<usize> {
        let member = self.0.get(rank)?;
        other.0.iter().position(|theirs| theirs == member)
    }

    /// The members `ranks`, in that order. None may be named twice.
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.select("include", ranks, Core::include)
    }

    /// The members other than `ranks`. None may be named twice.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.select("exclude", ranks, Core::exclude)
    }

    /// These members, and then the rest of `other`.
    pub fn union(&self, other: &Self) -> Self {
        Self::from_core(&self.to_core().union(&other.to_core()))
    }

    /// The members that are also in `other`.
    pub fn intersection(&self, other: &Self) -> Self {
        Self::from_core(&self.to_core().intersection(&other.to_core()))
    }

    /// The members that are not in `other`.
    pub fn difference(&self, other: &Self) -> Self {
        Self::from_core(&self.to_core().difference(&other.to_core()))
    }
}
