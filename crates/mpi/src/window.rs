//! One-sided communication.
//!
//! Two rules keep it free of data races, whatever the ranks do. Every access is an accumulation, which holds its
//! target's lock for atomic operations. And a reference to the memory exists only under the exclusive lock of its rank,
//! while the `&mut` of the window keeps that rank out of the epochs that take no lock.

use std::marker::PhantomData;
use std::rc::Rc;
use std::{fmt, ptr, slice};

use tutti_core::Info;
use tutti_core::rma::{self, Action, Completion, Exposed, Flavor, LockKind, Place, Promises};
use tutti_datatype::{Datatype, Op};

use crate::collective::Plan;
use crate::data::{datatype, lend, lend_mut, packed_size, zero};
use crate::job::Guarded;
use crate::message::peer;
use crate::op::{Integer, Predefined};
use crate::{Buffer, BufferMut, Comm, Data, Group, Request, Result, Start};

/// What the core aligns each rank's part to.
const ALIGNMENT: usize = 128;

/// Items on each rank of a communicator, which the other ranks can read and write.
///
/// ```
/// use tutti_mpi::{Window, op::Sum};
///
/// tutti_mpi::testing::run(3, |world| {
///     let mut window = Window::<u64>::allocate(world, 1)?;
///     window.fence(|epoch| epoch.accumulate(&[10], Sum, 0, 0))?;
///     assert_eq!(window.with_local(|items| items[0])?, if world.rank() == 0 { 30 } else { 0 });
///     Ok(())
/// });
/// ```
///
/// An epoch is a closure. It is closed even if the closure returns an error, and if that panics the job ends.
/// The window is freed when all the ranks have dropped it.
pub struct Window<T> {
    core: Guarded<Rc<rma::Window>>,
    rank: usize,
    len: usize,
    items: PhantomData<T>,
}

/// Who else may hold a lock on a rank of a [`Window`].
///
/// ```
/// use tutti_mpi::{Lock, Window, op::Sum};
///
/// tutti_mpi::testing::run(2, |world| {
///     let mut window = Window::<u32>::allocate(world, 1)?;
///     let before = window.lock(Lock::Exclusive, 0, |epoch| epoch.swap(1, 0, 0))?;
///     assert_eq!(world.all_reduce(before, Sum)?, 1);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Any rank whose lock is shared too.
    Shared,
    /// Nobody.
    Exclusive,
}

impl<T: Data> Window<T> {
    /// A window with `len` zeroed items on this rank (`MPI_Win_allocate`). Lengths may differ. Collective.
    ///
    /// `T` must have no padding, which another rank could read as data, and be aligned to at most 128 bytes.
    pub fn allocate(comm: &Comm, len: usize) -> Result<Self> {
        const { assert!(!T::LAYOUT.has_padding(), "the items of a window must have no padding") };
        const { assert!(align_of::<T>() <= ALIGNMENT, "the items of a window may be aligned to at most 128 bytes") };
        let unit = packed_size::<T>();
        let exposed = Exposed { flavor: Flavor::Allocate, base: ptr::null_mut(), size: len.saturating_mul(unit), unit };
        let core = comm.take_turn("allocate", |core, job| {
            let hints = Info::new();
            // SAFETY: the window uses no memory of ours.
            let window = job.rank.block_on(unsafe { rma::Window::new(core, exposed, &hints) })?;
            Ok(Guarded::new(job, window))
        })?;
        Ok(Self { core, rank: comm.rank(), len, items: PhantomData })
    }

