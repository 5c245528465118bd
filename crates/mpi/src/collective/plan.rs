//! Turns slices into the core's collectives, for the blocking and the nonblocking forms alike.

use std::marker::PhantomData;
use std::rc::Rc;

use tutti_core::coll::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, Gather, NeighborAllgather, NeighborAlltoall, Reduce, ReduceScatter,
    Reduction, Root, Scan, Scatter,
};
use tutti_core::{Buffer, Comm, Result, fail};

use crate::Data;
use crate::data::{lend, lend_mut};
use crate::job::Job;
use crate::op::Op;
use crate::op::sealed::Maker;

/// Describes one operation, which ends before `'b` does.
pub(crate) struct Plan<'a, 'b> {
    pub comm: &'a Comm,
    pub job: &'a Rc<Job>,
    borrows: PhantomData<&'b mut &'b ()>,
}

/// Checks that the slice called `name`, of `len` items, is `blocks` blocks of `each`.
#[inline]
fn check_len(name: &str, len: usize, blocks: usize, each: usize) -> Result<()> {
    if blocks.checked_mul(each) != Some(len) {
        fail!(Count, "{name} has {} items, but must have {} for each of {} ranks", { len }, { each }, { blocks });
    }
    Ok(())
}

/// This rank's own `block` in a gather or a scatter, unless the `root` is in its group of an intercommunicator.
#[inline]
pub(super) fn own(root: Root, block: Buffer) -> Option<Buffer> {
    matches!(root, Root::Rank(_)).then_some(block)
}

#[inline]
fn cut(whole: Buffer, blocks: usize) -> Blocks {
    if blocks == 0 { Blocks::NONE } else { Blocks::equal(whole, blocks as u32) }
}

impl<'a, 'b> Plan<'a, 'b> {
    /// # Safety
    /// What is borrowed for `'b` must stay as it is until the operation has ended.
    #[inline(always)]
    pub unsafe fn new(comm: &'a Comm, job: &'a Rc<Job>) -> Self {
        Self { comm, job, borrows: PhantomData }
    }

    #[inline(always)]
    pub fn read<T: Data>(&self, items: &'b [T]) -> Buffer {
        // SAFETY: the maker of the plan vouches for `'b`.
        unsafe { lend(items) }
    }

    #[inline(always)]
    pub fn write<T: Data>(&self, items: &'b mut [T]) -> Buffer {
        // SAFETY: as above.
        unsafe { lend_mut(items) }
    }

    /// How many ranks this one exchanges data with.
    #[inline]
    pub fn peers(&self) -> usize {
        self.comm.peers().size() as usize
    }

    /// The root, and whether it is this rank.
    #[inline]
    pub fn root(&self, root: crate::Root) -> Result<(Root, bool)> {
        let is_inter = self.comm.is_inter();
        match root {
            crate::Root::Rank(root) if root < self.peers() => {
                Ok((Root::Rank(root as u32), !is_inter && root == self.comm.rank() as usize))
            }
            crate::Root::Rank(root) => {
                let group = if is_inter { "remote group" } else { "communicator" };
                fail!(Root, "root is {}, but the {} has {} ranks", { root }, { group }, self.peers())
            }
            crate::Root::Here if is_inter => Ok((Root::Here, true)),
            crate::Root::Nobody if is_inter => Ok((Root::Null, false)),
            _ => fail!(Root, "root is no rank, which only an intercommunicator allows"),
        }
    }

    #[inline(always)]
    fn reduction<T>(&self, op: impl Op<T>) -> Result<Reduction> {
        op.build(Maker(self.job, self.comm)).0
    }

    #[inline]
    fn outgoing<T: Data>(&self, data: &'b [T], blocks: usize, each: usize) -> Result<Blocks> {
        check_len("data", data.len(), blocks, each).map(|()| cut(self.read(data), blocks))
    }

    #[inline]
    fn incoming<T: Data>(&self, buffer: &'b mut [T], blocks: usize, each: usize) -> Result<Blocks> {
        check_len("buffer", buffer.len(), blocks, each).map(|()| cut(self.write(buffer), blocks))
    }

    #[inline]
    pub fn broadcast<T: Data>(&self, data: &'b mut [T], root: crate::Root) -> Result<Bcast> {
        let root = self.root(root)?.0;
        Ok(Bcast { buffer: if root == Root::Null { Buffer::EMPTY } else { self.write(data) }, root })
    }

