//! Generalized requests, whose work the user does.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem;
use std::rc::Rc;

use tutti_export::mpi;

use super::{DONE, Operation, Request, with};
use crate::abi::{self, Handle};
use crate::failure::{Failure, Result, fail};
use crate::kind::{Address, Callback, Envelope, Out, StatusOut};
use crate::state::{GATE, rank, state};

type QueryFn = Callback<Query>;
type FreeFn = Callback<Free>;
type CancelFn = Callback<Cancel>;

type Query = unsafe extern "C-unwind" fn(*mut c_void, *mut abi::Status) -> i32;
type Free = unsafe extern "C-unwind" fn(*mut c_void) -> i32;
type Cancel = unsafe extern "C-unwind" fn(*mut c_void, i32) -> i32;

pub struct Generalized {
    query: Query,
    free: Free,
    cancel: Cancel,
    extra_state: Address,
    pub is_complete: Cell<bool>,
    /// The user has freed the request, and keeps a copy of its handle only to complete it.
    is_let_go: Cell<bool>,
}

/// The generalized request behind a valid handle, if it is one.
pub fn behind(handle: Handle) -> Result<Option<Rc<Generalized>>> {
    if handle == DONE {
        return Ok(None);
    }
    with(handle, |operation| if let Operation::Generalized(it) = operation { Some(it.clone()) } else { None })
}

impl Generalized {
    pub fn query(&self, status: &StatusOut) -> Result<()> {
        // SAFETY: a status is all integers.
        let mut filled: abi::Status = unsafe { mem::zeroed() };
        filled.set_envelope(Envelope::EMPTY);
        // SAFETY: the user gave this function for this request.
        let code = GATE.outside(|| unsafe { (self.query)(self.extra_state.0, &mut filled) });
        status.set(filled.envelope());
        Failure::from_callback(code, "the request's query function")
    }

    pub fn cancel(&self) -> Result<()> {
        let (cancel, complete) = (self.cancel, self.is_complete.get().into());
        // SAFETY: the user gave this function for this request.
        Failure::from_callback(
            GATE.outside(|| unsafe { cancel(self.extra_state.0, complete) }),
            "the request's cancel function",
        )
    }

    /// The user is done with the request. It ends now, or else when it is completed.
    pub fn let_go(&self, handle: Handle) -> Result<()> {
        self.is_let_go.set(true);
        self.end_if_over(handle)
    }

    fn end_if_over(&self, handle: Handle) -> Result<()> {
        if !(self.is_complete.get() && self.is_let_go.get()) || state().requests.remove(handle).is_none() {
            return Ok(());
        }
        // SAFETY: the user gave this function for this request.
        let code = GATE.outside(|| unsafe { (self.free)(self.extra_state.0) });
        Failure::from_callback(code, "the request's free function")
    }
}

#[mpi(Grequest_start)]
fn start(
    query_fn: QueryFn,
    free_fn: FreeFn,
    cancel_fn: CancelFn,
    extra_state: Address,
    request: Out<Request>,
) -> Result<()> {
    let (query, free, cancel) = (query_fn.required()?, free_fn.required()?, cancel_fn.required()?);
    let generalized =
        Generalized { query, free, cancel, extra_state, is_complete: false.into(), is_let_go: false.into() };
    request.give(state().requests.insert(Operation::Generalized(Rc::new(generalized)))?)
}

#[mpi(Grequest_complete)]
fn complete(request: Request) -> Result<()> {
    let Some(generalized) = behind(request.0)? else {
        fail!(ERR_REQUEST, "request is {:#x}, which is not a generalized request", request.0);
    };
    generalized.is_complete.set(true);
    rank().rouse();
    generalized.end_if_over(request.0)
}
