//! Collective operations.
//!
//! An operation is a struct of its arguments with one `async` body. [`Comm::run`] polls that body on the
//! caller's stack, [`Comm::start`] leaves it to progress, and [`Comm::init`] runs it at each start.
//!
//! Each collective has a folder. Its `mod.rs` goes from the communicator (`between_groups`, `in_group`) through the teams
//! of the [hierarchy] (`by_levels`) to one function that runs an algorithm in a team, as `table.rs` chooses.
//! Each algorithm has a file, and states its cost for a team of p ranks. The rare ones are boxed, which keeps the
//! future of a short call small.

mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod bcast;
mod blocks;
mod board;
mod bundle;
mod call;
mod exact;
mod gather;
mod hierarchy;
mod levels;
mod neighbor;
mod operands;
mod parcel;
mod reduce;
mod reduce_scatter;
mod reduction;
mod relay;
mod scan;
mod scatter;
mod scratch;
mod signatures;
mod table;
mod team;
mod terms;
mod touches;
mod tree;
mod values;

use std::rc::Rc;

pub use allgather::Allgather;
pub use allreduce::Allreduce;
pub use alltoall::Alltoall;
pub use barrier::Barrier;
pub use bcast::Bcast;
pub use blocks::Blocks;
pub use board::FastPath;
pub use call::Call;
pub(crate) use call::State;
pub use exact::Subtotal;
pub use gather::Gather;
pub(crate) use hierarchy::Placement;
pub use neighbor::{NeighborAllgather, NeighborAlltoall};
use operands::{Operands, Packed};
pub use reduce::Reduce;
pub use reduce_scatter::ReduceScatter;
pub use reduction::{Reduction, UserFunction};
pub use scan::Scan;
pub use scatter::Scatter;
pub(crate) use scratch::Spares;
use signatures::Flow;
use team::{InFlight, Team};
pub use terms::Terms;

use crate::task::boxed;
use crate::{Buffer, Comm, Error, Request, Result, Status, fail};

/// The root of a collective, as one rank names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// One of the communicator's [peers](Comm::peers).
    Rank(u32),
    /// `MPI_ROOT`: this rank, on an intercommunicator.
    Here,
    /// `MPI_PROC_NULL`: another rank of the local group of an intercommunicator.
    Null,
}

pub trait Collective: 'static {
    /// Does this rank's part. An error here ends the operation with an error on every rank that waits for it.
    fn run(&self, call: &Call) -> impl Future<Output = Result<()>>;

    fn terms(&self) -> Terms;

    /// For the trace: the length of the buffer that this rank fills, or of its operand, or else of what it sends.
    fn bytes(&self) -> usize {
        0
    }

    /// Whether this rank can tell that no rank of an intracommunicator has a byte in the call.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        false
    }

    /// Does the whole of a blocking call, if it is small enough for the fast path.
    #[inline(always)]
    fn fast_path(&self, _comm: &Comm) -> Option<Result<()>> {
        None
    }
}

/// A rank that has no data in a call passes `None`, and only keeps its place in the order of calls.
impl<C: Collective> Collective for Option<C> {
    #[inline]
    async fn run(&self, call: &Call) -> Result<()> {
        match self {
            Some(operation) => operation.run(call).await,
            None => Ok(()),
        }
    }

    fn terms(&self) -> Terms {
        self.as_ref().map_or(Terms::of("nothing"), C::terms)
    }

    fn bytes(&self) -> usize {
        self.as_ref().map_or(0, C::bytes)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.as_ref().is_some_and(C::is_empty)
    }

    #[inline(always)]
    fn fast_path(&self, comm: &Comm) -> Option<Result<()>> {
        self.as_ref()?.fast_path(comm)
    }
}

/// The body of a call of the user's.
#[inline]
async fn body(operation: &impl Collective, call: &Call) -> Result<()> {
    if call.comm().rank_state().is_checking() {
        boxed(|| operation.terms().compare(call)).await?;
    } else if operation.is_empty() && !call.comm().is_inter() {
        return Ok(());
    }
    operation.run(call).await
}

impl Comm {
    /// Reserves the next place in this communicator's order of collectives, and returns the work.
    pub fn collective<C: Collective>(&self, operation: C) -> impl Future<Output = Result<()>> + use<C> {
        self.recorder().inspect(|_| self.trace_collective(None));
        Call::next(self).perform(async move |call| body(&operation, call).await)
    }