    #[inline]
    pub fn reduce<T: Data>(&self, data: &'b mut [T], op: impl Op<T>, root: crate::Root) -> Result<Option<Reduce>> {
        let (data, (root, is_root)) = (self.write(data), self.root(root)?);
        let recv = if is_root { data.clone() } else { Buffer::EMPTY };
        let (send, reduction) = (if root == Root::Here { Buffer::EMPTY } else { data }, self.reduction(op)?);
        Ok((root != Root::Null).then_some(Reduce { send, recv, reduction, root }))
    }

    #[inline]
    pub fn all_reduce<T: Data>(&self, data: &'b mut [T], op: impl Op<T>) -> Result<Allreduce> {
        let recv = self.write(data);
        Ok(Allreduce { send: recv.clone(), recv, reduction: self.reduction(op)? })
    }

    pub fn scan<T: Data>(&self, data: &'b mut [T], op: impl Op<T>, is_inclusive: bool) -> Result<Scan> {
        let recv = self.write(data);
        Ok(Scan { send: recv.clone(), recv, reduction: self.reduction(op)?, is_inclusive })
    }

    pub fn reduce_scatter<T: Data>(&self, data: &'b [T], buffer: &'b mut [T], op: impl Op<T>) -> Result<ReduceScatter> {
        check_len("data", data.len(), self.comm.size() as usize, buffer.len())?;
        let (send, recv) = (self.read(data), self.write(buffer));
        Ok(ReduceScatter { send, recv, shares: None, reduction: self.reduction(op)? })
    }

    pub fn gather<T: Data>(&self, data: &'b [T], buffer: &'b mut [T], root: crate::Root) -> Result<Gather> {
        let (root, is_root) = self.root(root)?;
        let each = if root == Root::Here { buffer.len().div_ceil(self.peers()) } else { data.len() };
        let recv = if is_root { self.incoming(buffer, self.peers(), each)? } else { Blocks::NONE };
        Ok(Gather { send: own(root, self.read(data)), recv, root, varies: false })
    }

    pub fn scatter<T: Data>(&self, data: &'b [T], buffer: &'b mut [T], root: crate::Root) -> Result<Scatter> {
        let (root, is_root) = self.root(root)?;
        let each = if root == Root::Here { data.len().div_ceil(self.peers()) } else { buffer.len() };
        let send = if is_root { self.outgoing(data, self.peers(), each)? } else { Blocks::NONE };
        Ok(Scatter { send, recv: own(root, self.write(buffer)), root, varies: false })
    }

    #[inline]
    pub fn all_gather<T: Data>(&self, data: &'b [T], buffer: &'b mut [T]) -> Result<Allgather> {
        let each = if self.comm.is_inter() { buffer.len().div_ceil(self.peers()) } else { data.len() };
        Ok(Allgather { send: Some(self.read(data)), recv: self.incoming(buffer, self.peers(), each)? })
    }

    #[inline]
    pub fn all_to_all<T: Data>(&self, data: &'b [T], buffer: &'b mut [T]) -> Result<Alltoall> {
        let (size, each) = (self.peers(), data.len().div_ceil(self.peers()));
        let theirs = if self.comm.is_inter() { buffer.len().div_ceil(size) } else { each };
        Ok(Alltoall { send: Some(self.outgoing(data, size, each)?), recv: self.incoming(buffer, size, theirs)? })
    }

    pub fn neighbor_all_gather<T: Data>(&self, data: &'b [T], buffer: &'b mut [T]) -> Result<NeighborAllgather> {
        let sources = self.comm.require_topology()?.sources.len();
        Ok(NeighborAllgather { send: cut(self.read(data), 1), recv: self.incoming(buffer, sources, data.len())? })
    }

    pub fn neighbor_all_to_all<T: Data>(&self, data: &'b [T], buffer: &'b mut [T]) -> Result<NeighborAlltoall> {
        let topology = self.comm.require_topology()?;
        let (sources, destinations) = (topology.sources.len(), topology.destinations.len());
        let send = self.outgoing(data, destinations, data.len().div_ceil(destinations.max(1)))?;
        let each = buffer.len().div_ceil(sources.max(1));
        Ok(NeighborAlltoall { send, recv: self.incoming(buffer, sources, each)? })
    }
}
