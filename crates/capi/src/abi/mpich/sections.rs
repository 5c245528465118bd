//! What the Fortran library needs for array sections. Programs do not call these functions.

use std::ffi::{c_char, c_void};
use std::rc::Rc;
use std::slice;

use tutti_datatype::Section;

use crate::abi::{self, Handle};
use crate::datatype::{self, Committed};
use crate::failure::{Failure, Result};
use crate::kind::{Value, non_negative};
use crate::request::Operation;
use crate::state::{GATE, rank, require_running, state};

/// # Safety
/// `text` must end with a zero, and outlive the result.
unsafe fn string<'a>(text: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    unsafe { std::ffi::CStr::from_ptr(text) }.to_str().unwrap_or_default()
}

/// Raises the error of `call` whose buffer is a section with gaps, where it cannot be one.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn tutti_fortran_refuse_section(call: *const c_char, origin: Handle) -> i32 {
    let _held = GATE.enter();
    let failure = Failure::new(abi::ERR_BUFFER, "the buffer is an array section that is not contiguous".into());
    // SAFETY: the Fortran library passes the name of a procedure.
    crate::errhandler::raise(unsafe { string(call) }, failure, Some(origin))
}

/// Replaces `datatype` by a new committed type, one element of which is `count` of the old in a [`Section`].
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn tutti_fortran_section_type(
    call: *const c_char,
    origin: Handle,
    run: usize,
    axes: *const [isize; 2],
    rank: usize,
    count: i64,
    datatype: &mut Handle,
) -> i32 {
    let _held = GATE.enter();
    // SAFETY: the Fortran library passes the name of a procedure, and `rank` axes.
    let (call, section) = unsafe { (string(call), Section { run, axes: slice::from_raw_parts(axes, rank) }) };
    let mut replace = || -> Result<()> {
        require_running()?;
        let (count, old) = (non_negative(abi::ERR_COUNT, "count", count)?, Committed::from_c(*datatype, "datatype")?);
        *datatype = datatype::handle_of(&section.datatype(count, &old)?)?;
        Ok(())
    };
    replace().map_or_else(|failure| crate::errhandler::raise(call, failure, Some(origin)), |()| abi::SUCCESS)
}

type Step = unsafe extern "C" fn(*mut c_void);

/// The Fortran library's contiguous copy of a section.
struct Staging {
    copy: *mut c_void,
    free: Step,
}

impl Drop for Staging {
    fn drop(&mut self) {
        // SAFETY: the Fortran library gave this function for this copy.
        unsafe { (self.free)(self.copy) }
    }
}

/// Gives `copy` to the new request of a collective, which calls `fill` whenever it is started again, `drain` whenever
/// it completes, and `free` at its end.
#[unsafe(no_mangle)]
unsafe extern "C" fn tutti_fortran_stage(request: Handle, copy: *mut c_void, fill: Step, drain: Step, free: Step) {
    let _held = GATE.enter();
    let staging = Rc::new(Staging { copy, free });
    let step = |step: Step| {
        let staging = staging.clone();
        // SAFETY: the Fortran library gave this function for this copy.
        move || unsafe { step(staging.copy) }
    };
    bracket(request, step(fill), step(drain));
}

/// Applies [`tutti_core::Request::bracket`] to a request that a collective has just made.
fn bracket(request: Handle, before: impl Fn() + 'static, after: impl Fn() + Clone + 'static) {
    let swap = |new| {
        state().requests.with(request, |operation| match operation {
            Operation::Core(request, _) => std::mem::replace(request, new),
            _ => new,
        })
    };
    match swap(tutti_core::Request::SENT) {
        Some(request) => _ = swap(request.bracket(rank(), before, after)),
        None => after(),
    }
}
