//! User-level failure mitigation, the extension that MPICH and Open MPI have.

use tutti_core::Status;
use tutti_export::mpi;

use crate::comm::Comm;
use crate::failure::Result;
use crate::group::{self, Group};
use crate::kind::{InOut, Out};
use crate::request::Request;
use crate::state::rank;

#[mpi(native(MPIX_Comm_revoke))]
fn revoke(comm: Comm) -> Result<()> {
    comm.core.revoke();
    Ok(())
}

#[mpi(native(MPIX_Comm_is_revoked))]
fn is_revoked(comm: Comm, flag: Out<bool>) -> Result<()> {
    rank().poll();
    flag.give(comm.core.is_revoked())
}

#[mpi(native(MPIX_Comm_get_failed))]
fn get_failed(comm: Comm, failedgrp: Out<Group>) -> Result<()> {
    rank().poll();
    failedgrp.give(group::insert(comm.core.failed(), comm.core.session())?)
}

#[mpi(native(MPIX_Comm_ack_failed))]
fn ack_failed(comm: Comm, num_to_ack: usize, num_acked: Out<i32>) -> Result<()> {
    num_acked.give(comm.core.acknowledge(num_to_ack) as i32)
}

#[mpi(native(MPIX_Comm_failure_ack))]
fn failure_ack(comm: Comm) -> Result<()> {
    comm.core.acknowledge(usize::MAX);
    Ok(())
}

#[mpi(native(MPIX_Comm_failure_get_acked))]
fn failure_get_acked(comm: Comm, failedgrp: Out<Group>) -> Result<()> {
    failedgrp.give(group::insert(comm.core.acknowledged(), comm.core.session())?)
}

/// The caller of the procedure keeps the flag until the operation is complete.
fn agreeing(comm: &Comm, flag: InOut<i32>) -> impl Future<Output = tutti_core::Result<()>> + use<> {
    let agreement = comm.core.agree(flag.raw());
    async move {
        let (agreed, outcome) = agreement.await;
        flag.set(agreed);
        outcome
    }
}

#[mpi(native(MPIX_Comm_agree))]
fn agree(comm: Comm, flag: InOut<i32>) -> Result<()> {
    Ok(rank().block_on(agreeing(&comm, flag))?)
}

#[mpi(native(MPIX_Comm_iagree))]
fn iagree(comm: Comm, flag: InOut<i32>, request: Out<Request>) -> Result<()> {
    let work = agreeing(&comm, flag);
    request.track(rank().spawn_task(async { Status::from(work.await) }), Some(comm))
}

/// The same holds for `newcomm`.
fn shrinking(comm: &Comm, newcomm: Out<Comm>) -> impl Future<Output = Result<()>> + use<> {
    let (survivors, comm) = (comm.core.shrink(), comm.clone());
    async move { newcomm.give(comm.child(survivors.await)?) }
}

#[mpi(native(MPIX_Comm_shrink))]
fn shrink(comm: Comm, newcomm: Out<Comm>) -> Result<()> {
    rank().block_on(shrinking(&comm, newcomm))
}

#[mpi(native(MPIX_Comm_ishrink))]
fn ishrink(comm: Comm, newcomm: Out<Comm>, request: Out<Request>) -> Result<()> {
    let work = shrinking(&comm, newcomm);
    let task = rank().spawn_task(async { Status::from(work.await.map_err(|failure| failure.to_core())) });
    request.track(task, Some(comm))
}
