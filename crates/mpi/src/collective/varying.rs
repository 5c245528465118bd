//! Collectives whose blocks differ in length.

use tutti_core::coll::{Allgather, Alltoall, Blocks, Gather, Scatter};
use tutti_core::{Buffer, fail};

use super::Plan;
use super::plan::own;
use crate::data::{packed_size, zero, zeros};
use crate::{Comm, Data, Result, Root};

fn slices<T>(lists: &[impl AsRef<[T]>]) -> (Vec<&[T]>, Vec<usize>) {
    lists.iter().map(AsRef::as_ref).map(|list| (list, list.len())).unzip()
}

fn room_for<T: Data>(lens: Vec<usize>) -> Vec<Vec<T>> {
    lens.into_iter().map(zeros).collect()
}

impl<'b> Plan<'_, 'b> {
    fn read_each<T: Data>(&self, lists: &[&'b [T]]) -> Blocks {
        lists.iter().map(|list| self.read(list)).collect()
    }

    fn write_each<T: Data>(&self, lists: &'b mut [Vec<T>]) -> Blocks {
        lists.iter_mut().map(|list| self.write(list)).collect()
    }

    /// `whole`, which is called `name`, as a block for each peer with these `lens`.
    fn blocks<T: Data>(&self, name: &str, whole: Buffer, lens: &[usize]) -> tutti_core::Result<Blocks> {
        let (size, mut start) = (packed_size::<T>(), 0);
        if lens.len() != self.peers() {
            fail!(Count, "{name} has {} lengths, but there are {} ranks", lens.len(), self.peers());
        } else if lens.iter().copied().try_fold(0, usize::checked_add) != Some(whole.len() / size) {
            fail!(Count, "{name} has {} items, which is not the sum of its lengths", whole.len() / size);
        }
        let block = |len: &usize| {
            start += len * size;
            whole.slice(start - len * size, len * size)
        };
        Ok(lens.iter().map(block).collect())
    }

    pub fn gather_varying<T: Data>(
        &self,
        data: &'b [T],
        buffer: &'b mut [T],
        lens: &[usize],
        root: Root,
    ) -> tutti_core::Result<Gather> {
        let (root, is_root) = self.root(root)?;
        let recv = if is_root { self.blocks::<T>("buffer", self.write(buffer), lens)? } else { Blocks::NONE };
        Ok(Gather { send: own(root, self.read(data)), recv, root, varies: true })
    }

    pub fn scatter_varying<T: Data>(
        &self,
        data: &'b [T],
        buffer: &'b mut [T],
        lens: &[usize],
        root: Root,
    ) -> tutti_core::Result<Scatter> {
        let (root, is_root) = self.root(root)?;
        let send = if is_root { self.blocks::<T>("data", self.read(data), lens)? } else { Blocks::NONE };
        Ok(Scatter { send, recv: own(root, self.write(buffer)), root, varies: true })
    }

    pub fn all_gather_varying<T: Data>(
        &self,
        data: &'b [T],
        buffer: &'b mut [T],
        lens: &[usize],
    ) -> tutti_core::Result<Allgather> {
        Ok(Allgather { send: Some(self.read(data)), recv: self.blocks::<T>("buffer", self.write(buffer), lens)? })
    }

    pub fn all_to_all_varying<T: Data>(
        &self,
        data: &'b [T],
        buffer: &'b mut [T],
        data_lens: &[usize],
        buffer_lens: &[usize],
    ) -> tutti_core::Result<Alltoall> {
        let send = Some(self.blocks::<T>("data", self.read(data), data_lens)?);
        Ok(Alltoall { send, recv: self.blocks::<T>("buffer", self.write(buffer), buffer_lens)? })
    }
}

/// # Collectives of varying lengths
///
/// Each is two calls, as a rank in C must make them: the regular collective on the lengths, as `MPI_UINT64_T`, and
/// then its `v` form on the data.
impl Comm {
    /// Makes `data` a copy of the root's, whatever its length.
    pub fn broadcast_varying<T: Data>(&self, data: &mut Vec<T>, root: impl Into<Root>) -> Result<()> {
        let root = root.into();
        data.resize(self.broadcast(data.len(), root)?, zero());
        self.broadcast_in_place(data, root)
    }

