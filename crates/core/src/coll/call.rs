//! One rank's part in one collective call: its tag, its messages and its scratch memory.

use std::cell::{Cell, OnceCell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use smallvec::SmallVec;
use tutti_transport::shm::Step;

use super::board::{Booking, CALLS_BEFORE_BOARD};
use super::levels::Placement;
use super::scratch::Piece;
use crate::comm::Channel;
use crate::engine::Key;
use crate::task::poll_once;
use crate::{Buffer, Comm, Error, Peer, Request, Result, Settings, Status, fail};

/// Tags count up to here and start again. The tags above are for persistent operations.
const TAGS: i32 = 1 << 30;
/// The tag under which a board is set up. -1 would match any, and those below are for agreements.
const SETUP_TAG: i32 = -2;

/// What a communicator keeps for its collectives.
#[derive(Default)]
pub(crate) struct State {
    pub(super) calls: Cell<u64>,
    persistent: Cell<i32>,
    agreements: Cell<i32>,
    placement: OnceCell<Placement>,
    pub booking: Booking,
}

#[inline(always)]
pub(super) fn tag_of(number: u64) -> i32 {
    (number % TAGS as u64) as i32
}

impl State {
    /// The number of a new call on `comm`, whose state this is.
    #[inline(always)]
    pub(super) fn count_call(&self, comm: &Comm) -> u64 {
        const QUARTER: i32 = TAGS / 4;
        let number = self.calls.replace(self.calls.get() + 1);
        if tag_of(number + 1) % QUARTER == 0 {
            let is_old = |old: i32| old < TAGS && old / QUARTER == (tag_of(number) / QUARTER + 2) % 4;
            comm.process().engine.borrow_mut().forget_abandoned(comm.context(Channel::Collective), is_old);
        }
        number
    }

    pub fn persistent_tag(&self) -> i32 {
        TAGS + self.persistent.replace((self.persistent.get() + 1) % TAGS)
    }
}

pub struct Call {
    comm: Comm,
    tag: i32,
    /// Its place in the communicator's order of calls. A persistent one has none.
    number: Option<u64>,
    step: Cell<Step>,
    is_blocking: bool,
    /// Kept here because it must outlive a body that returns early.
    scratch: RefCell<SmallVec<[Piece; 2]>>,
    /// The transfers that such a body left behind.
    unfinished: RefCell<Vec<Request>>,
    local: OnceCell<Box<Call>>,
}

impl Call {
    /// The next call on `comm`. Make it in the MPI call itself, since an `async` body starts late.
    #[inline]
    pub(crate) fn next(comm: &Comm) -> Self {
        let number = comm.collectives().count_call(comm);
        if number == CALLS_BEFORE_BOARD {
            comm.collectives().booking.begin(comm);
        }
        let mut call = Self::with_tag(comm, tag_of(number));
        (call.number, call.step) = (Some(number), Cell::new(Step::first_of(number)));
        call
    }

    pub(super) fn for_agreement(comm: &Comm) -> Self {
        let agreements = &comm.collectives().agreements;
        Self::with_tag(comm, SETUP_TAG - 1 - agreements.replace((agreements.get() + 1) % TAGS))
    }

    pub(super) fn for_setup(comm: &Comm) -> Self {
        Self::with_tag(comm, SETUP_TAG)
    }

    /// This call, for a caller that has nothing else to do until it ends.
    #[inline]
    pub(super) fn blocking(mut self) -> Self {
        self.is_blocking = true;
        self
    }

    #[inline]
    pub(super) fn may_spin(&self) -> bool {
        self.is_blocking && self.comm.process().may_spin()
    }

    #[inline]
    pub(super) fn number(&self) -> Option<u64> {
        self.number
    }

    #[inline]
    pub(super) fn next_step(&self) -> Step {
        self.step.replace(self.step.get().next())
    }

    #[inline]
    pub(crate) fn with_tag(comm: &Comm, tag: i32) -> Self {
        Self {
            comm: comm.clone(),
            tag,
            number: None,
            step: Cell::new(Step::first_of(0)),
            is_blocking: false,
            scratch: RefCell::default(),
            unfinished: RefCell::default(),
            local: OnceCell::new(),
        }
    }

    /// Runs `body`. If it fails, tells the other ranks, and waits until nothing uses its buffers any more.
    #[inline]
    pub(crate) async fn perform<T>(self, body: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let result = body(&self).await;
        if let Err(error) = &result {
            self.abandon(error);
            for request in self.sides().flat_map(|call| call.unfinished.take()) {
                request.await;
            }
        }
        result
    }

    /// This call, and on an intercommunicator its part within the local group.
    fn sides(&self) -> impl Iterator<Item = &Self> {
        [Some(self), self.comm.is_inter().then(|| self.local())].into_iter().flatten()
    }

    #[cold]
    pub(super) fn abandon(&self, error: &Error) {
        let (comm, process) = (&self.comm, self.comm.process());
        let remote = comm.is_inter().then(|| comm.peers().addresses()).into_iter().flatten();
        let members: Vec<_> = comm.group().addresses().chain(remote).map(|address| process.of(address)).collect();
        // If another rank gave up first, it has told everyone. Both groups' local sides have the same context.
        for call in self.sides().filter(|call| call.check().is_ok()) {
            let envelope = call.comm.envelope(Channel::Collective, self.tag);
            process.engine.borrow_mut().abandon(envelope, error.class(), members.iter().copied());
        }
        process.rouse();
    }

    /// Fails if some rank has given this call up.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        let engine = self.comm.process().engine.borrow();
        engine.abandonment(self.comm.context(Channel::Collective), self.tag).map_or(Ok(()), Err)
    }

    #[inline]
    pub(crate) fn comm(&self) -> &Comm {
        &self.comm
    }

    #[inline]
    pub(super) fn settings(&self) -> &Settings {
        &self.comm.process().settings
    }

    #[inline]
    pub(super) fn placement(&self) -> &Placement {
        self.comm.collectives().placement.get_or_init(|| Placement::of(&self.comm))
    }

    /// The same call within the local group.
    pub(crate) fn local(&self) -> &Self {
        if !self.comm.is_inter() {
            return self;
        }
        self.local.get_or_init(|| Box::new(Self::with_tag(self.comm.local_side(), self.tag)))
    }

    /// `len` bytes that last as long as the call.
    #[inline]
    pub(crate) fn scratch(&self, len: usize) -> Result<Buffer> {
        let mut piece = self.comm.process().spares.take(len)?;
        // SAFETY: the call keeps the memory until its transfers have ended.
        let buffer = unsafe { Buffer::bytes(piece.start(), len) };
        self.scratch.borrow_mut().push(piece);
        Ok(buffer)
    }

    /// Starts a send. Messages between two ranks match in order.
    #[inline]
    pub(crate) fn send(&self, buffer: &Buffer, to: u32) -> Pending<'_> {
        self.pending(None, || self.comm.post_send(Channel::Collective, buffer, to, self.tag, false))
    }

    /// Starts a receive, of exactly the length of `buffer`.
    #[inline]
    pub(crate) fn recv(&self, buffer: &Buffer, from: u32) -> Pending<'_> {
        self.pending(Some(buffer.len()), || {
            self.comm.post_receive(Channel::Collective, buffer, Key::exact(from, self.tag))
        })
    }

    #[inline(always)]
    fn pending(&self, expected: Option<usize>, post: impl FnOnce() -> Request) -> Pending<'_> {
        let request = self.check().map_or_else(|error| Request::done(Err(error).into()), |()| post());
        Pending { call: self, request, expected }
    }

    /// Sends and receives at once.
    #[inline]
    pub(crate) fn exchange<'a>(
        &'a self,
        outgoing: &Buffer,
        to: u32,
        incoming: &Buffer,
        from: u32,
    ) -> impl Future<Output = Result<()>> + use<'a> {
        let (mut send, mut receive) = (self.send(outgoing, to), self.recv(incoming, from));
        async move {
            (&mut receive).await?;
            (&mut send).await
        }
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.comm.collectives().booking.end(number);
        }
        while let Some(piece) = self.scratch.get_mut().pop() {
            self.comm.process().spares.keep(piece);
        }
    }
}

/// A message of a collective call that is under way.
#[must_use]
pub(crate) struct Pending<'a> {
    call: &'a Call,
    request: Request,
    expected: Option<usize>,
}

impl Pending<'_> {
    /// Whether this is a send that left at once.
    #[inline]
    pub fn is_sent(&self) -> bool {
        self.request.is_sent()
    }
}

impl Future for Pending<'_> {
    type Output = Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Result<()>> {
        let status = ready!(poll_once(Pin::new(&mut self.request))).into_result()?;
        Poll::Ready(
            self.expected
                .filter(|&expected| expected != status.bytes)
                .map_or(Ok(()), |expected| too_short(&status, expected)),
        )
    }
}

#[cold]
fn too_short(status: &Status, expected: usize) -> Result<()> {
    let Peer::Rank(source) = status.source else { unreachable!("a message has a source") };
    fail!(Other, "rank {source} sent {} bytes, where this rank expects {expected}", status.bytes)
}

impl Drop for Pending<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.request.is_complete() {
            self.call.unfinished.borrow_mut().push(std::mem::replace(&mut self.request, Request::SENT));
        }
    }
}
