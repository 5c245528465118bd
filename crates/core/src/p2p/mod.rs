//! Point-to-point communication: sends and receives in all their forms.

mod buffered;
mod probe;

use tutti_transport::Peeked;

pub use buffered::SendBuffer;
pub use probe::Message;

use crate::comm::Channel;
use crate::engine::{Key, TransferId, fault_error};
use crate::{Buffer, Class, Comm, Error, Peer, Request, Result, Status, fail};

/// How often a blocking receive looks at its sender's ring before it posts itself: a few microseconds.
const PEEKS: u32 = 100;

/// A longer blocking send gains from letting its receiver start early.
const WHOLE_BYTES: usize = 16 << 10;

/// A ready send is a standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

#[cold]
fn bad_peer(argument: &str, peer: Peer, size: u32) -> Error {
    match peer {
        Peer::Rank(rank) => Error::new(
            Class::Rank,
            format_args!("{argument} is {}, but the communicator has {size} ranks", rank as i32),
        ),
        _ => Error::new(Class::Rank, format_args!("{argument} cannot be MPI_ANY_SOURCE")),
    }
}

#[inline(always)]
fn check_tag(tag: i32) -> Result<()> {
    #[cold]
    fn bad_tag(tag: i32) -> Error {
        Error::new(Class::Tag, format_args!("tag is {tag}, but cannot be negative"))
    }
    if tag < 0 { Err(bad_tag(tag)) } else { Ok(()) }
}