    /// The barrier of `MPI_Finalize`. It matches none of the user's, and works on a communicator that has been revoked.
    pub(crate) async fn last_barrier(&self) -> Result<()> {
        Call::with_tag(self.local_side(), 0).perform(async |call| Barrier.run(call).await).await
    }

    /// The blocking form.
    #[inline(always)]
    pub fn run(&self, operation: impl Collective) -> Result<()> {
        self.recorder().inspect(|_| self.trace_collective(Some(operation.bytes())));
        let done = if operation.is_empty() { self.skip() } else { operation.fast_path(self) };
        done.unwrap_or_else(|| self.run_in_full(&operation))
    }

    /// Takes the place of an empty call in the order, unless there is more to it than that.
    #[inline(never)]
    fn skip(&self) -> Option<Result<()>> {
        let is_usual = !self.is_inter() && !self.rank_state().faults.exist.get() && !self.rank_state().is_checking();
        is_usual.then(|| Call::next(self)).map(|_| Ok(()))
    }

    #[inline(never)]
    fn run_in_full(&self, operation: &impl Collective) -> Result<()> {
        let call = Call::next(self).blocking();
        self.rank_state().clone().block_on(call.perform(async |call| body(operation, call).await))
    }

    /// The nonblocking form.
    pub fn start(&self, operation: impl Collective) -> Request {
        self.trace_start(&operation);
        let call = Call::next_in(self, &self.collectives().nonblocking);
        if self.rank_state().is_checking() {
            return touches::start(call, Rc::new(operation));
        }
        let work = call.perform(async move |call| body(&operation, call).await);
        Request::task(&self.rank_state().clone(), async move { Status::from(work.await) })
    }

    /// The persistent form.
    pub fn init(&self, operation: impl Collective) -> Request {
        let (comm, operation, tag) = (self.clone(), Rc::new(operation), self.collectives().persistent_tag());
        Request::persistent(move || {
            let operation = operation.clone();
            comm.trace_start(&*operation);
            if comm.rank_state().is_checking() {
                return Ok(touches::start(Call::with_tag(&comm, tag), operation));
            }
            let work = Call::with_tag(&comm, tag).perform(async move |call| body(&*operation, call).await);
            Ok(Request::task(comm.rank_state(), async move { Status::from(work.await) }))
        })
    }

    /// Takes this rank's turn in a collective call whose arguments were bad, so that the others fail too and do not hang.
    #[cold]
    pub fn refuse(&self, error: &Error) {
        Call::next(self).abandon(error);
    }

    /// The same for the nonblocking form.
    #[cold]
    pub fn refuse_start(&self, error: &Error) {
        Call::next_in(self, &self.collectives().nonblocking).abandon(error);
    }

    /// The same for the persistent form. The other ranks' requests fail whenever they are started.
    #[cold]
    pub fn refuse_init(&self, error: &Error) {
        Call::with_tag(self, self.collectives().persistent_tag()).abandon(error);
    }
}

/// Moves the block that a rank sends to itself, under the same rule of lengths as a message.
#[inline]
fn copy(from: &Buffer, to: &Buffer) -> Result<()> {
    if from.len() > to.len() {
        fail!(Truncate, "this rank sends itself {} bytes, which do not fit a buffer of {}", from.len(), to.len());
    } else if from.len() < to.len() {
        fail!(Other, "this rank sends itself {} bytes, where it expects {}", from.len(), to.len());
    }
    if !from.aliases(to) {
        to.copy_from(from);
    }
    Ok(())
}

/// Adds the packed bytes of `buffer` to `bytes`.
fn append(bytes: &mut Vec<u8>, buffer: &Buffer) {
    bytes.reserve(buffer.len());
    // SAFETY: the vector has room for the bytes, and `read` writes them all.
    unsafe {
        buffer.read(0, bytes.spare_capacity_mut().as_mut_ptr().cast(), buffer.len());
        bytes.set_len(bytes.len() + buffer.len());
    }
}

/// The parts in which a pipeline moves `buffer`. The last is short, if need be empty, so that ranks which disagree
/// on the length find out.
fn segments(buffer: &Buffer, unit: usize) -> impl Iterator<Item = Buffer> {
    let len = table::segment(unit);
    (0..=buffer.len()).step_by(len).map(move |offset| buffer.slice(offset, len.min(buffer.len() - offset)))
}
