//! Collective operations.

mod exact;
mod forms;
mod plan;
mod varying;

use std::slice;

pub(crate) use plan::Plan;
use tutti_core::coll::{Barrier, Collective};

use crate::data::{zero, zeros};
use crate::op::Op;
use crate::{Comm, Data, Result, Root};

/// # Collectives
///
/// Every rank calls each, in the same order and with the same root, operation and lengths. The short forms take one
/// value, which may be an array or a struct. Those ending in `_in_place` and `_into` take slices, and allocate nothing.
impl Comm {
    /// Runs the collective that `describe` makes. If that fails, so does the call on the ranks that wait for this one.
    #[inline(always)]
    fn perform<'b, C: Collective>(
        &'b self,
        name: &'static str,
        describe: impl FnOnce(&Plan<'_, 'b>) -> tutti_core::Result<C>,
    ) -> Result<()> {
        self.take_turn(name, |core, job| {
            // SAFETY: the operation ends within this call, and `'b` lasts longer.
            core.run(describe(&unsafe { Plan::new(core, job) }).inspect_err(|error| core.refuse(error))?)
        })
    }

    /// Waits until all the ranks have called it.
    pub fn barrier(&self) -> Result<()> {
        self.perform("barrier", |_| Ok(Barrier))
    }

    /// The `value` of the `root`.
    pub fn broadcast<T: Data>(&self, mut value: T, root: impl Into<Root>) -> Result<T> {
        self.broadcast_in_place(slice::from_mut(&mut value), root).map(|()| value)
    }

    /// Copies the root's `data` over that of the other ranks (`MPI_Bcast`).
    pub fn broadcast_in_place<T: Data>(&self, data: &mut [T], root: impl Into<Root>) -> Result<()> {
        let root = root.into();
        self.perform("broadcast", |plan| plan.broadcast(data, root))
    }

    /// All the ranks' values combined by `op`, on the `root` alone.
    pub fn reduce<T: Data>(&self, mut value: T, op: impl Op<T>, root: impl Into<Root>) -> Result<Option<T>> {
        let root = root.into();
        self.reduce_in_place(slice::from_mut(&mut value), op, root).map(|()| self.is_root(root).then_some(value))
    }

    /// Combines `data` item by item into that of the `root` (`MPI_Reduce`). The other ranks' data does not change.
    pub fn reduce_in_place<T: Data>(&self, data: &mut [T], op: impl Op<T>, root: impl Into<Root>) -> Result<()> {
        let root = root.into();
        self.perform("reduce", |plan| plan.reduce(data, op, root))
    }

    /// All the ranks' values combined by `op`.
    pub fn all_reduce<T: Data>(&self, mut value: T, op: impl Op<T>) -> Result<T> {
        self.all_reduce_in_place(slice::from_mut(&mut value), op).map(|()| value)
    }

    /// Combines `data` item by item, on every rank (`MPI_Allreduce`).
    pub fn all_reduce_in_place<T: Data>(&self, data: &mut [T], op: impl Op<T>) -> Result<()> {
        self.perform("all_reduce", |plan| plan.all_reduce(data, op))
    }

    /// The values of the ranks up to and including this one, combined by `op`.
    pub fn scan<T: Data>(&self, mut value: T, op: impl Op<T>) -> Result<T> {
        self.scan_in_place(slice::from_mut(&mut value), op).map(|()| value)
    }

    /// The same, item by item (`MPI_Scan`).
    pub fn scan_in_place<T: Data>(&self, data: &mut [T], op: impl Op<T>) -> Result<()> {
        self.perform("scan", |plan| plan.scan(data, op, true))
    }

    /// The values of the ranks before this one, combined by `op`. Rank 0 gets none.
    pub fn exclusive_scan<T: Data>(&self, mut value: T, op: impl Op<T>) -> Result<Option<T>> {
        self.exclusive_scan_in_place(slice::from_mut(&mut value), op).map(|()| (self.rank() > 0).then_some(value))
    }

    /// The same, item by item (`MPI_Exscan`). The data of rank 0 does not change.
    pub fn exclusive_scan_in_place<T: Data>(&self, data: &mut [T], op: impl Op<T>) -> Result<()> {
        self.perform("exclusive_scan", |plan| plan.scan(data, op, false))
    }

    /// Combines `data` item by item, and gives each rank its equal share of the result.
    pub fn reduce_scatter<T: Data>(&self, data: &[T], op: impl Op<T>) -> Result<Vec<T>> {
        let mut share = zeros(data.len().div_ceil(self.size()));
        self.reduce_scatter_into(data, &mut share, op).map(|()| share)
    }

    /// The same, into a `buffer` of the share's length (`MPI_Reduce_scatter_block`).
    pub fn reduce_scatter_into<T: Data>(&self, data: &[T], buffer: &mut [T], op: impl Op<T>) -> Result<()> {
        self.perform("reduce_scatter", |plan| plan.reduce_scatter(data, buffer, op))
    }

    /// Each rank's `value` in order, on the `root` alone.
    pub fn gather<T: Data>(&self, value: T, root: impl Into<Root>) -> Result<Option<Vec<T>>> {
        let root = root.into();
        let mut values = self.is_root(root).then(|| zeros(self.peers));
        self.gather_into(&[value], values.as_deref_mut().unwrap_or_default(), root).map(|()| values)
    }

    /// Fills the root's `buffer` with each rank's `data` in order (`MPI_Gather`). The others' buffers are ignored.
    pub fn gather_into<T: Data>(&self, data: &[T], buffer: &mut [T], root: impl Into<Root>) -> Result<()> {
        let root = root.into();
        self.perform("gather", |plan| plan.gather(data, buffer, root))
    }

    /// This rank's item of the root's `data`, which has one for each rank. The others' data is ignored.
    pub fn scatter<T: Data>(&self, data: &[T], root: impl Into<Root>) -> Result<T> {
        let mut value = zero();
        self.scatter_into(data, slice::from_mut(&mut value), root).map(|()| value)
    }

    /// Fills each rank's `buffer` with its equal share of the root's `data` (`MPI_Scatter`).
    pub fn scatter_into<T: Data>(&self, data: &[T], buffer: &mut [T], root: impl Into<Root>) -> Result<()> {
        let root = root.into();
        self.perform("scatter", |plan| plan.scatter(data, buffer, root))
    }

    /// Each rank's `value` in order.
    pub fn all_gather<T: Data>(&self, value: T) -> Result<Vec<T>> {
        let mut values = zeros(self.peers);
        self.all_gather_into(&[value], &mut values).map(|()| values)
    }

    /// Fills `buffer` with each rank's `data` in order (`MPI_Allgather`).
    pub fn all_gather_into<T: Data>(&self, data: &[T], buffer: &mut [T]) -> Result<()> {
        self.perform("all_gather", |plan| plan.all_gather(data, buffer))
    }

    /// Gives each rank its equal share of `data`, and returns the shares for this rank in order.
    pub fn all_to_all<T: Data>(&self, data: &[T]) -> Result<Vec<T>> {
        let mut shares = zeros(data.len());
        self.all_to_all_into(data, &mut shares).map(|()| shares)
    }

    /// The same, into a `buffer` as long as `data` (`MPI_Alltoall`).
    pub fn all_to_all_into<T: Data>(&self, data: &[T], buffer: &mut [T]) -> Result<()> {
        self.perform("all_to_all", |plan| plan.all_to_all(data, buffer))
    }

    /// Sends `data` to each of the [destinations](Self::destinations), and fills `buffer` with a block from each of
    /// the [sources](Self::sources) (`MPI_Neighbor_allgather`). The block of an absent source does not change.
    pub fn neighbor_all_gather_into<T: Data>(&self, data: &[T], buffer: &mut [T]) -> Result<()> {
        self.perform("neighbor_all_gather", |plan| plan.neighbor_all_gather(data, buffer))
    }

    /// The same, but each destination gets its equal share of `data` (`MPI_Neighbor_alltoall`).
    pub fn neighbor_all_to_all_into<T: Data>(&self, data: &[T], buffer: &mut [T]) -> Result<()> {
        self.perform("neighbor_all_to_all", |plan| plan.neighbor_all_to_all(data, buffer))
    }
}
