//! Under `TUTTI_CHECK`: the operations that a rank has issued and not completed, and what is wrong with them.
//!
//! Conflicts between one origin's accesses are sought in every kind of epoch, and those between origins at fences.

use std::cell::RefCell;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use tutti_datatype::{Basic, Datatype, Op};

use super::action::{Action, Rule};
use super::active::Promises;
use super::{Completion, Epoch, Window};
use crate::coll::Call;
use crate::{Buffer, Result, fail};

/// No more runs of bytes than this are remembered for one target.
const MOST_ACCESSES: usize = 100_000;
const WRITES: u32 = 1;
const ATOMIC: u32 = 2;

/// A run of bytes in a target's window.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Access {
    start: usize,
    end: usize,
    origin: u32,
    /// [`WRITES`] and [`ATOMIC`].
    kind: u32,
}

/// What is pending at one target.
#[derive(Default)]
struct Pending {
    /// Those that fetch are apart, since they have been carried out once their results have come.
    fetches: Vec<Access>,
    stores: Vec<Access>,
    /// The origin's buffers, with their checksums.
    buffers: Vec<(Buffer, u64)>,
    /// How many fetches and buffers there were before the latest operation.
    earlier: (usize, usize),
}

#[derive(Default)]
pub(super) struct Audit {
    targets: FxHashMap<u32, Pending>,
    /// Whether the latest fence had `MPI_MODE_NOPUT`.
    expects_no_put: bool,
}

fn find_conflict(mut accesses: Vec<Access>, target: u32) -> Result<()> {
    let name = |access: Access| ["gets", "puts", "fetches", "accumulates"][access.kind as usize];
    accesses.sort_unstable_by_key(|access| (access.start, access.origin, access.kind));
    // Of each kind, the one that reaches furthest.
    let mut furthest = [Access::zeroed(); 4];
    for access in accesses {
        let conflicts =
            |other: &&Access| (other.kind | access.kind) & WRITES != 0 && other.kind & access.kind & ATOMIC == 0;
        if let Some(&other) = furthest.iter().filter(conflicts).find(|other| other.end > access.start) {
            let (both, byte) =
                ([other, access].map(|it| format!("rank {} {}", it.origin, name(it))).join(" and "), access.start);
            fail!(RmaConflict, "{both} byte {byte} of the window of rank {target} in one epoch, with no flush between");
        }
        let known = &mut furthest[access.kind as usize];
        *known = if access.end > known.end { access } else { *known };
    }
    Ok(())
}

/// Holds the types of an operation against each other, and against what it does.
#[cold]
pub(super) fn check_types(action: &Action, target_type: &Datatype) -> Result<()> {
    if let Rule::Combine(op, element) = action.rule
        && op.is_extension_on(element)
    {
        fail!(Op, "op is {}, which the standard does not define for {}", op.name(), element.name());
    }
    for buffer in [&action.operand, &action.result] {
        if buffer.digest().zip(target_type.digest(buffer.len())).is_some_and(|(ours, theirs)| ours != theirs) {
            let [ours, theirs] = [buffer.datatype(), Some(target_type)]
                .map(|it| it.and_then(Datatype::element).map_or("mixed elements", Basic::name));
            fail!(Type, "the origin is made of {ours}, but the target of {theirs}");
        }
    }
    Ok(())
}

impl Window {
    fn audit(&self) -> Option<&RefCell<Audit>> {
        self.audit.as_deref()
    }

    /// For an operation that has just been issued.
    #[cold]
    pub(super) fn remember(&self, rank: u32, action: &Action, memory: &Buffer) {
        let Some(mut audit) = self.audit().map(RefCell::borrow_mut) else { return };
        let Pending { fetches, stores, buffers, earlier } = audit.targets.entry(rank).or_default();
        *earlier = (fetches.len(), buffers.len());
        let writes = !action.operand.is_empty() && !matches!(action.rule, Rule::Combine(Op::NoOp, _));
        let kind = (u32::from(writes) * WRITES) | (u32::from(action.is_atomic()) * ATOMIC);
        let (base, origin) = (self.target(rank).base as usize, self.comm.rank());
        let access = |[at, len]: [usize; 2]| Access { start: at - base, end: at - base + len, origin, kind };
        let list = if action.result.is_empty() { stores } else { fetches };
        list.extend(memory.runs().map(access).take(MOST_ACCESSES - list.len()));
        // A result that has yet to come will change its buffer.
        let watched = [Some(&action.operand), Some(&action.result).filter(|_| self.outbox.is_empty())];
        let watched = watched.into_iter().flatten().filter(|buffer| !buffer.is_empty());
        buffers.extend(watched.map(|buffer| (buffer.clone(), buffer.checksum())).take(MOST_ACCESSES - buffers.len()));
    }

