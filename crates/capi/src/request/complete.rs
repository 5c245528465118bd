//! Waiting for requests and testing them: one, any, all or some.

use tutti_export::mpi;

use super::{DONE, Operation, Request, generalized, with};
use crate::abi::{self, Handle};
use crate::error_code;
use crate::failure::{Failure, Result};
use crate::kind::{Array, ArrayMut, Envelope, InOut, Index, Out, Place, StatusOut, StatusesOut};
use crate::state::{rank, state};

type Handles<'a> = &'a [Place<Request>];

/// How a call treats its requests.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Wait,
    Test,
    /// Tests, and leaves the requests as they are.
    Peek,
}

use Manner::{Peek, Test, Wait};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Null, or persistent and not started.
    Inactive,
    Pending,
    Complete,
}

#[inline(always)]
pub(super) fn stage(handle: Handle) -> Result<Stage> {
    let of = |is_complete| if is_complete { Stage::Complete } else { Stage::Pending };
    match handle {
        abi::REQUEST_NULL => Ok(Stage::Inactive),
        DONE => Ok(Stage::Complete),
        _ => with(handle, |operation| match operation {
            Operation::Core(request, _) if !request.is_active() => Stage::Inactive,
            // Collecting it gives the error.
            Operation::Core(request, _) => of(request.is_complete() || request.is_interrupted()),
            Operation::File(request, _) => of(request.is_complete()),
            Operation::Generalized(generalized) => of(generalized.is_complete.get()),
        }),
    }
}

/// A handle that another thread has freed counts as complete, so that collecting it reports the mistake.
#[inline(always)]
pub(super) fn is_at(wanted: Stage, handle: &Place<Request>) -> bool {
    stage(handle.get()).unwrap_or(Stage::Complete) == wanted
}

/// Ends a send or receive, if it is complete and has gone well.
#[inline(always)]
fn collect_plain(handle: &Place<Request>, status: &StatusOut) -> bool {
    let envelope = if handle.get() == DONE {
        Some(Envelope::EMPTY)
    } else {
        state().requests.end_if(
            handle.get(),
            #[inline(always)]
            |operation| match operation {
                Operation::Core(request, comm) => {
                    request.conclude().map(|status| Envelope::from(&status)).inspect(|_| drop(comm.take()))
                }
                _ => None,
            },
        )
    };
    envelope.inspect(|_| handle.set(abi::REQUEST_NULL)).map(|envelope| status.set(envelope)).is_some()
}

/// The same for a persistent one, which keeps its handle.
#[inline(always)]
fn collect_persistent(handle: &Place<Request>, status: &StatusOut) -> bool {
    let conclude = |operation: &mut _| match operation {
        Operation::Core(request, _) => request.conclude_persistent().map(|status| Envelope::from(&status)),
        _ => None,
    };
    state().requests.with(handle.get(), conclude).flatten().map(|envelope| status.set(envelope)).is_some()
}

/// Checks every handle, and finds the first that is pending and the first that is complete.
#[inline(always)]
pub(super) fn survey(handles: Handles) -> Result<(Option<usize>, Option<usize>)> {
    let (mut pending, mut complete) = (None, None);
    for (index, handle) in handles.iter().enumerate() {
        match stage(handle.get())? {
            Stage::Inactive => {}
            Stage::Pending => pending = pending.or(Some(index)),
            Stage::Complete => complete = complete.or(Some(index)),
        }
    }
    Ok((pending, complete))
}

impl Manner {
    /// Makes as much progress as this manner allows, and returns whether `is_done` then.
    #[inline(always)]
    fn progress(self, mut is_done: impl FnMut() -> bool) -> bool {
        if self == Wait {
            rank().wait_until(is_done);
            return true;
        }
        rank().poll();
        is_done()
    }

    /// Whether none of the requests is pending.
    #[inline(always)]
    fn settle_all(self, handles: Handles) -> bool {
        let mut rest = handles;
        let mut is_settled = || {
            rest = &rest[rest.iter().take_while(|handle| !is_at(Stage::Pending, handle)).count()..];
            rest.is_empty()
        };
        is_settled() || self.progress(is_settled)
    }

    /// The first request that is complete, or else whether any is active.
    #[inline(always)]
    fn settle_any(self, handles: Handles) -> Result<Result<usize, Stage>> {
        let (pending, mut complete) = survey(handles)?;
        if pending.is_some() && complete.is_none() {
            self.progress(|| {
                complete = handles.iter().position(|handle| is_at(Stage::Complete, handle));
                complete.is_some()
            });
        }
        Ok(complete.ok_or(if pending.is_some() { Stage::Pending } else { Stage::Inactive }))
    }

