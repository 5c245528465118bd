//! One rank's part in one collective call: its tag, its messages and its scratch memory.

use std::cell::{Cell, OnceCell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use smallvec::SmallVec;

use super::board::{Booking, CALLS_BEFORE_BOARD};
use super::hierarchy::Placement;
use super::scratch::Piece;
use crate::comm::Channel;
use crate::engine::Key;
use crate::rank_state::RankState;
use crate::{Buffer, Class, Comm, Error, Peer, Request, Result, Settings};

/// The tags of each order count up to here and start again. Those above both orders' are for persistent operations.
const TAGS: i32 = 1 << 29;
/// The tag under which the first order's board is set up, above that of the second's. -1 would match any.
const SETUP_TAG: i32 = -2;

/// What a communicator keeps for its collectives.
pub(crate) struct State {
    /// For the blocking collectives, and whatever makes a communicator, a window or a file.
    pub(super) blocking: Order,
    /// The standard puts these in one order with the others. MPICH does not, and programs have come to lean on that.
    pub(super) nonblocking: Order,
    persistent: Cell<i32>,
}

/// Calls that all members make in the same order.
#[derive(Default)]
pub(super) struct Order {
    pub is_nonblocking: bool,
    pub calls: Cell<u64>,
    pub booking: Booking,
}

impl Order {
    #[inline(always)]
    pub fn tag_of(&self, number: u64) -> i32 {
        (number % TAGS as u64) as i32 + i32::from(self.is_nonblocking) * TAGS
    }

    /// The number of a new call on `comm`, whose order this is.
    #[inline(always)]
    pub fn count_call(&self, comm: &Comm) -> u64 {
        const QUARTER: u64 = TAGS as u64 / 4;
        let number = self.calls.replace(self.calls.get() + 1);
        if (number + 1).is_multiple_of(QUARTER) {
            let first = self.tag_of(number + 1 + QUARTER);
            let is_old = |tag| (first..first + QUARTER as i32).contains(&tag);
            comm.rank_state().engine.borrow_mut().forget_abandoned(comm.context(Channel::Collective), is_old);
        }
        number
    }
}

impl State {
    pub fn new() -> Self {
        let (blocking, persistent) = Default::default();
        Self { blocking, nonblocking: Order { is_nonblocking: true, ..Order::default() }, persistent }
    }

    /// That of the next blocking call.
    pub fn next_number(&self) -> u64 {
        self.blocking.calls.get()
    }

    pub fn persistent_tag(&self) -> i32 {
        2 * TAGS + self.persistent.replace((self.persistent.get() + 1) % TAGS)
    }

    /// How many calls have begun in each order.
    pub fn begun(&self) -> [u64; 2] {
        [&self.blocking, &self.nonblocking].map(|order| order.calls.get())
    }

    /// The first call in each order that has begun and not ended: whether it is nonblocking, and its number.
    pub fn unfinished(&self) -> impl Iterator<Item = (bool, u64)> {
        let oldest = |order: &Order| {
            Some((order.is_nonblocking, order.booking.oldest())).filter(|(_, at)| *at < order.calls.get())
        };
        [&self.blocking, &self.nonblocking].into_iter().filter_map(oldest)
    }

    /// Gives the boards back, when the communicator goes.
    pub fn close(&mut self, rank_state: &RankState) {
        self.blocking.booking.close(rank_state);
        self.nonblocking.booking.close(rank_state);
    }
}

pub struct Call {
    comm: Comm,
    tag: i32,
    /// Its place in the communicator's order of calls. A persistent one has none.
    number: Option<u64>,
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
        Self::next_in(comm, &comm.collectives().blocking)
    }

    #[inline]
    pub(super) fn next_in(comm: &Comm, order: &Order) -> Self {
        let number = order.count_call(comm);
        if number == CALLS_BEFORE_BOARD {
            order.begin_booking(comm);
        }
        let mut call = Self::with_tag(comm, order.tag_of(number));
        call.number = Some(number);
        call
    }

    pub(super) fn for_setup(comm: &Comm, order: &Order) -> Self {
        Self::with_tag(comm, SETUP_TAG - i32::from(order.is_nonblocking))
    }

    /// The order in which this call has its number, or whose board it sets up.
    #[inline]
    pub(super) fn order(&self) -> &Order {
        let state = self.comm.collectives();
        if self.tag >= TAGS || self.tag < SETUP_TAG { &state.nonblocking } else { &state.blocking }
    }

    /// This call, for a caller that has nothing else to do until it ends.
    #[inline]
    pub(super) fn blocking(mut self) -> Self {
        self.is_blocking = true;
        self
    }

    #[inline]
    pub(super) fn may_spin(&self) -> bool {
        self.is_blocking && self.comm.rank_state().may_spin()
    }

    #[inline]
    pub(super) fn tag(&self) -> i32 {
        self.tag
    }

    #[inline]
    pub(super) fn number(&self) -> Option<u64> {
        self.number
    }

    /// Another part of this call, which may run beside it if the two talk to different ranks.
    pub(super) fn sibling(&self) -> Self {
        Self::with_tag(&self.comm, self.tag)
    }

    #[inline]
    pub(crate) fn with_tag(comm: &Comm, tag: i32) -> Self {
        Self {
            comm: comm.clone(),
            tag,
            number: None,
            is_blocking: false,
            scratch: RefCell::default(),
            unfinished: RefCell::default(),
            local: OnceCell::new(),
        }
    }

    /// Runs `body`. If it fails, tells the other ranks, and waits until nothing uses its buffers any more.
    #[inline]
    pub(crate) async fn perform<T>(self, body: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        // A root that only posts would never learn that its communicator has been revoked.
        let result = match self.comm.check_not_revoked() {
            Ok(()) => body(&self).await,
            Err(error) => Err(error),
        };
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
        let (comm, rank_state) = (&self.comm, self.comm.rank_state());
        let remote = comm.is_inter().then(|| comm.peers().addresses()).into_iter().flatten();
        let members: Vec<_> = comm.group().addresses().chain(remote).map(|address| rank_state.of(address)).collect();
        // If another rank gave up first, it has told everyone. Both groups' local sides have the same context.
        for call in self.sides().filter(|call| call.check().is_ok()) {
            let envelope = call.comm.envelope(Channel::Collective, self.tag);
            rank_state.engine.borrow_mut().abandon(envelope, error.class(), members.iter().copied());
        }
        rank_state.process().rouse();
    }

    /// Fails if some rank has given this call up.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        let engine = self.comm.rank_state().engine.borrow();
        engine.abandonment(self.comm.context(Channel::Collective), self.tag).map_or(Ok(()), Err)
    }

    #[inline]
    pub(crate) fn comm(&self) -> &Comm {
        &self.comm
    }

    #[inline]
    pub(super) fn settings(&self) -> &Settings {
        &self.comm.rank_state().settings
    }

    #[inline]
    pub(super) fn placement(&self) -> &Placement {
        self.comm.group().placement().get_or_init(|| Placement::of(&self.comm))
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
        let mut piece = self.comm.rank_state().spares.take(len)?;
        // SAFETY: the call keeps the memory until its transfers have ended.
        let buffer = unsafe { Buffer::bytes(piece.start(), len) };
        self.scratch.borrow_mut().push(piece);
        Ok(buffer)
    }

    /// Runs `work`, and gives back the scratch memory that it has taken. It must wait for its own transfers.
    pub(super) async fn scoped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let kept = self.scratch.borrow().len();
        let output = work.await?;
        self.scratch.borrow_mut().drain(kept..).for_each(|piece| self.comm.rank_state().spares.keep(piece));
        Ok(output)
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

    /// Starts a receive of up to the length of `room`.
    #[inline]
    pub(super) fn recv_up_to(&self, room: &Buffer, from: u32) -> Pending<'_> {
        let mut receive = self.recv(room, from);
        receive.expected = None;
        receive
    }

    /// Starts the receive of one rank's block. The standard wants it to fill its `slot`, but programs send less, as other
    /// libraries allow, so only `TUTTI_CHECK` objects.
    #[inline]
    pub(super) fn recv_block(&self, slot: &Buffer, from: u32) -> Pending<'_> {
        if self.comm.rank_state().is_checking() { self.recv(slot, from) } else { self.recv_up_to(slot, from) }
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