    /// Each rank's `data` in order, on the `root` alone.
    pub fn gather_varying<T: Data>(&self, data: &[T], root: impl Into<Root>) -> Result<Option<Vec<Vec<T>>>> {
        let root = root.into();
        let mut lists = self.gather(data.len(), root)?.map(room_for);
        let room = lists.as_deref_mut().unwrap_or_default();
        self.perform("gather_varying", |plan| {
            let root = plan.root(root)?.0;
            Ok(Gather { send: own(root, plan.read(data)), recv: plan.write_each(room), root, varies: true })
        })?;
        Ok(lists)
    }

    /// This rank's list among the root's `lists`, which has one for each rank. The others' lists are ignored.
    pub fn scatter_varying<T: Data>(&self, lists: &[impl AsRef<[T]>], root: impl Into<Root>) -> Result<Vec<T>> {
        let root = root.into();
        let (lists, lens) = slices(lists);
        let mut list = zeros(self.scatter(&lens, root)?);
        let room = list.as_mut_slice();
        self.perform("scatter_varying", |plan| {
            let root = plan.root(root)?.0;
            Ok(Scatter { send: plan.read_each(&lists), recv: own(root, plan.write(room)), root, varies: true })
        })?;
        Ok(list)
    }

    /// Each rank's `data` in order.
    pub fn all_gather_varying<T: Data>(&self, data: &[T]) -> Result<Vec<Vec<T>>> {
        let mut lists = room_for(self.all_gather(data.len())?);
        let room = lists.as_mut_slice();
        self.perform("all_gather_varying", |plan| {
            Ok(Allgather { send: Some(plan.read(data)), recv: plan.write_each(room) })
        })?;
        Ok(lists)
    }

    /// Gives each rank its one of `lists`, and returns the lists for this rank in order.
    pub fn all_to_all_varying<T: Data>(&self, lists: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        let ((outgoing, sent), mut lens) = (slices(lists), zeros(self.peers));
        self.all_to_all_into(&sent, &mut lens)?;
        let mut incoming = room_for(lens);
        let room = incoming.as_mut_slice();
        self.perform("all_to_all_varying", |plan| {
            Ok(Alltoall { send: Some(plan.read_each(&outgoing)), recv: plan.write_each(room) })
        })?;
        Ok(incoming)
    }
}

/// # Collectives of known, varying lengths
///
/// The blocks follow one another in their slice, and there is a length in items for each rank.
impl Comm {
    /// Fills the root's `buffer` with each rank's `data` (`MPI_Gatherv`). The others' buffers and `lens` are ignored.
    pub fn gather_varying_into<T: Data>(
        &self,
        data: &[T],
        buffer: &mut [T],
        lens: &[usize],
        root: impl Into<Root>,
    ) -> Result<()> {
        let root = root.into();
        self.perform("gather_varying", |plan| plan.gather_varying(data, buffer, lens, root))
    }

    /// Fills each rank's `buffer` with its block of the root's `data` (`MPI_Scatterv`). The others' `lens` are ignored.
    pub fn scatter_varying_into<T: Data>(
        &self,
        data: &[T],
        buffer: &mut [T],
        lens: &[usize],
        root: impl Into<Root>,
    ) -> Result<()> {
        let root = root.into();
        self.perform("scatter_varying", |plan| plan.scatter_varying(data, buffer, lens, root))
    }

    /// Fills `buffer` with each rank's `data` (`MPI_Allgatherv`).
    pub fn all_gather_varying_into<T: Data>(&self, data: &[T], buffer: &mut [T], lens: &[usize]) -> Result<()> {
        self.perform("all_gather_varying", |plan| plan.all_gather_varying(data, buffer, lens))
    }

    /// Gives each rank its block of `data`, and fills `buffer` with their blocks for this one (`MPI_Alltoallv`).
    pub fn all_to_all_varying_into<T: Data>(
        &self,
        data: &[T],
        buffer: &mut [T],
        data_lens: &[usize],
        buffer_lens: &[usize],
    ) -> Result<()> {
        self.perform("all_to_all_varying", |plan| plan.all_to_all_varying(data, buffer, data_lens, buffer_lens))
    }
}
