//! Collectives on plain values, with which the library's own calls come to agree.

use std::rc::Rc;

use bytemuck::Pod;

use tutti_datatype::{Basic, Op};

use super::{Allgather, Allreduce, Alltoall, Blocks, Call, Collective, Reduction, Team, allgather, bcast};
use crate::sequence::Sequence;
use crate::{Buffer, Comm, Result};

/// The values in `buffer`.
pub(super) fn values<T: Pod>(buffer: &Buffer) -> Vec<T> {
    let mut values = vec![T::zeroed(); buffer.len() / size_of::<T>()];
    // SAFETY: the vector has room for these bytes, and any bytes make a `Pod`.
    unsafe { buffer.read(0, values.as_mut_ptr().cast(), size_of_val(values.as_slice())) };
    values
}

impl Team<'_> {
    /// The `value` of each member.
    pub(super) async fn allgather_value<T: Pod>(&self, value: T) -> Result<Vec<T>> {
        let (send, recv) = (self.call.scratch_of(&[value])?, self.call.scratch(size_of::<T>() * self.size as usize)?);
        allgather::allgather(self, Some(&send), &Blocks::equal(recv.clone(), self.size)).await?;
        Ok(values(&recv))
    }
}

impl Call {
    pub(super) fn scratch_of<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.scratch(size_of_val(values))?;
        buffer.write(0, bytemuck::cast_slice(values));
        Ok(buffer)
    }

    /// The `value` of each rank of the local group. That costs every rank memory for all of them.
    pub(crate) async fn allgather_value<T: Pod>(&self, value: T) -> Result<Vec<T>> {
        let size = self.comm().size();
        let (send, recv) = (self.scratch_of(&[value])?, self.scratch(size_of::<T>() * size as usize)?);
        Allgather { send: Some(send), recv: Blocks::equal(recv.clone(), size) }.run(self.local()).await?;
        Ok(values(&recv))
    }

    /// The `value` of each of these `ranks` of an intracommunicator. The others make no such call, or one among themselves.
    pub(crate) async fn allgather_among<T: Pod>(&self, ranks: &Sequence, value: T) -> Result<Vec<T>> {
        match ranks.len() == self.comm().size() {
            true => self.allgather_value(value).await,
            false => Team::listed(self, ranks).allgather_value(value).await,
        }
    }

    /// The `value` of each rank of an intracommunicator, on the first rank of each host. The others get nothing, unless
    /// the communicator is a single team.
    pub(crate) async fn gather_on_hosts<T: Pod>(&self, value: T) -> Result<Option<Vec<T>>> {
        let Some(hierarchy) = self.placement().hierarchy() else { return self.allgather_value(value).await.map(Some) };
        let (levels, size) = (self.levels().await?, self.comm().size() as usize);
        let is_leader = hierarchy.neighbours().get(0) == self.comm().rank();
        self.scoped(async {
            let whole = self.scratch(if is_leader { size_of::<T>() * size } else { 0 })?;
            allgather::among_leaders(self, hierarchy, &levels, &self.scratch_of(&[value])?, |_| size_of::<T>(), &whole)
                .await?;
            Ok(is_leader.then(|| {
                let (mut all, ranks) = (vec![value; size], hierarchy.hosts.iter().flat_map(Sequence::iter));
                ranks.zip(values(&whole)).for_each(|(rank, value)| all[rank as usize] = value);
                all
            }))
        })
        .await
    }

    /// Gives every rank of a host in the hierarchy what `open` makes of the `list` of that host's first rank. The
    /// fine-grain ranks of a process get one result between them.
    pub(crate) async fn share_on_host<T: Pod, R: 'static>(
        &self,
        list: &[T],
        open: impl FnOnce(Vec<T>) -> R,
    ) -> Result<Rc<R>> {
        let (levels, first) =
            (self.levels().await?, self.placement().hierarchy().map_or(0, |it| it.neighbours().get(0)));
        let (in_process, above) = levels.in_host().split_at(levels.first().is_some_and(Team::is_one_process).into());
        let result = if in_process.iter().all(|team| team.rank == 0) {
            let len = self.scratch_of(&[size_of_val(list)])?;
            bcast::by_levels(above, &len, first).await?;
            let buffer =
                if self.comm().rank() == first { self.scratch_of(list)? } else { self.scratch(values(&len)[0])? };
            bcast::by_levels(above, &buffer, first).await?;
            Some(open(values(&buffer)))
        } else {
            None
        };
        let Some((team, carrier)) = in_process.first().zip(self.comm().rank_state().carrier) else {
            return Ok(Rc::new(result.expect("a rank that has a process to itself leads it")));
        };
        let ticket = self.scratch_of(&[result.map_or(0, |result| carrier.commons.leave(result, team.size))])?;
        bcast::bcast(team, &ticket, 0).await?;
        Ok(carrier.commons.take(values(&ticket)[0]))
    }

    /// The ranks of this rank's host, if the communicator has a hierarchy.
    pub(crate) fn neighbours(&self) -> Option<&Sequence> {
        self.placement().hierarchy().map(|hierarchy| hierarchy.neighbours())
    }

    /// Gives each rank of an intracommunicator its list, and returns those for this rank, joined in order of rank.
    pub(crate) async fn alltoall_lists<T: Pod>(&self, lists: &[Vec<T>]) -> Result<Vec<T>> {
        let size = self.comm().size();
        let sent: Vec<_> = lists.iter().map(|list| size_of_val(list.as_slice())).collect();
        let lens = self.scratch(size_of_val(sent.as_slice()))?;
        Alltoall { send: Some(Blocks::equal(self.scratch_of(&sent)?, size)), recv: Blocks::equal(lens.clone(), size) }
            .run(self)
            .await?;
        let received = values::<usize>(&lens);
        let (send, recv) = (self.scratch_of(&lists.concat())?, self.scratch(received.iter().sum())?);
        Alltoall { send: Some(Blocks::cut(&send, sent)), recv: Blocks::cut(&recv, received) }.run(self).await?;
        Ok(values(&recv))
    }

    /// The `list` of each rank of the local group, whose lengths may differ.
    pub(crate) async fn allgather_list(&self, list: &[u8]) -> Result<Vec<Vec<u8>>> {
        let lens = self.allgather_value(list.len()).await?;
        let recv = Blocks::cut(&self.scratch(lens.iter().sum())?, lens);
        Allgather { send: Some(self.scratch_of(list)?), recv: recv.clone() }.run(self.local()).await?;
        Ok(recv.iter().map(|block| values(&block)).collect())
    }

    /// The `value` of rank `root` of the local group.
    pub(crate) async fn bcast_value<T: Pod>(&self, value: T, root: u32) -> Result<T> {
        let buffer = self.scratch_of(&[value])?;
        bcast::in_group(self.local(), &buffer, root).await?;
        Ok(values(&buffer)[0])
    }

    /// The `list` of rank `root` of the local group, whose length the others need not know.
    pub(crate) async fn bcast_list<T: Pod>(&self, list: &[T], root: u32) -> Result<Vec<T>> {
        let len = self.bcast_value(size_of_val(list), root).await?;
        let buffer = if self.comm().rank() == root { self.scratch_of(list)? } else { self.scratch(len)? };
        bcast::in_group(self.local(), &buffer, root).await?;
        Ok(values(&buffer))
    }

    /// On an intercommunicator: gives the other group rank 0's `list`, and returns the `count` values of its rank 0.
    pub(crate) async fn swap_lists<T: Pod>(&self, list: &[T], count: usize) -> Result<Vec<T>> {
        let theirs = self.scratch(count * size_of::<T>())?;
        if self.comm().rank() == 0 {
            self.exchange(&self.scratch_of(list)?, 0, &theirs, 0).await?;
        }
        bcast::in_group(self.local(), &theirs, 0).await?;
        Ok(values(&theirs))
    }
}