    /// The latest operation on `rank` has a request, whose end frees its buffers.
    #[cold]
    pub(super) fn forget_latest(&self, rank: u32) {
        let Some(mut audit) = self.audit().map(RefCell::borrow_mut) else { return };
        if let Some(Pending { fetches, buffers, earlier, .. }) = audit.targets.get_mut(&rank) {
            fetches.truncate(earlier.0);
            buffers.truncate(earlier.1);
        }
    }

    /// Forgets what a call is about to complete, on the rank in `scope` or on all, and gives its verdict on that.
    #[inline(always)]
    pub(super) fn review(&self, scope: Option<u32>, completion: Completion) -> Result<()> {
        self.audit().map_or(Ok(()), |audit| audit.borrow_mut().review(scope, completion))
    }

    /// Fails if operations have followed a fence, and no other fence has followed them.
    pub(super) fn check_no_fenced_work(&self) -> Result<()> {
        if self.epoch.get() == Epoch::Fence && self.audit().is_some_and(|audit| audit.borrow().has_work()) {
            fail!(RmaSync, "operations have been issued since the last fence: call MPI_Win_fence first");
        }
        Ok(())
    }

    /// The verdict on this rank's part in the epoch that a fence is about to end, and its accesses for each target.
    pub(super) fn review_own_part(&self, promises: Promises) -> Option<(Result<()>, FencedWork)> {
        let mut audit = self.audit()?.borrow_mut();
        let mut lists = vec![Vec::new(); self.comm.size() as usize];
        audit.targets.iter().for_each(|(&rank, it)| lists[rank as usize] = [&it.fetches[..], &it.stores].concat());
        let work = FencedWork { lists, expects_no_put: std::mem::replace(&mut audit.expects_no_put, promises.no_put) };
        let is_false = promises.no_precede && audit.has_work();
        let verdict = audit.review(None, Completion::Target).and_then(|()| match is_false {
            true => fail!(
                RmaSync,
                "assert has MPI_MODE_NOPRECEDE, but this rank has issued operations since the last fence"
            ),
            false => Ok(()),
        });
        Some((verdict, work))
    }

    /// Collective. Each target looks at all that was done to it.
    pub(super) async fn review_together(&self, work: FencedWork, promises: Promises) -> Result<()> {
        if !self.comm.may_compare() {
            return Ok(());
        }
        let incoming = Call::next(&self.comm).perform(async |call| call.alltoall_lists(&work.lists).await).await?;
        let Promises { no_precede, no_succeed, .. } = promises;
        let anyone = self.comm.maxima([no_precede, !no_precede, no_succeed, !no_succeed].map(u64::from)).await?;
        if let Some((name, _)) =
            ["NOPRECEDE", "NOSUCCEED"].iter().zip(anyone.chunks(2)).find(|(_, both)| *both == [1, 1])
        {
            fail!(NotSame, "assert has MPI_MODE_{name} on some ranks, and must then have it on all");
        }
        if let Some(put) = incoming.iter().find(|access| work.expects_no_put && access.kind & WRITES != 0) {
            fail!(
                RmaSync,
                "the last fence had MPI_MODE_NOPUT, but rank {} has since written to this window",
                put.origin
            );
        }
        find_conflict(incoming, self.comm.rank())
    }
}

/// What a rank brings to a fence.
pub(super) struct FencedWork {
    lists: Vec<Vec<Access>>,
    expects_no_put: bool,
}

impl Audit {
    fn has_work(&self) -> bool {
        self.targets.values().any(|pending| !pending.fetches.is_empty() || !pending.stores.is_empty())
    }

    #[cold]
    fn review(&mut self, scope: Option<u32>, completion: Completion) -> Result<()> {
        let mut verdict = Ok(());
        for rank in scope.map_or_else(|| Vec::from_iter(self.targets.keys().copied()), |rank| vec![rank]) {
            let Some(Pending { fetches, stores, buffers, .. }) = self.targets.remove(&rank) else { continue };
            if buffers.iter().any(|(buffer, sum)| buffer.checksum() != *sum) {
                let message = format_args!(
                    "a buffer of an operation on rank {rank} was changed before the operation was complete"
                );
                verdict = verdict.and(Err(crate::Error::new(crate::Class::Buffer, message)));
            }
            match completion {
                Completion::Origin => _ = self.targets.insert(rank, Pending { stores, ..Pending::default() }),
                Completion::Target => verdict = verdict.and(find_conflict([fetches, stores].concat(), rank)),
            }
        }
        verdict
    }
}
