//! Collectives on plain values, with which the library's own calls come to agree.

use std::rc::Rc;

use bytemuck::Pod;

use super::{Allgather, Alltoall, Blocks, Call, Collective, Team, allgather, bcast, gather};
use crate::{Buffer, Comm, Result};

/// The values in `buffer`.
fn values<T: Pod>(buffer: &Buffer) -> Vec<T> {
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
    fn scratch_of<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.scratch(size_of_val(values))?;
        buffer.write(0, bytemuck::cast_slice(values));
        Ok(buffer)
    }

    /// The `value` of each rank of the local group.
    pub(crate) async fn allgather_value<T: Pod>(&self, value: T) -> Result<Vec<T>> {
        let size = self.comm().size();
        let (send, recv) = (self.scratch_of(&[value])?, self.scratch(size_of::<T>() * size as usize)?);
        Allgather { send: Some(send), recv: Blocks::equal(recv.clone(), size) }.run(self.local()).await?;
        Ok(values(&recv))
    }

    /// What `digest` makes of the `value` of each rank of an intracommunicator. The fine-grain ranks of a process get
    /// one result between them, so that none but the first does work that grows with the communicator.
    pub(crate) async fn digest_values<T: Pod, R: 'static>(
        &self,
        value: T,
        digest: impl FnOnce(Vec<T>) -> R,
    ) -> Result<Rc<R>> {
        let Some((carrier, processes)) = self.comm().process().carrier.zip(self.placement().nodes()) else {
            return Ok(Rc::new(digest(self.allgather_value(value).await?)));
        };
        let (levels, mine, ticket) =
            (processes.levels(self, 0), self.scratch_of(&[value])?, self.scratch_of(&[0_usize])?);
        if let Some(leaders) = &levels.leaders {
            let whole = self.scratch(size_of::<T>() * self.comm().size() as usize)?;
            let by_process = Blocks::cut(&whole, processes.members.iter().map(|ranks| size_of::<T>() * ranks.len()));
            let ours = by_process.block(levels.own_node);
            ours.copy_from(&mine);
            gather::binomial::run(&levels.node, &mine, &Blocks::equal(ours, levels.node.size), 0).await?;
            allgather::allgather(leaders, None, &by_process).await?;
            let mut all = vec![value; self.comm().size() as usize];
            processes
                .members
                .iter()
                .flatten()
                .zip(values(&whole))
                .for_each(|(&rank, value)| all[rank as usize] = value);
            ticket.write(0, &carrier.commons.leave(digest(all), levels.node.size).to_ne_bytes());
        } else {
            gather::binomial::run(&levels.node, &mine, &Blocks::equal(Buffer::EMPTY, 1), 0).await?;
        }
        bcast::bcast(&levels.node, &ticket, 0).await?;
        Ok(carrier.commons.take(values(&ticket)[0]))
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

    /// The `list` of rank `root`, likewise.
    pub async fn bcast_list<T: Pod>(&self, list: &[T], root: u32) -> Result<Vec<T>> {
        Call::next(self).perform(async |call| call.bcast_list(list, root).await).await
    }
}
