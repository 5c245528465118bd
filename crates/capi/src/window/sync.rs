//! The synchronisation of windows.

use tutti_core::rma::Completion::{self, Origin, Target};
use tutti_core::rma::{LockKind, Promises};
use tutti_export::mpi;

use super::Win;
use crate::abi;
use crate::failure::{Result, refuse};
use crate::group::Group;
use crate::kind::{Dest, Out, value};
use crate::state;

/// A set of `MPI_MODE_*` promises. Tutti gains only from those that it looks at.
struct Assertions(i32);

const ALL_ASSERTIONS: i32 =
    abi::MODE_NOCHECK | abi::MODE_NOSTORE | abi::MODE_NOPUT | abi::MODE_NOPRECEDE | abi::MODE_NOSUCCEED;

value!(Assertions: i32 = |raw, name| match raw & !ALL_ASSERTIONS {
    0 => Ok(Assertions(raw)),
    _ => Err(refuse(abi::ERR_ASSERT, name, raw.into(), "which is not made of the MPI_MODE_ values for windows")),
});

impl Assertions {
    fn has(&self, mode: i32) -> bool {
        self.0 & mode != 0
    }
}

type LockType = LockKind;

value!(LockType: i32 = |raw, name| match raw {
    abi::LOCK_SHARED => Ok(LockKind::Shared),
    abi::LOCK_EXCLUSIVE => Ok(LockKind::Exclusive),
    _ => Err(refuse(abi::ERR_LOCKTYPE, name, raw.into(), "and not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE")),
});

#[inline(always)]
fn wait_for(work: impl Future<Output = tutti_core::Result<()>>) -> Result<()> {
    Ok(state::rank().block_on(work)?)
}

#[mpi(Win_fence)]
fn fence(assert: Assertions, win: Win) -> Result<()> {
    let [no_precede, no_succeed, no_put] =
        [abi::MODE_NOPRECEDE, abi::MODE_NOSUCCEED, abi::MODE_NOPUT].map(|mode| assert.has(mode));
    wait_for(win.core.fence(Promises { no_precede, no_succeed, no_put }))
}

#[mpi(Win_post)]
#[expect(unused_variables, reason = "no assertion would save any work")]
fn post(group: Group, assert: Assertions, win: Win) -> Result<()> {
    Ok(win.core.post(&group)?)
}

#[mpi(Win_start)]
#[expect(unused_variables, reason = "no assertion would save any work")]
fn start(group: Group, assert: Assertions, win: Win) -> Result<()> {
    wait_for(win.core.start(&group))
}

#[mpi(Win_complete)]
fn complete(win: Win) -> Result<()> {
    wait_for(win.core.complete())
}

#[mpi(Win_wait)]
fn wait(win: Win) -> Result<()> {
    wait_for(win.core.wait())
}

#[mpi(Win_test)]
fn test(win: Win, flag: Out<bool>) -> Result<()> {
    state::rank().poll();
    flag.give(win.core.test()?)
}

#[mpi(fast_path(Win_lock))]
fn lock(lock_type: LockType, rank: Dest, assert: Assertions, win: Win) -> Result<()> {
    wait_for(win.core.lock(lock_type, rank, assert.has(abi::MODE_NOCHECK)))
}

#[mpi(Win_lock_all)]
fn lock_all(assert: Assertions, win: Win) -> Result<()> {
    wait_for(win.core.lock_all(assert.has(abi::MODE_NOCHECK)))
}

/// A loop of lock and unlock may be waiting for another rank, which needs progress here or this rank's core.
#[mpi(fast_path(Win_unlock))]
fn unlock(rank: Dest, win: Win) -> Result<()> {
    wait_for(win.core.unlock(rank)).inspect(|()| state::rank().poll())
}

#[mpi(Win_unlock_all)]
fn unlock_all(win: Win) -> Result<()> {
    wait_for(win.core.unlock_all()).inspect(|()| state::rank().poll())
}

#[mpi(fast_path(Win_flush(Target)), Win_flush_local(Origin))]
fn flush(completion: Completion, rank: Dest, win: Win) -> Result<()> {
    Ok(win.core.flush_now(Some(rank), completion)?)
}

#[mpi(Win_flush_all(Target), Win_flush_local_all(Origin))]
fn flush_all(completion: Completion, win: Win) -> Result<()> {
    Ok(win.core.flush_now(None, completion)?)
}

#[mpi(Win_sync)]
fn sync(win: Win) -> Result<()> {
    win.core.sync();
    Ok(())
}
