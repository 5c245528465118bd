//! Collectives in which the receivers do not know the lengths.

use tutti_core::coll::{Allgather, Alltoall, Blocks, Gather, Scatter};

use super::Plan;
use crate::data::{zero, zeros};
use crate::{Comm, Data, Result};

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
}

/// # Collectives of varying lengths
///
/// Each is two calls, as a rank in C must make them: the regular collective on the lengths, as `MPI_UINT64_T`, and
/// then its `v` form on the data.
impl Comm {
    /// Makes `data` a copy of the root's, whatever its length.
    pub fn broadcast_varying<T: Data>(&self, data: &mut Vec<T>, root: usize) -> Result<()> {
        data.resize(self.broadcast(data.len(), root)?, zero());
        self.broadcast_in_place(data, root)
    }

    /// Each rank's `data` in order, on the `root` alone.
    pub fn gather_varying<T: Data>(&self, data: &[T], root: usize) -> Result<Option<Vec<Vec<T>>>> {
        let mut lists = self.gather(data.len(), root)?.map(room_for);
        let room = lists.as_deref_mut().unwrap_or_default();
        self.perform("gather_varying", |plan| {
            let (send, recv) = (Some(plan.read(data)), plan.write_each(room));
            Ok(Gather { send, recv, root: plan.root(root)?.0, varies: true })
        })?;
        Ok(lists)
    }

    /// This rank's list among the root's `lists`, which has one for each rank. The others' lists are ignored.
    pub fn scatter_varying<T: Data>(&self, lists: &[impl AsRef<[T]>], root: usize) -> Result<Vec<T>> {
        let (lists, lens) = slices(lists);
        let mut list = zeros(self.scatter(&lens, root)?);
        let room = list.as_mut_slice();
        self.perform("scatter_varying", |plan| {
            let (send, recv) = (plan.read_each(&lists), Some(plan.write(room)));
            Ok(Scatter { send, recv, root: plan.root(root)?.0, varies: true })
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
        let ((outgoing, sent), mut lens) = (slices(lists), zeros(self.size()));
        self.all_to_all_into(&sent, &mut lens)?;
        let mut incoming = room_for(lens);
        let room = incoming.as_mut_slice();
        self.perform("all_to_all_varying", |plan| {
            Ok(Alltoall { send: Some(plan.read_each(&outgoing)), recv: plan.write_each(room) })
        })?;
        Ok(incoming)
    }
}
