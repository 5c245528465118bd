//! One-sided communication.
//!
//! An operation takes one of three paths, by its target: a plain copy if this process has the target's memory mapped
//! ([`action`]), the kernel's cross-memory copy if it is a neighbour's own ([`cross`]), or else orders that the
//! target's [`server`] carries out ([`orders`]). The first two are complete when the call returns. A contiguous put or get
//! needs no order where the network has RMA ([`fabric`]).

mod action;
mod active;
mod audit;
mod control;
mod counter;
mod create;
mod cross;
mod delegate;
mod dynamic;
mod fabric;
mod fast;
mod hints;
mod orders;
mod passive;
mod server;
mod target;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use action::Action;
pub use active::Promises;
pub use control::LockKind;
pub use counter::{Change, SharedCounter};
pub use create::{Exposed, Flavor};
pub use fast::Span;
pub use passive::Completion;
pub(crate) use server::Servers;
use tutti_datatype::Datatype;

use crate::comm::Channel;
use crate::rank_state::RankState;
use crate::task::until;
use crate::{Buffer, Class, Comm, Error, Group, Info, NodeMemory, Peer, Request, Result, Status, fail};
use dynamic::Regions;
use orders::Outbox;
use target::{Target, Targets};

/// One in this many calls that need no progress makes some, since a loop of them may be waiting for another rank.
const CALLS_PER_POLL: u32 = 128;

/// The memory that an operation works on.
pub struct Place<'a> {
    pub rank: Peer,
    /// In the target's units; in a dynamic window, an address.
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Datatype,
}

/// The kind of access epoch that this rank is in.
#[derive(Clone, Copy, PartialEq)]
enum Epoch {
    None,
    Fence,
    Started,
    /// With this many targets locked.
    Locked(u32),
    /// With the lock that each target is to have. One that is reached by orders gets it at its first operation.
    LockedAll(Option<LockKind>),
}

/// Why a target may be accessed, in the epochs that name their targets.
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    None,
    Started,
    /// No lock is taken under `MPI_MODE_NOCHECK`.
    Locked(Option<LockKind>),
}

#[derive(Clone, Copy, PartialEq)]
enum Path {
    Mapped,
    Cross,
    Frames,
}

pub struct Window {
    /// A duplicate, so that the window's messages match nothing of the user's.
    comm: Comm,
    flavor: Flavor,
    targets: Targets,
    /// The members of the node that use this rank's words.
    neighbours: Vec<u32>,
    /// Whether every rank has every other's memory mapped, so that no order is ever sent.
    is_all_mapped: bool,
    epoch: Cell<Epoch>,
    /// Between post and wait: how many origins are to complete.
    exposure: Cell<Option<u32>>,
    /// The targets of a start, or those that are held in an epoch on all.
    started: RefCell<Vec<u32>>,
    outbox: Outbox,
    regions: Regions,
    hints: RefCell<Info>,
    audit: Option<Box<RefCell<audit::Audit>>>,
    calls: Cell<u32>,
    /// Where in its span the latest long accumulation ended.
    turn: Cell<usize>,
    /// Whether a delegated copy of this rank is under way.
    is_mailbox_taken: Cell<bool>,
    /// It ends before the memory does.
    _registration: Option<fabric::Registration>,
    /// What the targets point into.
    _memory: NodeMemory,
}

impl Drop for Window {
    fn drop(&mut self) {
        self.rank_state().servers.remove(self.comm.context(Channel::Orders));
    }
}

impl Window {
    pub fn session(&self) -> Option<&Rc<crate::Session>> {
        self.comm.session()
    }

    pub fn group(&self) -> &Group {
        self.comm.group()
    }

    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// The start of this rank's memory.
    pub fn base(&self) -> *mut u8 {
        self.own().base
    }

    /// The address, size and unit of a rank's memory, which is empty if this process cannot load and store it.
    /// `MPI_PROC_NULL` stands for the first rank that has any.
    pub fn shared_query(&self, rank: Peer) -> Result<(*mut u8, usize, usize)> {
        if self.flavor == Flavor::Dynamic {
            fail!(RmaFlavor, "win is a dynamic window, which has no shared memory");
        }
        let first = || self.targets.cards().iter().position(|card| card.size > 0).map(|rank| self.target(rank as u32));
        let target = match self.check_rank(rank)? {
            Some(rank) => self.target(rank),
            None => first().unwrap_or(self.own()),
        };
        Ok((target.mapped.unwrap_or_default(), target.mapped.map_or(0, |_| target.size), target.unit))
    }

    /// Issues an operation. It is complete after the next flush, or at the end of the epoch.
    pub async fn perform(&self, mut action: Action, place: &Place<'_>) -> Result<()> {
        match self.locate(&mut action, place)? {
            Some((rank, memory)) => self.carry_out(rank, &action, &memory).await,
            None => Ok(()),
        }
    }

    /// The blocking form of [`Self::perform`].
    #[inline(never)]
    pub fn issue(&self, mut action: Action, place: &Place) -> Result<()> {
        self.comm.trace_bytes(action.operand.len().max(action.result.len()));
        if let Some((rank, memory)) = &self.locate(&mut action, place)? {
            self.audit.iter().try_for_each(|_| audit::check_types(&action, place.datatype))?;
            self.rank_state().block_on(self.carry_out(*rank, &action, memory))?;
            self.audit.iter().for_each(|_| self.remember(*rank, &action, memory));
        }
        self.poll_now_and_then();
        Ok(())
    }