impl Comm {
    /// Holds a block of `len` bytes from rank `from` against its `slot`, under the rule of [`Call::recv_block`].
    #[inline(always)]
    pub(super) fn check_block(&self, len: usize, slot: &Buffer, from: u32) -> Result<()> {
        let is_wrong = len > slot.len() || len < slot.len() && self.rank_state().is_checking();
        if is_wrong { Err(wrong_length(from, len, slot.len())) } else { Ok(()) }
    }

    /// Puts this rank's own block in its `slot`.
    #[inline(always)]
    pub(super) fn place_block(&self, block: &Buffer, slot: &Buffer) -> Result<()> {
        self.check_block(block.len(), slot, self.rank())?;
        if !block.aliases(slot) {
            slot.copy_from(block);
        }
        Ok(())
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.order().booking.end(number);
        }
        while let Some(piece) = self.scratch.get_mut().pop() {
            self.comm.rank_state().spares.keep(piece);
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

    /// Waits for a receive, and gives the length of its message.
    pub async fn length(mut self) -> Result<usize> {
        Ok((&mut self.request).await.into_result()?.bytes)
    }
}

impl Future for Pending<'_> {
    type Output = Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        let status = ready!(Pin::new(&mut self.request).poll(context)).into_result()?;
        Poll::Ready(match (self.expected, status.source) {
            (Some(expected), Peer::Rank(source)) if expected != status.bytes => {
                Err(wrong_length(source, status.bytes, expected))
            }
            _ => Ok(()),
        })
    }
}

#[cold]
fn wrong_length(source: u32, sent: usize, expected: usize) -> Error {
    let class = if sent > expected { Class::Truncate } else { Class::Other };
    Error::new(class, format_args!("rank {source} sent {sent} bytes, where this rank expects {expected}"))
}

impl Drop for Pending<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.request.is_complete() {
            self.call.unfinished.borrow_mut().push(std::mem::replace(&mut self.request, Request::SENT));
        }
    }
}