    /// Lends this rank's items to `body`, under an exclusive lock. Not collective.
    pub fn with_local<R>(&mut self, body: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let (base, len) = (self.core.with(|core, _| core.base()), self.len);
        self.lock(Lock::Exclusive, self.rank, |_| {
            // SAFETY: the items are aligned and valid, and by the module's rules nothing else reaches them now.
            Ok(body(if len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(base.cast(), len) } }))
        })
    }

    /// An epoch on all the ranks, between two calls of `MPI_Win_fence`. Collective.
    pub fn fence<R>(&mut self, body: impl FnOnce(&Epoch<T>) -> Result<R>) -> Result<R> {
        let (first, last) = (Promises::default(), Promises { no_succeed: true, ..Promises::default() });
        self.epoch("fence", async |core| core.fence(first).await, body, async |core| core.fence(last).await)
    }

    /// An epoch on `rank`, which takes no part (`MPI_Win_lock` and `MPI_Win_unlock`).
    pub fn lock<R>(&mut self, lock: Lock, rank: usize, body: impl FnOnce(&Epoch<T>) -> Result<R>) -> Result<R> {
        let (kind, rank) = (if lock == Lock::Shared { LockKind::Shared } else { LockKind::Exclusive }, peer(rank));
        self.epoch("lock", async |core| core.lock(kind, rank, false).await, body, async |core| core.unlock(rank).await)
    }

    /// An epoch with a shared lock on every rank (`MPI_Win_lock_all` and `MPI_Win_unlock_all`).
    pub fn lock_all<R>(&mut self, body: impl FnOnce(&Epoch<T>) -> Result<R>) -> Result<R> {
        self.epoch("lock_all", async |core| core.lock_all(false).await, body, async |core| core.unlock_all().await)
    }

    /// An epoch on `targets`, during which `origins` have one on this rank (`MPI_Win_post`, `start`, `complete` and
    /// `wait`). Each of those ranks calls it too, naming this one in the opposite group.
    pub fn exchange<R>(
        &mut self,
        origins: &Group,
        targets: &Group,
        body: impl FnOnce(&Epoch<T>) -> Result<R>,
    ) -> Result<R> {
        // Once it has posted, this rank must not return before the origins are through with its memory.
        let open = async |core: &rma::Window| {
            core.post(&origins.to_core())?;
            let started = core.start(&targets.to_core()).await;
            if started.is_ok() { started } else { started.and(core.wait().await) }
        };
        self.epoch("exchange", open, body, async |core| core.complete().await.and(core.wait().await))
    }

    fn epoch<R>(
        &mut self,
        name: &'static str,
        open: impl AsyncFnOnce(&rma::Window) -> tutti_core::Result<()>,
        body: impl FnOnce(&Epoch<T>) -> Result<R>,
        close: impl AsyncFnOnce(&rma::Window) -> tutti_core::Result<()>,
    ) -> Result<R> {
        self.core.call(name, |core, job| job.rank.block_on(open(core)))?;
        let result = self.core.job().protect(|| body(&Epoch(self)));
        let closed = self.core.call(name, |core, job| job.rank.block_on(close(core)));
        result.and_then(|value| closed.map(|()| value))
    }
}

impl<T> Drop for Window<T> {
    fn drop(&mut self) {
        self.core.with(|core, job| {
            let core = core.clone();
            job.add_chore(async move { drop(core.close().await) });
        });
    }
}

impl<T> fmt::Debug for Window<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Window").field("rank", &self.rank).field("len", &self.len).finish_non_exhaustive()
    }
}

/// Access to the items of a [`Window`], from `index` on at rank `rank`.
///
/// Each number is read and written atomically, and one rank's accesses to it take effect in order. A call returns when
/// its own arguments are done with; the target may change as late as the end of the epoch.
///
/// ```
/// tutti_mpi::testing::run(2, |world| {
///     let mut window = tutti_mpi::Window::allocate(world, 1)?;
///     window.fence(|epoch| epoch.put(&[world.rank()], 1 - world.rank(), 0))?;
///     assert_eq!(window.with_local(|items| items[0])?, 1 - world.rank());
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct Epoch<'a, T>(&'a Window<T>);