    /// A request for the completion, at this end, of the operations that have been issued to `rank`.
    pub fn request(self: &Rc<Self>, rank: Peer) -> Request {
        let Peer::Rank(rank) = rank else { return Request::SENT };
        self.audit.iter().for_each(|_| self.forget_latest(rank));
        // A get from mapped memory is plain loads, which must not be overtaken by those that follow its wait.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        if self.outbox.is_empty() {
            return Request::SENT;
        }
        let window = self.clone();
        Request::task(self.rank_state(), async move {
            window.drain(Some(rank)).await;
            Status::EMPTY
        })
    }

    /// Checks an operation, and finds its rank and the memory that it touches, if any.
    #[inline(always)]
    fn locate(&self, action: &mut Action, place: &Place) -> Result<Option<(u32, Buffer)>> {
        let Some(rank) = self.check_rank(place.rank)? else { return Ok(None) };
        let target = self.target(rank);
        if !self.is_open(target) {
            fail!(RmaSync, "no access epoch is open on rank {rank}: call a fence, a start or a lock first");
        }
        let offset = (place.displacement as i128) * (target.unit as i128);
        let origin = target.base.wrapping_offset(offset as isize);
        // SAFETY: it is used only once it has been found to lie in the window, and only in the process that has it.
        let memory = unsafe { Buffer::new(origin, place.count, place.datatype) }?;
        let len = action.fit(memory.len())?;
        if len == 0 {
            return Ok(None);
        }
        if self.flavor != Flavor::Dynamic {
            let (low, high) = place.bounds(offset);
            if low < 0 || high > target.size as i128 {
                return Err(out_of_range(place.displacement, rank, low, high, target.size));
            }
        }
        Ok(Some((rank, if len == memory.len() { memory } else { memory.slice(0, len) })))
    }

    async fn carry_out(&self, rank: u32, action: &Action, memory: &Buffer) -> Result<()> {
        if let (Epoch::LockedAll(kind), Hold::None) = (self.epoch.get(), self.target(rank).hold.get()) {
            self.take_in_epoch_on_all(rank, kind).await;
        }
        if self.flavor == Flavor::Dynamic {
            self.check_attached(rank, memory).await?;
        }
        match self.target(rank).path.get() {
            Path::Mapped => self.apply(rank, action, memory).await,
            Path::Cross if self.try_cross(rank, action, memory).await? => {}
            Path::Frames if self.try_fabric(rank, action, memory).await => {}
            Path::Cross | Path::Frames => self.order(rank, action, memory).await,
        }
        Ok(())
    }

    /// Applies `action` to memory of `rank` that this process has.
    async fn apply(&self, rank: u32, action: &Action, memory: &Buffer) {
        if action.is_atomic() {
            self.atomically(rank, async { action.apply(memory) }).await;
        } else {
            action.apply(memory);
        }
    }

    /// Whether an access epoch is open on `target`.
    #[inline(always)]
    fn is_open(&self, target: &Target) -> bool {
        matches!(self.epoch.get(), Epoch::Fence | Epoch::LockedAll(_)) || target.hold.get() != Hold::None
    }

    /// `None` is `MPI_PROC_NULL`.
    #[inline(always)]
    fn check_rank(&self, rank: Peer) -> Result<Option<u32>> {
        match rank {
            Peer::Rank(rank) if rank < self.comm.size() => Ok(Some(rank)),
            Peer::Null => Ok(None),
            Peer::Rank(rank) => fail!(Rank, "rank is {}, but the window has {} ranks", { rank }, self.comm.size()),
            Peer::Any => fail!(Rank, "rank cannot be MPI_ANY_SOURCE"),
        }
    }

    #[inline(always)]
    fn target(&self, rank: u32) -> &Target {
        self.targets.get(rank)
    }

    fn own(&self) -> &Target {
        self.target(self.comm.rank())
    }

    #[inline(always)]
    fn rank_state(&self) -> &Rc<RankState> {
        self.comm.rank_state()
    }

    #[inline(always)]
    fn poll_now_and_then(&self) {
        self.calls.update(|calls| calls.wrapping_add(1));
        if self.calls.get().is_multiple_of(CALLS_PER_POLL) {
            std::hint::cold_path();
            self.rank_state().poll();
        }
    }

    /// Waits for a change to shared memory, which the engine does not see.
    async fn watch(&self, has_changed: impl FnMut() -> bool) {
        until(has_changed).await;
        self.rank_state().has_moved.set(true);
    }

    /// Waits for `is_ready`, but for no more than `polls`. Nobody rings when those run out, so it keeps the rank awake.
    async fn linger(&self, polls: u32, mut is_ready: impl FnMut() -> bool) {
        let mut polls = 0..polls;
        until(|| {
            let is_over = is_ready() || polls.next().is_none();
            self.rank_state().has_moved.update(|has_moved| has_moved || !is_over);
            is_over
        })
        .await;
    }
}

impl Place<'_> {
    /// The first byte of the data and the one after the last, if the type's origin is at `offset`.
    fn bounds(&self, offset: i128) -> (i128, i128) {
        let to_last = (self.count as i128 - 1) * self.datatype.extent() as i128;
        let first = offset + self.datatype.true_lb() as i128;
        (first + to_last.min(0), first + to_last.max(0) + self.datatype.true_extent() as i128)
    }
}

#[cold]
fn out_of_range(displacement: isize, rank: u32, low: i128, high: i128, size: usize) -> Error {
    let class = if displacement < 0 { Class::Disp } else { Class::RmaRange };
    let reach = format_args!("the access covers bytes {low} to {high} of a window of {size} on rank {rank}");
    Error::new(class, format_args!("target_disp is {displacement}, so {reach}"))
}