impl Comm {
    /// The rank to send to, or `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub(crate) fn check_send(&self, dest: Peer, tag: i32) -> Result<Option<u32>> {
        check_tag(tag)?;
        match dest {
            Peer::Rank(rank) if rank < self.peers().size() => Ok(Some(rank)),
            Peer::Null => Ok(None),
            _ => Err(bad_peer("dest", dest, self.peers().size())),
        }
    }

    /// The pattern to match, or `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub(crate) fn check_receive(&self, source: Peer, tag: Option<i32>) -> Result<Option<Key>> {
        check_tag(tag.unwrap_or(0))?;
        match source {
            Peer::Rank(rank) if rank < self.peers().size() => Ok(Some(Key::new(Some(rank), tag))),
            Peer::Any => Ok(Some(Key::new(None, tag))),
            Peer::Null => Ok(None),
            Peer::Rank(_) => Err(bad_peer("source", source, self.peers().size())),
        }
    }

    /// Starts a send on any channel, with no checks.
    #[inline(always)]
    pub(crate) fn post_send(&self, channel: Channel, buffer: &Buffer, dest: u32, tag: i32, is_sync: bool) -> Request {
        let (to, envelope) = (self.process_of(dest), self.envelope(channel, tag));
        let pending = self.rank_state().engine.borrow_mut().send(to, envelope, buffer, is_sync);
        pending.map_or(Request::SENT, |id| Request::transfer(self.rank_state(), id))
    }

    /// Starts a receive on any channel, with no checks.
    #[inline(always)]
    pub(crate) fn post_receive(&self, channel: Channel, buffer: &Buffer, pattern: Key) -> Request {
        let id: TransferId = self.rank_state().engine.borrow_mut().receive(self.context(channel), pattern, buffer);
        Request::transfer(self.rank_state(), id)
    }

    /// Starts a receive of the user's.
    #[inline(always)]
    fn post_own_receive(&self, buffer: &Buffer, pattern: Key) -> Result<Request> {
        if self.checks_messages() {
            return self.receive_checked(buffer.clone(), pattern);
        }
        Ok(self.post_receive(Channel::PointToPoint, buffer, pattern))
    }

    #[cold]
    fn receive_checked(&self, buffer: Buffer, pattern: Key) -> Result<Request> {
        let context = self.context(Channel::PointToPoint);
        let Some(id) = self.rank_state().engine.borrow_mut().receive_checked(context, pattern, &buffer) else {
            fail!(Buffer, "the buffer overlaps that of a receive that is pending");
        };
        Ok(Request::transfer(self.rank_state(), id))
    }

    #[cold]
    fn send_checked(&self, buffer: &Buffer, original: &Buffer, dest: u32, tag: i32) -> Request {
        let (to, envelope) = (self.process_of(dest), self.envelope(Channel::PointToPoint, tag));
        let pending = self.rank_state().engine.borrow_mut().send_checked(to, envelope, buffer, original);
        pending.map_or(Request::SENT, |id| Request::transfer(self.rank_state(), id))
    }

    #[inline(always)]
    pub fn isend(&self, buffer: &Buffer, dest: Peer, tag: i32, mode: Mode) -> Result<Request> {
        self.start_send(buffer, dest, tag, mode, false)
    }

    #[inline(always)]
    fn start_send(&self, buffer: &Buffer, dest: Peer, tag: i32, mode: Mode, is_blocking: bool) -> Result<Request> {
        match self.check_send(dest, tag)? {
            _ if self.rank_state().faults.exist.get() && self.is_revoked() => {
                Ok(Request::done(self.check_not_revoked().into()))
            }
            None => Ok(Request::SENT),
            Some(dest) if mode == Mode::Buffered => self.send_buffered(buffer, dest, tag).map(|()| Request::SENT),
            Some(dest) if self.checks_messages() => Ok(self.send_checked(buffer, buffer, dest, tag)),
            Some(dest)
                if is_blocking
                    && mode == Mode::Standard
                    && buffer.len() > WHOLE_BYTES
                    && self.rank_state().may_spin() =>
            {
                let (to, envelope) = (self.process_of(dest), self.envelope(Channel::PointToPoint, tag));
                let pending = self.rank_state().engine.borrow_mut().send_pipelined(to, envelope, buffer);
                Ok(pending.map_or(Request::SENT, |id| Request::transfer(self.rank_state(), id)))
            }
            Some(dest) => Ok(self.post_send(Channel::PointToPoint, buffer, dest, tag, mode == Mode::Synchronous)),
        }
    }

    #[inline(always)]
    pub fn irecv(&self, buffer: &Buffer, source: Peer, tag: Option<i32>) -> Result<Request> {
        Ok(match self.check_receive(source, tag)? {
            Some(pattern) => self.post_own_receive(buffer, pattern)?,
            None => Request::done(self.status_from_nobody()),
        })
    }

    fn status_from_nobody(&self) -> Status {
        if self.rank_state().faults.exist.get() && self.is_revoked() {
            self.check_not_revoked().into()
        } else {
            Status::NULL
        }
    }

    #[inline(always)]
    pub fn send(&self, buffer: &Buffer, dest: Peer, tag: i32, mode: Mode) -> Result<()> {
        let request = self.start_send(buffer, dest, tag, mode, true)?;
        request.unless_sent().map_or(Ok(()), |request| self.wait(request).into_result().map(drop))
    }

    /// A bad argument is an `Err`; a message that is too long is an error in the status.
    #[inline(always)]
    pub fn recv(&self, buffer: &Buffer, source: Peer, tag: Option<i32>) -> Result<Status> {
        let Some(pattern) = self.check_receive(source, tag)? else { return Ok(self.status_from_nobody()) };
        self.rank_state().count_fast_call();
        if let Peer::Rank(source) = source
            && let Some(status) = self.receive_next(Channel::PointToPoint, buffer, source, pattern)
        {
            return Ok(status);
        }
        Ok(self.receive_and_wait(buffer, pattern))
    }

    /// Does the whole of a short standard send. Returns false, with nothing done, if [`Self::send`] is needed.
    #[inline(always)]
    pub fn send_at_once(&self, buffer: &Buffer, dest: u32, tag: i32) -> bool {
        buffer.len() <= WHOLE_BYTES && self.isend_at_once(buffer, dest, tag)
    }

    /// The same in place of [`Self::isend`].
    #[inline(always)]
    pub fn isend_at_once(&self, buffer: &Buffer, dest: u32, tag: i32) -> bool {
        let envelope = self.envelope(Channel::PointToPoint, tag);
        (tag >= 0 && dest < self.peers().size() && !self.rank_state().faults.exist.get())
            && self.rank_state().engine.borrow_mut().send_at_once(self.process_of(dest), envelope, buffer)
    }

    /// Does the whole of a receive whose message has come or soon does. Gives nothing if [`Self::recv`] is needed.
    /// Like [`Self::send_at_once`], it runs no code of the user's and lets no other thread in.
    #[inline(always)]
    pub fn receive_at_once(&self, buffer: &Buffer, source: u32, tag: i32) -> Option<Status> {
        let pattern = (tag >= 0 && source < self.peers().size()).then(|| Key::exact(source, tag))?;
        if self.rank_state().may_take_fast_path() {
            self.receive_next(Channel::PointToPoint, buffer, source, pattern)
        } else {
            None
        }
    }

    /// Takes a small message from the queue or straight from its sender's ring, when nothing else needs attention.
    #[inline(always)]
    pub(crate) fn receive_next(&self, channel: Channel, buffer: &Buffer, source: u32, pattern: Key) -> Option<Status> {
        let (rank_state, context) = (self.rank_state(), self.context(channel));
        let mut engine = rank_state.engine.borrow_mut();
        if engine.has_backlog() || !engine.is_clear(context) {
            return engine.receive_held(context, pattern, buffer);
        }
        let from = self.process_of(source);
        let may_spin = !rank_state.gate.is_contended() && !engine.neighbours().is_crowded();
        let peeks = if may_spin && rank_state.tasks.is_empty() { PEEKS } else { 1 };
        for _ in 0..peeks {
            match engine.receive_next(from, context, pattern, buffer) {
                Peeked::Taken(status) => return Some(status),
                Peeked::Empty => std::hint::spin_loop(),
                Peeked::Declined => break,
            }
        }
        None
    }

    #[inline(never)]
    fn receive_and_wait(&self, buffer: &Buffer, pattern: Key) -> Status {
        let status = self.post_own_receive(buffer, pattern).map_or_else(|error| Err(error).into(), |it| self.wait(it));
        if status.cancelled { Err(fault_error(Class::ProcFailed)).into() } else { status }
    }

    #[inline(never)]
    fn wait(&self, request: Request) -> Status {
        // Another thread may free the communicator meanwhile.
        self.rank_state().clone().wait_until(|| request.is_complete() || request.is_interrupted());
        if request.is_interrupted() {
            request.cancel();
        }
        request.status()
    }

    pub fn send_init(&self, buffer: Buffer, dest: Peer, tag: i32, mode: Mode) -> Result<Request> {
        self.check_send(dest, tag)?;
        let comm = self.clone();
        let start = move || comm.isend(&buffer, dest, tag, mode);
        Ok(if mode == Mode::Buffered { Request::persistent(start) } else { Request::plain_persistent(start) })
    }

    pub fn recv_init(&self, buffer: Buffer, source: Peer, tag: Option<i32>) -> Result<Request> {
        self.check_receive(source, tag)?;
        let comm = self.clone();
        Ok(Request::plain_persistent(move || comm.irecv(&buffer, source, tag)))
    }

    /// Sends `outgoing` (buffer, dest, tag) and receives `incoming` (buffer, source, tag).
    pub fn sendrecv(&self, outgoing: (&Buffer, Peer, i32), incoming: (&Buffer, Peer, Option<i32>)) -> Result<Status> {
        let (buffer, source, tag) = incoming;
        self.check_receive(source, tag)?;
        let send = self.isend(outgoing.0, outgoing.1, outgoing.2, Mode::Standard)?;
        let comm = self.clone();
        let status = comm.recv(buffer, source, tag)?;
        let error = send.unless_sent().and_then(|send| comm.wait(send).error);
        Ok(Status { error: status.error.or(error), ..status })
    }

    pub fn isendrecv(&self, outgoing: (&Buffer, Peer, i32), incoming: (&Buffer, Peer, Option<i32>)) -> Result<Request> {
        self.exchange(outgoing, incoming, None)
    }

    /// Sends `buffer` to (dest, tag), and receives into it from (source, tag). Wait for it to get the blocking form.
    pub fn isendrecv_replace(&self, buffer: &Buffer, to: (Peer, i32), from: (Peer, Option<i32>)) -> Result<Request> {
        let copy = buffer.to_vec()?;
        // SAFETY: the exchange keeps the copy until the send is complete.
        let outgoing = unsafe { Buffer::bytes(copy.as_ptr(), copy.len()) };
        self.exchange((&outgoing, to.0, to.1), (buffer, from.0, from.1), Some(copy))
    }

    fn exchange(
        &self,
        outgoing: (&Buffer, Peer, i32),
        incoming: (&Buffer, Peer, Option<i32>),
        copy: Option<Vec<u8>>,
    ) -> Result<Request> {
        // Nothing may fail once the send has begun, since it may be reading the copy.
        self.check_send(outgoing.1, outgoing.2)?;
        let receive = self.irecv(incoming.0, incoming.1, incoming.2)?;
        let send = self.isend(outgoing.0, outgoing.1, outgoing.2, Mode::Standard)?;
        if send.is_sent() {
            return Ok(receive);
        }
        Ok(Request::task(self.rank_state(), async move {
            let error = send.await.error;
            drop(copy);
            let status = receive.await;
            Status { error: status.error.or(error), ..status }
        }))
    }
}