impl Comm {
    /// The `value` of each rank of an intracommunicator. The call takes its place in the order when it is first polled.
    pub async fn allgather_value<T: Pod>(&self, value: T) -> Result<Vec<T>> {
        Call::next(self).perform(async |call| call.allgather_value(value).await).await
    }

    /// The greatest of each of the ranks' `values`, likewise.
    pub async fn maxima<const N: usize>(&self, values: [u64; N]) -> Result<[u64; N]> {
        let reduce = async |call: &Call| {
            let (recv, reduction) = (call.scratch_of(&values)?, Reduction::predefined(Op::Max, &Basic::Uint64.into())?);
            Allreduce { send: recv.clone(), recv: recv.clone(), reduction }.run(call).await?;
            let greatest = self::values::<u64>(&recv);
            Ok(std::array::from_fn(|index| greatest[index]))
        };
        Call::next(self).perform(reduce).await
    }

    /// What `digest` makes of the `value` of each rank, likewise. That is worked out once on each host, by its first rank,
    /// or by every rank if the communicator is one team.
    pub async fn digest_values<T: Pod, D: Pod>(&self, value: T, digest: impl FnOnce(&[T]) -> D) -> Result<D> {
        let work =
            async |call: &Call| match (call.gather_on_hosts(value).await?.as_deref().map(digest), call.neighbours()) {
                (Some(digest), None) => Ok(digest),
                (digest, _) => Ok(*call.share_on_host(digest.as_slice(), |list| list[0]).await?),
            };
        Call::next(self).perform(work).await
    }

    /// The `list` of rank `root`, likewise.
    pub async fn bcast_list<T: Pod>(&self, list: &[T], root: u32) -> Result<Vec<T>> {
        Call::next(self).perform(async |call| call.bcast_list(list, root).await).await
    }
}