    /// Gives the status and the error of a request, once it is not pending. Unless this only peeks, the request ends.
    #[inline(always)]
    pub(super) fn collect(self, handle: &Place<Request>, status: &StatusOut) -> Result<()> {
        if self != Peek && collect_plain(handle, status) { Ok(()) } else { self.collect_in_place(handle, status) }
    }

    /// Collects any but a send or receive that has already gone well.
    #[inline(never)]
    fn collect_in_place(self, handle: &Place<Request>, status: &StatusOut) -> Result<()> {
        if self == Peek {
            return self.collect_unusual(handle, status);
        }
        let message =
            |operation: &mut _| if let Operation::Core(request, _) = operation { request.message() } else { None };
        if let Some(message) = state().requests.with(handle.get(), message).flatten() {
            message.wait(rank());
        }
        if collect_plain(handle, status) || collect_persistent(handle, status) {
            return Ok(());
        }
        self.collect_unusual(handle, status)
    }

    #[inline(never)]
    fn collect_unusual(self, handle: &Place<Request>, status: &StatusOut) -> Result<()> {
        rank().wait_until(|| !is_at(Stage::Pending, handle));
        let raw = handle.get();
        if raw == DONE || stage(raw)? == Stage::Inactive {
            status.set_empty();
            return Ok(());
        }
        if let Some(generalized) = generalized::behind(raw)? {
            let queried = generalized.query(status);
            if self == Peek {
                return queried;
            }
            handle.set(abi::REQUEST_NULL);
            return queried.and(generalized.let_go(raw));
        }
        let (collected, ends) = with(raw, |operation| match operation {
            Operation::Core(request, comm) if request.is_interrupted() => {
                (Err(Failure::from(tutti_core::Request::interruption()).on(comm.as_ref())), false)
            }
            Operation::Core(request, comm) => {
                let outcome = if self == Peek { request.status() } else { request.finish() };
                (status.give(outcome).map_err(|failure| failure.on(comm.as_ref())), !request.is_persistent())
            }
            Operation::File(request, file) => {
                (status.give(request.status()).map_err(|failure| failure.on_file(file)), true)
            }
            Operation::Generalized(_) => (Ok(()), false),
        })?;
        if ends && self != Peek {
            state().requests.remove(raw);
            handle.set(abi::REQUEST_NULL);
        }
        collected
    }

    /// Collects requests, each with its index, into statuses that also take their errors.
    #[inline(always)]
    fn collect_each<'a>(
        self,
        requests: impl Iterator<Item = (usize, &'a Place<Request>)>,
        statuses: impl Iterator<Item = StatusOut>,
    ) -> Result<()> {
        let mut first = None;
        for ((index, handle), status) in requests.zip(statuses) {
            match self.collect(handle, &status) {
                Ok(()) => status.set_error(abi::SUCCESS),
                Err(failure) => {
                    let summary = in_status(index, failure, &status);
                    first.get_or_insert(summary);
                }
            }
        }
        first.map_or(Ok(()), Err)
    }

    #[inline(always)]
    pub(super) fn one(self, handle: &Place<Request>, flag: impl FnOnce(bool), status: &StatusOut) -> Result<()> {
        let is_settled =
            self == Wait || stage(handle.get())? != Stage::Pending || self.progress(|| !is_at(Stage::Pending, handle));
        flag(is_settled);
        if is_settled { self.collect(handle, status) } else { Ok(()) }
    }