impl<T: Data> Epoch<'_, T> {
    /// Writes `data`.
    pub fn put(&self, data: &[T], rank: usize, index: usize) -> Result<()> {
        self.update("put", data, Op::Replace, None, (rank, index))
    }

    /// Fills `buffer`.
    pub fn get(&self, buffer: &mut [T], rank: usize, index: usize) -> Result<()> {
        self.update("get", &[], Op::NoOp, Some(buffer), (rank, index))
    }

    /// Combines `data` into the items (`MPI_Accumulate`).
    pub fn accumulate<O: Predefined<T>>(&self, data: &[T], _op: O, rank: usize, index: usize) -> Result<()> {
        self.update("accumulate", data, O::CODE.0, None, (rank, index))
    }

    /// Combines `value` into one item, and returns what that was (`MPI_Fetch_and_op`).
    pub fn fetch_and_op<O: Predefined<T>>(&self, value: T, _op: O, rank: usize, index: usize) -> Result<T> {
        let mut old = [zero()];
        self.update("fetch_and_op", &[value], O::CODE.0, Some(&mut old), (rank, index)).map(|()| old[0])
    }

    /// Writes `value` to one item, and returns what that was.
    pub fn swap(&self, value: T, rank: usize, index: usize) -> Result<T> {
        let mut old = [zero()];
        self.update("swap", &[value], Op::Replace, Some(&mut old), (rank, index)).map(|()| old[0])
    }

    /// The same, but it writes only if the item, which is a single integer, is `expected` (`MPI_Compare_and_swap`).
    pub fn compare_and_swap(&self, expected: T, value: T, rank: usize, index: usize) -> Result<T>
    where
        T: Integer,
    {
        let (expected, value, mut old) = ([expected], [value], [zero()]);
        // SAFETY: `issue` returns when they are done with.
        let (compare, origin, result) = unsafe { (lend(&expected), lend(&value), lend_mut(&mut old)) };
        let action = |datatype: &Datatype| Action::compare_and_swap(origin, &compare, result, datatype);
        self.issue("compare_and_swap", action, 1, (rank, index)).map(|()| old[0])
    }

    /// Waits until this rank's accesses have taken effect at their targets (`MPI_Win_flush_all`). It needs a lock.
    pub fn flush(&self) -> Result<()> {
        self.0.core.call("flush", |core, _| core.flush_now(None, Completion::Target))
    }

    fn update(&self, name: &'static str, data: &[T], op: Op, old: Option<&mut [T]>, at: (usize, usize)) -> Result<()> {
        let count = old.as_ref().map_or(data.len(), |old| old.len());
        // SAFETY: `issue` returns when they are done with.
        let (origin, result) = unsafe { (lend(data), old.map(|old| lend_mut(old))) };
        self.issue(name, |datatype| Action::accumulate((origin, datatype), result, datatype, op), count, at)
    }

    fn issue(
        &self,
        name: &'static str,
        action: impl FnOnce(&Datatype) -> tutti_core::Result<Action>,
        count: usize,
        at: (usize, usize),
    ) -> Result<()> {
        self.0
            .core
            .call(name, |core, job| job.rank.block_on(begin::<T>(core, action, count, at)?).into_result().map(drop))
    }

    fn start(
        &self,
        plan: &Plan,
        origin: tutti_core::Buffer,
        op: Op,
        result: Option<tutti_core::Buffer>,
        at: (usize, usize),
    ) -> tutti_core::Result<tutti_core::Request> {
        let count = result.as_ref().unwrap_or(&origin).len() / packed_size::<T>();
        begin::<T>(
            self.0.core.within(plan.job)?,
            |datatype| Action::accumulate((origin, datatype), result, datatype, op),
            count,
            at,
        )
    }
}

/// Issues an access to `count` items. Its request completes when the buffers are done with.
fn begin<T: Data>(
    core: &Rc<rma::Window>,
    action: impl FnOnce(&Datatype) -> tutti_core::Result<Action>,
    count: usize,
    (rank, index): (usize, usize),
) -> tutti_core::Result<tutti_core::Request> {
    let (datatype, displacement) = (&datatype::<T>(), index.try_into().unwrap_or(isize::MAX));
    let place = Place { rank: peer(rank), displacement, count, datatype };
    core.issue(action(datatype)?, &place).map(|()| core.request(place.rank))
}

/// # Windows
impl<'env> Start<'_, 'env> {
    /// Starts [`Epoch::put`] (`MPI_Rput`).
    pub fn put<B: Buffer + 'env>(
        self,
        epoch: &Epoch<B::Item>,
        data: B,
        rank: usize,
        index: usize,
    ) -> Result<Request<B>> {
        self.operation("put", data, None, |plan, data| {
            epoch.start(plan, plan.read(B::as_ref(data)), Op::Replace, None, (rank, index))
        })
    }

    /// Starts [`Epoch::get`] (`MPI_Rget`).
    pub fn get<B: BufferMut + 'env>(
        self,
        epoch: &Epoch<B::Item>,
        buffer: B,
        rank: usize,
        index: usize,
    ) -> Result<Request<B>> {
        self.operation("get", buffer, None, |plan, buffer| {
            epoch.start(plan, tutti_core::Buffer::EMPTY, Op::NoOp, Some(plan.write(buffer.as_mut())), (rank, index))
        })
    }

    /// Starts [`Epoch::accumulate`] (`MPI_Raccumulate`).
    pub fn accumulate<B: Buffer + 'env, O: Predefined<B::Item>>(
        self,
        epoch: &Epoch<B::Item>,
        data: B,
        _op: O,
        rank: usize,
        index: usize,
    ) -> Result<Request<B>> {
        self.operation("accumulate", data, None, |plan, data| {
            epoch.start(plan, plan.read(B::as_ref(data)), O::CODE.0, None, (rank, index))
        })
    }
}
