//! Agreement, from the fault-tolerance extension that MPICH has.

use tutti_core::Buffer;
use tutti_export::mpi;

use crate::comm::Comm;
use crate::failure::Result;
use crate::kind::{InOut, Out};
use crate::request::Request;
use crate::state::rank;

fn start(comm: &Comm, flag: &InOut<i32>) -> tutti_core::Request {
    // SAFETY: the caller of the procedure keeps the flag until the operation is complete.
    comm.core.agree(unsafe { Buffer::bytes(flag.cell().as_ptr().cast(), size_of::<i32>()) })
}

#[mpi(mpich_only(MPIX_Comm_agree))]
fn agree(comm: Comm, flag: InOut<i32>) -> Result<()> {
    Ok(rank().block_on(start(&comm, &flag)).into_result().map(drop)?)
}

#[mpi(mpich_only(MPIX_Comm_iagree))]
fn iagree(comm: Comm, flag: InOut<i32>, request: Out<Request>) -> Result<()> {
    request.track(start(&comm, &flag), Some(comm))
}