    #[inline(always)]
    fn all(self, handles: Handles, flag: impl FnOnce(bool), statuses: &StatusesOut) -> Result<()> {
        let statuses = statuses.places(handles.len())?;
        let made = handles.iter().map(Place::get).filter(|&handle| handle != abi::REQUEST_NULL && handle != DONE);
        state().requests.check(made, "request")?;
        // A wait settles each request as it collects it.
        let is_settled = self == Wait || self.settle_all(handles);
        flag(is_settled);
        if is_settled { self.collect_each(handles.iter().enumerate(), statuses) } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn any(
        self,
        handles: Handles,
        index: &Out<Index>,
        flag: impl FnOnce(bool),
        status: &StatusOut,
    ) -> Result<()> {
        let found = self.settle_any(handles)?;
        flag(found != Err(Stage::Pending));
        index.set(found.map_or(abi::UNDEFINED, |index| index as i32));
        match found {
            Ok(index) => return self.collect(&handles[index], status),
            Err(Stage::Inactive) => status.set_empty(),
            Err(_) => {}
        }
        Ok(())
    }

    fn some(
        self,
        handles: Handles,
        outcount: &Out<i32>,
        indices: &ArrayMut<Index>,
        statuses: &StatusesOut,
    ) -> Result<()> {
        let (indices, statuses) = (indices.places(handles.len())?, statuses.places(handles.len())?);
        let first = match self.settle_any(handles)? {
            Ok(first) => first,
            Err(stage) => return outcount.give(if stage == Stage::Inactive { abi::UNDEFINED } else { 0 }),
        };
        outcount.set(0);
        let complete = handles.iter().enumerate().skip(first).filter(|(_, handle)| is_at(Stage::Complete, handle));
        let listed = complete.zip(indices).map(|(request, place)| {
            place.set(request.0 as i32);
            outcount.set(outcount.raw() + 1);
            request
        });
        self.collect_each(listed, statuses)
    }
}

/// The error of a call in which the request at `index` has failed. Its own error goes into `status`.
#[cold]
fn in_status(index: usize, mut failure: Failure, status: &StatusOut) -> Failure {
    let details = &mut *failure.0;
    let message = format!("array_of_requests[{index}]: {}", details.message);
    status.set_error(error_code::issue(details.code, &message));
    details.message = format!("{} in {message}", error_code::class_name(details.code));
    details.code = abi::ERR_IN_STATUS;
    failure
}

#[mpi(Wait)]
fn wait(request: InOut<Request>, status: StatusOut) -> Result<()> {
    Wait.one(request.place(), drop, &status)
}

#[mpi(Test)]
fn test(request: InOut<Request>, flag: Out<bool>, status: StatusOut) -> Result<()> {
    Test.one(request.place(), |done| flag.set(done), &status)
}

#[mpi(Request_get_status)]
fn peek(request: Request, flag: Out<bool>, status: StatusOut) -> Result<()> {
    Peek.one(&Place::new(request.0), |done| flag.set(done), &status)
}

#[mpi(Waitall)]
fn wait_all(count: usize, array_of_requests: ArrayMut<Request>, array_of_statuses: StatusesOut) -> Result<()> {
    Wait.all(array_of_requests.places(count)?, drop, &array_of_statuses)
}

#[mpi(Testall)]
fn test_all(
    count: usize,
    array_of_requests: ArrayMut<Request>,
    flag: Out<bool>,
    array_of_statuses: StatusesOut,
) -> Result<()> {
    Test.all(array_of_requests.places(count)?, |done| flag.set(done), &array_of_statuses)
}

#[mpi(Request_get_status_all)]
fn peek_all(
    count: usize,
    array_of_requests: Array<Request>,
    flag: Out<bool>,
    array_of_statuses: StatusesOut,
) -> Result<()> {
    Peek.all(array_of_requests.places(count)?, |done| flag.set(done), &array_of_statuses)
}

// The standard's `index` is a function of the C library, so the header says `indx`.
#[mpi(Waitany)]
fn wait_any(count: usize, array_of_requests: ArrayMut<Request>, indx: Out<Index>, status: StatusOut) -> Result<()> {
    Wait.any(array_of_requests.places(count)?, &indx, drop, &status)
}

#[mpi(Testany)]
fn test_any(
    count: usize,
    array_of_requests: ArrayMut<Request>,
    indx: Out<Index>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    Test.any(array_of_requests.places(count)?, &indx, |done| flag.set(done), &status)
}

#[mpi(Request_get_status_any)]
fn peek_any(
    count: usize,
    array_of_requests: Array<Request>,
    indx: Out<Index>,
    flag: Out<bool>,
    status: StatusOut,
) -> Result<()> {
    Peek.any(array_of_requests.places(count)?, &indx, |done| flag.set(done), &status)
}

#[mpi(Waitsome(Wait), Testsome(Test))]
fn complete_some(
    manner: Manner,
    incount: usize,
    array_of_requests: ArrayMut<Request>,
    outcount: Out<i32>,
    array_of_indices: ArrayMut<Index>,
    array_of_statuses: StatusesOut,
) -> Result<()> {
    manner.some(array_of_requests.places(incount)?, &outcount, &array_of_indices, &array_of_statuses)
}

#[mpi(Request_get_status_some)]
fn peek_some(
    incount: usize,
    array_of_requests: Array<Request>,
    outcount: Out<i32>,
    array_of_indices: ArrayMut<Index>,
    array_of_statuses: StatusesOut,
) -> Result<()> {
    Peek.some(array_of_requests.places(incount)?, &outcount, &array_of_indices, &array_of_statuses)
}
