//! Communicators, and making one from another.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use tutti_core::{Comm as Core, Info, fail};

use crate::job::{Cause, Guarded, Job};
use crate::{Group, Result, Root};

/// A communicator: some ranks, numbered from 0, and a space for their messages that no other shares.
///
/// Any thread may send and receive at any time. All the ranks must make the collective calls in one order, so a thread
/// that begins one while another thread is in one gets an error: give each its own [`duplicate`](Self::duplicate).
///
/// ```
/// tutti_mpi::testing::run(4, |world| {
///     let half = world.split(world.rank() / 2, 0)?.expect("each rank gave a color");
///     assert_eq!(half.all_gather(world.rank() % 2)?, [0, 1]);
///     Ok(())
/// });
/// ```
pub struct Comm {
    state: Guarded<State>,
    rank: usize,
    size: usize,
    /// The size of the remote group of an intercommunicator, or else `size`.
    pub(crate) peers: usize,
    pub(crate) is_inter: bool,
}

struct State {
    core: Core,
    is_in_collective: Cell<bool>,
}

impl Comm {
    /// The caller is inside the gate.
    pub(crate) fn new(job: &Rc<Job>, core: Core) -> Self {
        core.note_origin();
        let (rank, size, peers) = (core.rank() as usize, core.size() as usize, core.peers().size() as usize);
        Self {
            is_inter: core.is_inter(),
            state: Guarded::new(job, State { core, is_in_collective: Cell::new(false) }),
            rank,
            size,
            peers,
        }
    }

    pub(crate) fn job(&self) -> &Job {
        self.state.job()
    }

    pub(crate) fn within<'a>(&'a self, job: &'a Rc<Job>) -> tutti_core::Result<&'a Core> {
        self.state.within(job).map(|state| &state.core)
    }

    /// Whether this rank is the `root`.
    pub(crate) fn is_root(&self, root: Root) -> bool {
        root == if self.is_inter { Root::Here } else { Root::Rank(self.rank) }
    }

    pub(crate) fn with<R>(&self, work: impl FnOnce(&Core, &Rc<Job>) -> R) -> R {
        self.state.with(|state, job| work(&state.core, job))
    }

    #[inline(always)]
    pub(crate) fn call<R>(
        &self,
        name: &'static str,
        work: impl FnOnce(&Core, &Rc<Job>) -> tutti_core::Result<R>,
    ) -> Result<R> {
        self.state.call(
            name,
            #[inline(always)]
            |state, job| work(&state.core, job),
        )
    }

    /// Makes a collective call. The core's fast path counts on there being one at a time.
    #[inline(always)]
    pub(crate) fn take_turn<R>(
        &self,
        name: &'static str,
        work: impl FnOnce(&Core, &Rc<Job>) -> tutti_core::Result<R>,
    ) -> Result<R> {
        self.state.call(name, |state, job| {
            if state.is_in_collective.replace(true) {
                fail!(Other, "this rank is already in a collective call on this communicator");
            }
            let result = work(&state.core, job);
            state.is_in_collective.set(false);
            result
        })
    }

    /// Makes a collective call that gives some ranks a new communicator.
    pub(crate) fn derive(
        &self,
        name: &'static str,
        make: impl AsyncFnOnce(&Core) -> tutti_core::Result<Option<Core>>,
    ) -> Result<Option<Self>> {
        self.take_turn(name, |core, job| Ok(job.rank.block_on(make(core))?.map(|core| Self::new(job, core))))
    }

    /// This rank's number.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many ranks there are.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The ranks, in order.
    pub fn group(&self) -> Group {
        self.with(|core, _| Group::from_core(core.group()))
    }

    /// A communicator of the same ranks and topology (`MPI_Comm_dup`). Collective.
    pub fn duplicate(&self) -> Result<Self> {
        self.take_turn("duplicate", |core, job| Ok(Self::new(job, job.rank.block_on(core.dup(&Info::new()))?)))
    }

    /// A new communicator of this rank alone, like `MPI_COMM_SELF`. Not collective.
    pub fn alone(&self) -> Result<Self> {
        self.call("alone", |_, job| Ok(Self::new(job, job.rank.block_on(job.rank.alone().dup(&Info::new()))?)))
    }

    /// A communicator of the ranks that give the same `color`, in order of `key` and then of rank
    /// (`MPI_Comm_split`). A rank that gives no color gets none. Collective.
    pub fn split(&self, color: impl Into<Option<usize>>, key: i32) -> Result<Option<Self>> {
        let color = color.into();
        self.derive("split", async |core| {
            let fit = |color| i32::try_from(color).or_else(|_| fail!(Arg, "color is {color}, which exceeds i32::MAX"));
            let color = color.map(fit).transpose().inspect_err(|error| core.refuse(error))?;
            core.split(color, key).await
        })
    }

    /// A communicator of the ranks that are on this rank's host (`MPI_COMM_TYPE_SHARED`). Collective.
    pub fn split_by_host(&self) -> Result<Self> {
        let part = self.derive("split_by_host", async |core| core.split_by_node(true, 0).await)?;
        Ok(part.expect("each rank is on a host"))
    }

    /// A communicator for the members of `group`, and none for the other ranks (`MPI_Comm_create`). Collective.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        self.derive("create", async |core| core.create(&group.to_core()).await)
    }

    /// The same, but only the members need call it (`MPI_Comm_create_group`). Calls that overlap differ in `tag`.
    pub fn create_among(&self, group: &Group, tag: i32) -> Result<Option<Self>> {
        self.call("create_among", |core, job| {
            Ok(job.rank.block_on(core.create_group(&group.to_core(), tag))?.map(|core| Self::new(job, core)))
        })
    }

    /// Ends the whole job, with `status` as its exit status (`MPI_Abort`).
    pub fn abort(&self, status: i32) -> ! {
        self.job().abort(Cause::Other(&format_args!("aborted the job with status {status}")), status)
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank).field("size", &self.size).finish_non_exhaustive()
    }
}
