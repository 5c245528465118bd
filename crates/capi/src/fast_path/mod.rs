//! The fast path: the commonest calls with the plainest arguments, in half the instructions of their general forms.
//!
//! Each function takes a procedure's arguments as C passed them. It gives `None`, with nothing done, for anything
//! unusual, errors included, and the general form then takes over.

pub mod collective;

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::rc::Rc;

use tutti_core::rma::{LockKind, Span};
use tutti_core::{Buffer, Peer};
use tutti_datatype::Basic;

use crate::abi::{self, Handle};
use crate::comm::{Comm, CommObject};
use crate::kind::{Decode, Out, StatusOut};
use crate::op::predefined;
use crate::request::Request;
use crate::state::{GATE, State, any_state};

/// The predefined types that have no padding, and their sizes, by [`abi::predefined_index`].
struct PlainTypes([(Handle, Basic, u8); 256]);

static PLAIN_TYPES: PlainTypes = {
    // A place that is not filled keeps a handle which belongs elsewhere, and so matches nothing.
    let mut types = [(abi::BYTE, Basic::Byte, 1); 256];
    let mut next = 0;
    while next < abi::DATATYPES.len() * Basic::ALL.len() {
        let ((name, handle), basic) = (abi::DATATYPES[next / Basic::ALL.len()], Basic::ALL[next % Basic::ALL.len()]);
        if name.eq_ignore_ascii_case(basic.name()) && basic.is_plain() {
            types[abi::predefined_index(handle)] = (handle, basic, basic.size() as u8);
        }
        next += 1;
    }
    PlainTypes(types)
};

impl PlainTypes {
    #[inline(always)]
    fn find(&self, datatype: Handle) -> Option<(Basic, u8)> {
        let (handle, basic, size) = self.0[abi::predefined_index(datatype)];
        (handle == datatype).then_some((basic, size))
    }

    /// The element and the length in bytes.
    #[inline(always)]
    fn measure(&self, count: i64, datatype: Handle) -> Option<(Basic, usize)> {
        let (basic, size) = self.find(datatype)?;
        Some((basic, u32::try_from(count).ok()? as usize * usize::from(size)))
    }
}

/// Whether calls may take the fast path.
#[derive(Default)]
pub struct Permit {
    is_outright: Cell<bool>,
    /// It holds until the program loads the CUDA driver.
    is_provisional: Cell<bool>,
}

impl Permit {
    pub fn set(&self, is_given: bool) {
        self.is_outright.set(is_given && !crate::gpu::is_watched());
        self.is_provisional.set(is_given && crate::gpu::is_watched());
    }

    #[inline(always)]
    fn is_given(&self) -> bool {
        self.is_outright.get() || self.still_holds()
    }

    #[cold]
    #[inline(never)]
    fn still_holds(&self) -> bool {
        self.is_provisional.update(|holds| holds && !tutti_cuda::is_loaded());
        self.is_provisional.get()
    }
}

