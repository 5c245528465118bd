//! The collectives that combine data.

use tutti_core::coll::{Allreduce, Reduce, ReduceScatter, Reduction, Root, Scan, Subtotal};
use tutti_core::{Buffer, Comm as Core};
use tutti_export::mpi;

use super::buffers::check_apart;
use super::{Form, is_root, root_of, withdraw};
use crate::comm::Comm;
use crate::datatype::Committed;
use crate::failure::{Result, fail};
use crate::info::Hints;
use crate::kind::{Count, Counts, Lazy, LazyCount, Out, RecvBuf, SendBuf};
use crate::op::Op;
use crate::request::Request;

/// What a reduction works on and with.
struct Vectors {
    count: Count,
    datatype: Committed,
    reduction: Reduction,
}

impl Vectors {
    #[inline(always)]
    fn new(comm: &Core, count: Count, datatype: &Lazy<Committed>, op: &Lazy<Op>) -> Result<Self> {
        let datatype = datatype.get()?;
        Ok(Self { count, reduction: op.get()?.on(comm, &datatype)?, datatype })
    }

    #[inline(always)]
    fn at(&self, address: SendBuf) -> Result<Buffer> {
        address.of(self.count, &self.datatype)
    }

    /// The operand, and the place for the first `results` elements of the result.
    #[inline(always)]
    fn both(&self, comm: &Core, sendbuf: SendBuf, recvbuf: RecvBuf, results: Count) -> Result<(Buffer, Buffer)> {
        let recv = recvbuf.of(results, &self.datatype)?;
        let is_in_place = sendbuf.is_in_place_on(comm);
        let send = self.at(if is_in_place { recvbuf } else { sendbuf })?;
        check_apart(!is_in_place && send.aliases(&recv))?;
        Ok((send, recv))
    }
}

#[mpi(fast_path(Reduce), Ireduce, Reduce_init)]
fn reduce(
    sendbuf: SendBuf,
    recvbuf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    op: Lazy<Op>,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let root = root_of(comm, root)?;
        if root == Root::Null {
            return Ok(None);
        }
        let vectors = Vectors::new(comm, count.get()?, &datatype, &op)?;
        let (send, recv) = match root {
            Root::Here => (Buffer::EMPTY, vectors.at(recvbuf)?),
            _ if is_root(comm, root) => vectors.both(comm, sendbuf, recvbuf, vectors.count)?,
            _ => (vectors.at(sendbuf)?, Buffer::EMPTY),
        };
        Ok(Some(Reduce { send, recv, reduction: vectors.reduction, root }))
    })
}

#[mpi(fast_path(Allreduce), Iallreduce, Allreduce_init)]
fn allreduce(
    sendbuf: SendBuf,
    recvbuf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    op: Lazy<Op>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let vectors = Vectors::new(comm, count.get()?, &datatype, &op)?;
        let (send, recv) = vectors.both(comm, sendbuf, recvbuf, vectors.count)?;
        Ok(Allreduce { send, recv, reduction: vectors.reduction })
    })
}

fn too_many<T>(name: &str) -> Result<T> {
    fail!(ERR_COUNT, "{name} adds up, over all the ranks, to more than memory can hold")
}

#[mpi(fast_path(Reduce_scatter_block), Ireduce_scatter_block, Reduce_scatter_block_init)]
fn reduce_scatter_block(
    sendbuf: SendBuf,
    recvbuf: RecvBuf,
    recvcount: LazyCount,
    datatype: Lazy<Committed>,
    op: Lazy<Op>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let count = recvcount.get()?;
        let Some(total) = count.checked_mul(comm.size() as usize) else { return too_many("recvcount") };
        let vectors = Vectors::new(comm, total, &datatype, &op)?;
        let (send, recv) = vectors.both(comm, sendbuf, recvbuf, count)?;
        Ok(ReduceScatter { send, recv, shares: None, reduction: vectors.reduction })
    })
}

#[mpi(fast_path(Reduce_scatter), Ireduce_scatter, Reduce_scatter_init)]
fn reduce_scatter(
    sendbuf: SendBuf,
    recvbuf: RecvBuf,
    recvcounts: Counts,
    datatype: Lazy<Committed>,
    op: Lazy<Op>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        let counts = recvcounts.read_counts(comm.size() as usize)?;
        let Some(total) = counts.iter().copied().try_fold(0, usize::checked_add) else { return too_many("recvcounts") };
        let vectors = Vectors::new(comm, total, &datatype, &op)?;
        let (send, recv) = vectors.both(comm, sendbuf, recvbuf, counts[comm.rank() as usize])?;
        let shares = counts.into_iter().map(|count| count * vectors.datatype.size()).collect();
        Ok(ReduceScatter { send, recv, shares: Some(shares), reduction: vectors.reduction })
    })
}

fn prefixes(comm: &Core, sendbuf: SendBuf, recvbuf: RecvBuf, vectors: Vectors, is_inclusive: bool) -> Result<Scan> {
    if comm.is_inter() {
        fail!(ERR_COMM, "comm is an intercommunicator, which has no scans");
    }
    // Rank 0 of an exclusive scan gets no result, and need not have a place for one.
    let results = if is_inclusive || comm.rank() > 0 || !recvbuf.address.is_null() { vectors.count } else { 0 };
    let (send, recv) = vectors.both(comm, sendbuf, recvbuf, results)?;
    Ok(Scan { send, recv, reduction: vectors.reduction, is_inclusive })
}

#[mpi(Scan, Iscan, Scan_init)]
fn scan(
    sendbuf: SendBuf,
    recvbuf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    op: Lazy<Op>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| prefixes(comm, sendbuf, recvbuf, Vectors::new(comm, count.get()?, &datatype, &op)?, true))
}

#[mpi(Exscan, Iexscan, Exscan_init)]
fn exscan(
    sendbuf: SendBuf,
    recvbuf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    op: Lazy<Op>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    form.perform(comm, |comm| {
        prefixes(comm, sendbuf, recvbuf, Vectors::new(comm, count.get()?, &datatype, &op)?, false)
    })
}

#[mpi(mpich_only(MPIX_Sum_exact), collective)]
fn sum_exact(values: SendBuf, count: Count, datatype: Committed, result: RecvBuf, comm: Comm) -> Result<()> {
    total((values, None), count, &datatype, result, &comm)
}

#[mpi(mpich_only(MPIX_Dot_exact), collective)]
fn dot_exact(x: SendBuf, y: SendBuf, count: Count, datatype: Committed, result: RecvBuf, comm: Comm) -> Result<()> {
    total((x, Some(y)), count, &datatype, result, &comm)
}

fn total(
    (x, y): (SendBuf, Option<SendBuf>),
    count: Count,
    datatype: &Committed,
    result: RecvBuf,
    comm: &Comm,
) -> Result<()> {
    let prepare = || {
        let (x, y) = (x.mirror(count, datatype)?, y.map(|y| y.mirror(count, datatype)).transpose()?);
        // SAFETY: the caller of the procedure vouches for its arrays.
        let subtotal = unsafe { Subtotal::of(x.base, y.as_ref().map(|y| y.base.cast_const()), count, datatype) }?;
        Ok((result.of(1, datatype)?, subtotal))
    };
    let (result, subtotal) = prepare().map_err(|failure| withdraw(comm, failure))?;
    Ok(subtotal.total(&comm.core, &result)?)
}
