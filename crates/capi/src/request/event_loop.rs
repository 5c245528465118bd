//! Tutti's own calls for event loops: waits with a time limit, callbacks, and a descriptor.

use std::ffi::c_void;
use std::future::poll_fn;
use std::os::fd::{AsFd, AsRawFd};
use std::task::Poll;
use std::time::Duration;

use tutti_core::{Status, next_progress};
use tutti_export::mpi;

use super::complete::{Manner, Stage, is_at, stage, survey};
use super::{DONE, Operation, Request, with};
use crate::failure::{Result, fail};
use crate::kind::{Address, ArrayMut, Callback, Decode, InOut, Index, Out, Place, StatusOut, value};
use crate::state::{GATE, rank};
use crate::{abi, errhandler, gpu};

type CompletionFn = Callback<unsafe extern "C-unwind" fn(*const abi::Status, *mut c_void)>;

/// A time limit, from a number of seconds.
struct Seconds(Duration);

value!(Seconds: f64 = |raw, name| match raw {
    _ if raw.is_nan() => fail!(ERR_ARG, "{name} is not a number"),
    _ => Ok(Seconds(Duration::try_from_secs_f64(raw.max(0.0)).unwrap_or(Duration::MAX))),
});

/// Waits until one of the requests is complete or none is pending, and returns false if `limit` passes first.
fn settles_within(limit: Seconds, handles: &[Place<Request>]) -> Result<bool> {
    let is_any_complete = || handles.iter().any(|handle| is_at(Stage::Complete, handle));
    Ok(survey(handles)?.0.is_none() || rank().wait_for(limit.0, is_any_complete))
}

#[mpi(mpich_only(MPIX_Wait_for))]
fn wait_for(request: InOut<Request>, seconds: Seconds, flag: Out<bool>, status: StatusOut) -> Result<()> {
    let is_settled = settles_within(seconds, std::slice::from_ref(request.place()))?;
    if is_settled { Manner::Test.one(request.place(), |done| flag.set(done), &status) } else { flag.give(false) }
}

#[mpi(mpich_only(MPIX_Waitany_for))]
fn wait_any_for(
    count: usize,
    array_of_requests: ArrayMut<Request>,
    seconds: Seconds,
    indx: Out<Index>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    let handles = array_of_requests.places(count)?;
    if settles_within(seconds, handles)? {
        return Manner::Test.any(handles, &indx, |done| flag.set(done), &status);
    }
    indx.set(abi::UNDEFINED);
    flag.give(false)
}

/// The library takes the request over, and gives a persistent one back by the callback.
#[mpi(mpich_only(MPIX_Request_on_complete))]
fn on_complete(request: InOut<Request>, completion_fn: CompletionFn, extra_state: Address) -> Result<()> {
    let (handle, callback) = (request.raw(), completion_fn.required()?);
    if stage(handle)? == Stage::Inactive {
        fail!(ERR_REQUEST, "request is null or inactive, so it will never complete");
    }
    let is_persistent = |operation: &mut _| matches!(operation, Operation::Core(request, _) if request.is_persistent());
    if handle == DONE || !with(handle, is_persistent)? {
        request.set(abi::REQUEST_NULL);
    }
    drop(rank().spawn_task(async move {
        // A callback that starts the next request must not run that one's callback within itself.
        next_progress().await;
        let place = Place::new(handle);
        poll_fn(|context| match is_at(Stage::Pending, &place) {
            false => Poll::Ready(()),
            true => with(handle, |operation| match operation {
                Operation::Core(request, _) | Operation::File(request, _) => request.poll_complete(context),
                Operation::Generalized(_) => Poll::Pending,
            })
            .unwrap_or(Poll::Ready(())),
        })
        .await;
        // SAFETY: a status is all integers, and this one lasts until the callback, which the user gave, has returned.
        unsafe {
            let mut status: abi::Status = std::mem::zeroed();
            let collected = StatusOut::decode((&raw mut status).cast(), "status")
                .and_then(|out| Manner::Test.collect(&place, &out));
            let collected = gpu::settle("MPI_Test", collected);
            status.error = collected
                .map_or_else(|failure| errhandler::raise("MPIX_Request_on_complete", failure, None), |()| abi::SUCCESS);
            GATE.outside(|| callback(&status, extra_state.0));
        }
        Status::EMPTY
    }));
    Ok(())
}

#[mpi(mpich_only(MPIX_Progress_fd))]
fn progress_fd(fd: Out<i32>) -> Result<()> {
    fd.give(rank().beacon()?.as_fd().as_raw_fd())
}

#[mpi(mpich_only(MPIX_Progress))]
fn progress() -> Result<()> {
    Ok(rank().rearm()?)
}
