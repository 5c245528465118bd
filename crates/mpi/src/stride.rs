//! Messages of items that lie apart in their slice.

use tutti_core::fail;
use tutti_datatype::Datatype;

use crate::collective::Plan;
use crate::data::{compared, lend_as};
use crate::message::{pattern, peer};
use crate::{Buffer, BufferMut, Comm, Data, Mode, Persistent, Prepare, Request, Result, Source, Start, Status, Tag};

/// Evenly spaced blocks of a slice, such as a column of a matrix (`MPI_Type_vector`). Only their items travel, so the
/// other end may lay them out in any way.
///
/// ```
/// use tutti_mpi::Stride;
///
/// tutti_mpi::testing::run(1, |world| {
///     let matrix = [1, 2, 3, 4, 5, 6];
///     world.send_strided(&matrix, Stride { start: 1, blocks: 2, len: 1, step: 3 }, 0, 0)?;
///     assert_eq!(world.receive::<i32>(0, 0)?.0, [2, 5]);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    /// The index of the first item.
    pub start: usize,
    /// How many blocks there are.
    pub blocks: usize,
    /// How many items each has.
    pub len: usize,
    /// The items from the start of one block to that of the next, which are no fewer than `len`.
    pub step: usize,
}

impl Stride {
    /// # Safety
    /// As for [`lend`](crate::data::lend).
    unsafe fn lend<T: Data>(self, items: *const [T]) -> tutti_core::Result<tutti_core::Buffer> {
        let Self { start, blocks, len, step } = self;
        let end = || (blocks - 1).checked_mul(step)?.checked_add(start)?.checked_add(len);
        if blocks == 0 || len == 0 {
            return Ok(tutti_core::Buffer::EMPTY);
        } else if blocks > 1 && step < len {
            fail!(Arg, "the blocks of {self:?} overlap");
        } else if end().is_none_or(|end| end > items.len()) {
            fail!(Count, "{self:?} goes past the end of a slice of {} items", items.len());
        }
        let datatype = Datatype::vector(blocks as i64, len as i64, step as i64, &compared::<T>())?;
        let rest = std::ptr::slice_from_raw_parts(items.cast::<T>().wrapping_add(start), items.len() - start);
        // SAFETY: passed on to the caller, and the blocks lie within the slice.
        Ok(unsafe { lend_as(rest, 1, &datatype) })
    }
}

impl<'b> Plan<'_, 'b> {
    fn read_strided<T: Data>(&self, items: &'b [T], stride: Stride) -> tutti_core::Result<tutti_core::Buffer> {
        // SAFETY: the maker of the plan vouches for `'b`.
        unsafe { stride.lend(items) }
    }

    fn write_strided<T: Data>(&self, items: &'b mut [T], stride: Stride) -> tutti_core::Result<tutti_core::Buffer> {
        // SAFETY: as above.
        unsafe { stride.lend(std::ptr::from_mut(items)) }
    }
}

/// # Strided messages
impl Comm {
    /// Sends the items of `data` that `stride` picks.
    pub fn send_strided<T: Data>(
        &self,
        data: &[T],
        stride: Stride,
        dest: impl Into<Option<usize>>,
        tag: i32,
    ) -> Result<()> {
        let dest = peer(dest.into());
        // SAFETY: the send ends within this call.
        self.call("send", |core, _| core.send(&unsafe { stride.lend(data) }?, dest, tag, Mode::Standard.to_core()))
    }

    /// Receives into the items of `buffer` that `stride` picks.
    pub fn receive_strided<T: Data>(
        &self,
        buffer: &mut [T],
        stride: Stride,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Status> {
        let ((source, tag), items) = (pattern(source, tag), std::ptr::from_mut(buffer));
        self.call("receive", |core, _| {
            // SAFETY: the receive ends within this call.
            Status::received::<T>(core.recv(&unsafe { stride.lend(items) }?, source, tag)?)
        })
    }
}

/// # Strided messages
impl<'env> Start<'_, 'env> {
    /// Starts [`Comm::send_strided`].
    pub fn send_strided<B: Buffer + 'env>(
        self,
        data: B,
        stride: Stride,
        dest: impl Into<Option<usize>>,
        tag: i32,
    ) -> Result<Request<B>> {
        let dest = peer(dest.into());
        self.operation("send", data, None, |plan, data| {
            plan.comm.isend(&plan.read_strided(B::as_ref(data), stride)?, dest, tag, Mode::Standard.to_core())
        })
    }

    /// Starts [`Comm::receive_strided`].
    pub fn receive_strided<B: BufferMut + 'env>(
        self,
        buffer: B,
        stride: Stride,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Request<(B, Status)>> {
        let (source, tag) = pattern(source, tag);
        self.receive(buffer, |plan, items| plan.comm.irecv(&plan.write_strided(items, stride)?, source, tag))
    }
}

/// # Strided messages
impl Prepare<'_> {
    /// Prepares [`Comm::send_strided`].
    pub fn send_strided<T: Data>(
        self,
        data: Vec<T>,
        stride: Stride,
        dest: impl Into<Option<usize>>,
        tag: i32,
    ) -> Result<Persistent<T>> {
        let dest = peer(dest.into());
        self.outgoing(data, |plan, data| {
            plan.comm.send_init(plan.read_strided(data, stride)?, dest, tag, Mode::Standard.to_core())
        })
    }

    /// Prepares [`Comm::receive_strided`].
    pub fn receive_strided<T: Data>(
        self,
        buffer: Vec<T>,
        stride: Stride,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Persistent<T>> {
        let (source, tag) = pattern(source, tag);
        self.incoming(buffer, |plan, buffer| plan.comm.recv_init(plan.write_strided(buffer, stride)?, source, tag))
    }
}