/// Runs `call` inside the gate, if the library is running and nothing watches its calls.
#[inline(always)]
pub fn attempt(call: impl FnOnce(&'static State) -> Option<()>) -> Option<i32> {
    let _held = GATE.enter();
    any_state().filter(|state| state.fast_path.is_given()).and_then(call).map(|()| abi::SUCCESS)
}

/// Programs ask for the sizes of predefined types in their inner loops, so this needs no gate.
#[inline(always)]
#[allow(non_snake_case, reason = "the standard fixes the name")]
pub unsafe fn Type_size<T: From<u8>>(datatype: Handle, size: *mut T) -> Option<()> {
    let (_, bytes) = PLAIN_TYPES.find(datatype)?;
    // SAFETY: the caller of the procedure vouches for the pointer.
    unsafe { size.as_mut() }.map(|size| *size = bytes.into())
}

#[inline(always)]
fn address(raw: *mut c_void) -> Option<*mut u8> {
    (!raw.is_null() && raw as isize != abi::IN_PLACE).then_some(raw.cast())
}

#[inline(always)]
fn natural(raw: i32) -> Option<u32> {
    raw.try_into().ok()
}

/// The communicator of the latest fast call, which the table of communicators keeps alive.
#[derive(Default)]
pub struct LatestComm(Cell<Option<(Handle, NonNull<CommObject>)>>);

impl LatestComm {
    /// To be called when a communicator leaves the table.
    pub fn forget(&self) {
        self.0.set(None);
    }
}

impl State {
    /// Lends a communicator for a fast call, during which nothing can free it.
    #[inline(always)]
    fn comm(&self, handle: Handle) -> Option<ManuallyDrop<Comm>> {
        let comm = match self.latest_comm.0.get() {
            Some((latest, comm)) if latest == handle => comm,
            _ => self.turn_to_comm(handle)?,
        };
        // SAFETY: it is in the table. A fast call runs no code of the user's, and stays inside the gate.
        Some(ManuallyDrop::new(unsafe { Rc::from_raw(comm.as_ptr()) }))
    }

    #[cold]
    fn turn_to_comm(&self, handle: Handle) -> Option<NonNull<CommObject>> {
        let comm = NonNull::new(Rc::as_ptr(&self.comms.find(handle)?).cast_mut())?;
        self.latest_comm.0.set(Some((handle, comm)));
        Some(comm)
    }

    #[inline(always)]
    fn buffer(&self, buf: *mut c_void, count: i64, datatype: Handle) -> Option<Buffer> {
        let (_, len) = PLAIN_TYPES.measure(count, datatype)?;
        // SAFETY: the caller of a procedure vouches for its buffers until the operation is complete.
        Some(unsafe { Buffer::bytes(address(buf).or((len == 0).then(std::ptr::dangling_mut))?, len) })
    }

    /// The target's bytes, if the origin has the same count and type.
    #[inline(always)]
    fn span(
        &self,
        origin: (i64, Handle),
        rank: i32,
        displacement: i64,
        target: (i64, Handle),
    ) -> Option<(Basic, Span)> {
        let (basic, len) = PLAIN_TYPES.measure(target.0, target.1).filter(|_| origin == target)?;
        Some((basic, Span { rank: natural(rank)?, displacement: displacement as isize, len }))
    }
}

/// The arguments are the standard's, and the caller vouches for their pointers as for those of the procedure.
#[allow(non_snake_case, clippy::too_many_arguments, reason = "the standard fixes the names and the parameters")]
impl State {
    #[inline(always)]
    pub fn Send(
        &self,
        buf: *mut c_void,
        count: i64,
        datatype: Handle,
        dest: i32,
        tag: i32,
        comm: Handle,
    ) -> Option<()> {
        let buffer = self.buffer(buf, count, datatype)?;
        self.comm(comm)?.core.send_at_once(&buffer, natural(dest)?, tag).then_some(())
    }

    #[inline(always)]
    pub unsafe fn Isend(
        &self,
        buf: *mut c_void,
        count: i64,
        datatype: Handle,
        dest: i32,
        tag: i32,
        comm: Handle,
        request: *mut Handle,
    ) -> Option<()> {
        // SAFETY: passed on to the caller.
        let request = unsafe { request.as_mut() }?;
        let buffer = self.buffer(buf, count, datatype)?;
        self.comm(comm)?.core.isend_at_once(&buffer, natural(dest)?, tag).then(|| *request = crate::request::DONE)
    }

    #[inline(always)]
    pub unsafe fn Recv(
        &self,
        buf: *mut c_void,
        count: i64,
        datatype: Handle,
        source: i32,
        tag: i32,
        comm: Handle,
        status: *mut c_void,
    ) -> Option<()> {
        let buffer = self.buffer(buf, count, datatype)?;
        // SAFETY: passed on to the caller.
        let status = unsafe { StatusOut::decode(status, "") }.ok()?;
        let received = self.comm(comm)?.core.receive_at_once(&buffer, natural(source)?, tag)?;
        status.set((&received).into());
        Some(())
    }

    #[inline(always)]
    pub unsafe fn Irecv(
        &self,
        buf: *mut c_void,
        count: i64,
        datatype: Handle,
        source: i32,
        tag: i32,
        comm: Handle,
        request: *mut Handle,
    ) -> Option<()> {
        let buffer = self.buffer(buf, count, datatype)?;
        // SAFETY: passed on to the caller.
        let request = unsafe { Out::<Request>::decode(request, "") }.ok().filter(|_| self.requests.has_vacancy())?;
        let comm = self.comm(comm)?;
        let receive = comm.core.irecv(&buffer, Peer::Rank(natural(source)?), Some(natural(tag)? as i32)).ok()?;
        request.track(receive, Some(Rc::clone(&comm))).ok()
    }

    #[inline(always)]
    pub unsafe fn Put(
        &self,
        origin: *mut c_void,
        origin_count: i64,
        origin_datatype: Handle,
        rank: i32,
        disp: i64,
        count: i64,
        datatype: Handle,
        win: Handle,
    ) -> Option<()> {
        let (_, span) = self.span((origin_count, origin_datatype), rank, disp, (count, datatype))?;
        // SAFETY: passed on to the caller.
        unsafe { self.windows.find(win)?.core.try_put(span, address(origin)?) }.then_some(())
    }

    #[inline(always)]
    pub unsafe fn Get(
        &self,
        origin: *mut c_void,
        origin_count: i64,
        origin_datatype: Handle,
        rank: i32,
        disp: i64,
        count: i64,
        datatype: Handle,
        win: Handle,
    ) -> Option<()> {
        let (_, span) = self.span((origin_count, origin_datatype), rank, disp, (count, datatype))?;
        // SAFETY: passed on to the caller.
        unsafe { self.windows.find(win)?.core.try_get(span, address(origin)?) }.then_some(())
    }

    #[inline(always)]
    pub unsafe fn Accumulate(
        &self,
        origin: *mut c_void,
        origin_count: i64,
        origin_datatype: Handle,
        rank: i32,
        disp: i64,
        count: i64,
        datatype: Handle,
        op: Handle,
        win: Handle,
    ) -> Option<()> {
        let (basic, span) = self.span((origin_count, origin_datatype), rank, disp, (count, datatype))?;
        let (kernel, origin) = (predefined(op)?.kernel(basic).filter(|_| op != abi::NO_OP)?, address(origin)?);
        // SAFETY: passed on to the caller.
        unsafe { self.windows.find(win)?.core.try_accumulate(span, origin, None, kernel) }.then_some(())
    }

    #[inline(always)]
    pub unsafe fn Fetch_and_op(
        &self,
        origin: *mut c_void,
        result: *mut c_void,
        datatype: Handle,
        rank: i32,
        disp: i64,
        op: Handle,
        win: Handle,
    ) -> Option<()> {
        let (basic, span) = self.span((1, datatype), rank, disp, (1, datatype))?;
        let (kernel, origin, result) = (predefined(op)?.kernel(basic)?, address(origin)?, Some(address(result)?));
        // SAFETY: passed on to the caller.
        unsafe { self.windows.find(win)?.core.try_accumulate(span, origin, result, kernel) }.then_some(())
    }

    #[inline(always)]
    pub fn Win_lock(&self, lock_type: i32, rank: i32, assert: i32, win: Handle) -> Option<()> {
        let kind = match (lock_type, assert) {
            (abi::LOCK_SHARED, 0) => Some(LockKind::Shared),
            (abi::LOCK_EXCLUSIVE, 0) => Some(LockKind::Exclusive),
            (abi::LOCK_SHARED | abi::LOCK_EXCLUSIVE, abi::MODE_NOCHECK) => None,
            _ => return None,
        };
        self.windows.find(win)?.core.try_lock(kind, natural(rank)?).then_some(())
    }

    #[inline(always)]
    pub fn Win_unlock(&self, rank: i32, win: Handle) -> Option<()> {
        self.windows.find(win)?.core.try_unlock(natural(rank)?).then_some(())
    }

    #[inline(always)]
    pub fn Win_flush(&self, rank: i32, win: Handle) -> Option<()> {
        self.windows.find(win)?.core.try_flush(natural(rank)?).then_some(())
    }
}
