//! Operations that complete later.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use crate::engine::{TransferId, fault_error};
use crate::rank_state::RankState;
use crate::task::{Parked, Task, poll_once};
use crate::{Class, Error, Partitioned, Rank, Result, Status, fail};

/// Its methods make no progress: pair them with [`Rank::wait_until`](crate::Rank::wait_until) or
/// [`Rank::poll`](crate::Rank::poll). If it is dropped, the operation carries on by itself.
#[must_use]
pub struct Request(State);

enum State {
    /// Complete from the start.
    Sent,
    Done(Box<Status>),
    Transfer(Rc<RankState>, TransferId),
    Task(Rc<Task>),
    Persistent(Box<Persistent>),
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        if let State::Transfer(rank_state, id) = &self.0 {
            rank_state.engine.borrow_mut().transfers().release(*id);
        }
    }
}

/// Names a send or a receive for as long as its request lasts.
#[derive(Clone, Copy)]
pub struct Awaited(TransferId);

impl Awaited {
    /// Makes progress until it is complete or interrupted. Other threads may enter the gate meanwhile.
    #[inline(always)]
    pub fn wait(self, rank: &Rank) {
        rank.wait_until(
            #[inline(always)]
            || {
                let mut engine = rank.rank_state.engine.borrow_mut();
                let transfer = &engine.transfers()[self.0];
                transfer.is_complete() || transfer.is_interrupted()
            },
        );
    }
}

struct Persistent {
    start: Rc<dyn Fn() -> Result<Request>>,
    /// Whether `start` makes no progress and runs no code of the user's.
    is_plain: bool,
    active: Option<Request>,
    partitions: Option<Partitioned>,
}

impl Request {
    /// An operation that is complete, with an empty status.
    pub const SENT: Self = Self(State::Sent);

    pub fn done(status: Status) -> Self {
        Self(if status == Status::EMPTY { State::Sent } else { State::Done(Box::new(status)) })
    }

    #[inline(always)]
    pub(crate) fn transfer(rank_state: &Rc<RankState>, id: TransferId) -> Self {
        // A thread that sleeps must learn if there is now a backlog to watch.
        rank_state.process().rouse();
        Self(State::Transfer(rank_state.clone(), id))
    }

    /// Runs `future` as far as it can go now, and leaves the rest to progress.
    pub(crate) fn task(rank_state: &RankState, future: impl Future<Output = Status> + 'static) -> Self {
        let mut future = Box::pin(future);
        let polled = poll_once(future.as_mut());
        rank_state.process().rouse();
        match polled {
            Poll::Ready(status) => Self::done(status),
            Poll::Pending => Self(State::Task(rank_state.tasks.add(future))),
        }
    }

    /// An inactive request that calls `start` each time that it is started.
    pub fn persistent(start: impl Fn() -> Result<Self> + 'static) -> Self {
        Self::inactive(Rc::new(start), false, None)
    }

    /// The same, where `start` makes no progress and runs no code of the user's.
    pub(crate) fn plain_persistent(start: impl Fn() -> Result<Self> + 'static) -> Self {
        Self::inactive(Rc::new(start), true, None)
    }

    fn inactive(start: Rc<dyn Fn() -> Result<Self>>, is_plain: bool, partitions: Option<Partitioned>) -> Self {
        Self(State::Persistent(Box::new(Persistent { start, is_plain, active: None, partitions })))
    }

    pub(crate) fn partitioned(partitions: Partitioned, start: impl Fn() -> Result<Self> + 'static) -> Self {
        Self::inactive(Rc::new(start), false, Some(partitions))
    }

    /// This new request of a collective, calling `before` at each start of a persistent one and `after` at each end.
    pub fn bracket(self, rank: &Rank, before: impl Fn() + 'static, after: impl Fn() + Clone + 'static) -> Self {
        let rank_state = rank.world().rank_state().clone();
        let followed = move |request: Self| {
            let after = after.clone();
            Self::task(&rank_state, async move {
                let status = request.await;
                after();
                status
            })
        };
        let Ok(start) = self.starter() else { return followed(self) };
        Self::persistent(move || {
            before();
            start().map(&followed)
        })
    }

    /// `None` unless this is a partitioned request.
    pub fn partitions(&self) -> Option<&Partitioned> {
        if let State::Persistent(persistent) = &self.0 { persistent.partitions.as_ref() } else { None }
    }

    /// Whether this is [`Self::SENT`], for which a binding needs no handle of its own.
    #[inline(always)]
    pub fn is_sent(&self) -> bool {
        matches!(self.0, State::Sent)
    }

    /// This request, or nothing if it is [`Self::SENT`], which then costs no call to drop.
    #[inline(always)]
    pub fn unless_sent(self) -> Option<Self> {
        if self.is_sent() {
            std::mem::forget(self);
            return None;
        }
        Some(self)
    }

    #[inline(always)]
    pub fn is_persistent(&self) -> bool {
        matches!(self.0, State::Persistent(_))
    }

    /// False for a persistent request that has not been started since it last finished.
    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !matches!(&self.0, State::Persistent(persistent) if persistent.active.is_none())
    }

    /// An inactive request counts as complete.
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        match self.current() {
            State::Transfer(rank_state, id) => rank_state.engine.borrow_mut().transfers()[*id].is_complete(),
            State::Task(task) => task.status.get().is_some(),
            _ => true,
        }
    }

    /// Whether this is a receive from any rank that has matched nothing, and a death has not been acknowledged.
    #[inline(always)]
    pub fn is_interrupted(&self) -> bool {
        let State::Transfer(rank_state, id) = self.current() else { return false };
        rank_state.faults.exist.get() && rank_state.engine.borrow_mut().transfers()[*id].is_interrupted()
    }

    /// The send or receive that this is, for a wait during which the request cannot be borrowed.
    #[inline(always)]
    pub fn message(&self) -> Option<Awaited> {
        if let State::Transfer(_, id) = self.current() { Some(Awaited(*id)) } else { None }
    }

    /// The error that a wait for an interrupted request ends with.
    pub fn interruption() -> Error {
        fault_error(Class::ProcFailedPending)
    }

    /// The status of a complete request.
    #[inline(always)]
    pub fn status(&self) -> Status {
        match self.current() {
            State::Transfer(rank_state, id) => rank_state.engine.borrow_mut().transfers()[*id].status(),
            State::Done(status) => Status::clone(status),
            State::Task(task) => {
                // Whoever has seen the status may use the buffers again.
                task.last_check.take();
                task.status.get().cloned().unwrap_or(Status::EMPTY)
            }
            _ => Status::EMPTY,
        }
    }

    /// Ends a send or a receive that is complete, has nothing unusual to report, and is not persistent.
    #[inline(always)]
    pub fn conclude(&mut self) -> Option<Status> {
        let State::Transfer(rank_state, id) = &self.0 else { return None };
        let status = rank_state.engine.borrow_mut().transfers().conclude(*id)?;
        let ended = ManuallyDrop::new(std::mem::replace(&mut self.0, State::Sent));
        if let State::Transfer(rank_state, _) = &*ended {
            // SAFETY: this is the one use of the value, whose general drop would be a call.
            drop(unsafe { std::ptr::read(rank_state) });
        }
        Some(status)
    }

    /// The same for a persistent send or receive, which becomes inactive.
    #[inline(always)]
    pub fn conclude_persistent(&mut self) -> Option<Status> {
        let State::Persistent(persistent) = &mut self.0 else { return None };
        let active = persistent.active.as_mut()?;
        let status = if active.is_sent() { Status::EMPTY } else { active.conclude()? };
        // It is `SENT` now, and has nothing to drop.
        std::mem::forget(persistent.active.take());
        Some(status)
    }

    /// Starts an inactive persistent send or receive in one step. Gives nothing if [`Self::starter`] is needed.
    #[inline(always)]
    pub fn start_in_place(&mut self) -> Option<Result<()>> {
        let State::Persistent(persistent) = &mut self.0 else { return None };
        (persistent.is_plain && persistent.active.is_none())
            .then(|| (persistent.start)().map(|started| std::mem::forget(persistent.active.replace(started))))
    }

    /// The state of the operation itself: for a persistent request, of the one that was last started.
    #[inline(always)]
    fn current(&self) -> &State {
        match &self.0 {
            State::Persistent(persistent) => persistent.active.as_ref().map_or(&State::Sent, |active| &active.0),
            state => state,
        }
    }

    /// The status of a complete request. A persistent one becomes inactive; any other has no more use.
    #[inline]
    pub fn finish(&mut self) -> Status {
        let check = if let State::Task(task) = self.current() { task.last_check.take() } else { None };
        let mut status = self.status();
        if let Some(check) = check {
            status.error = status.error.or(check().err());
        }
        if let State::Persistent(persistent) = &mut self.0 {
            persistent.active = None;
        }
        status
    }

    /// Has [`Self::finish`] run `check` on the buffers of a task, unless its status has been seen before.
    pub(crate) fn set_last_check(&self, check: impl FnOnce() -> Result<()> + 'static) {
        if let State::Task(task) = &self.0 {
            task.last_check.set(Some(Box::new(check)));
        }
    }

    /// What starts an inactive persistent request; give its result to [`Self::activate`].
    /// These are two steps because starting may run a user's callback, during which the request must not be borrowed.
    pub fn starter(&self) -> Result<Rc<dyn Fn() -> Result<Self>>> {
        match &self.0 {
            State::Persistent(persistent) if persistent.active.is_none() => Ok(persistent.start.clone()),
            State::Persistent(_) => fail!(Request, "the request is active: wait for it before starting it again"),
            _ => fail!(Request, "the request is not persistent"),
        }
    }

    pub fn activate(&mut self, started: Self) {
        if let State::Persistent(persistent) = &mut self.0 {
            persistent.active = Some(started);
        }
    }

    /// Withdraws a send or a receive that nothing has matched. It must still be completed.
    pub fn cancel(&self) {
        if let State::Transfer(rank_state, id) = self.current() {
            rank_state.engine.borrow_mut().cancel(*id);
            rank_state.process().rouse();
        }
    }

    /// For a task that waits for this, and leaves it as it is.
    #[inline]
    pub fn poll_complete(&self, context: &Context) -> Poll<()> {
        if self.is_complete() {
            return Poll::Ready(());
        }
        if let Some(waiter) = Parked::of(context) {
            self.wake_when_complete(waiter);
        }
        Poll::Pending
    }

    #[inline(never)]
    fn wake_when_complete(&self, waiter: Parked) {
        match self.current() {
            State::Transfer(rank_state, id) => {
                rank_state.engine.borrow_mut().transfers().notify(*id, move || waiter.wake())
            }
            State::Task(task) => task.waiter.set(Some(waiter)),
            _ => unreachable!("any other request is complete"),
        }
    }

    /// Lets a send or receive carry on by itself, and drops `owner` of its buffer when it is complete.
    pub(crate) fn detach_with(self, owner: impl Any) {
        if let State::Transfer(rank_state, id) = &self.0 {
            rank_state.engine.borrow_mut().transfers().keep(*id, Box::new(owner));
        }
    }
}

impl Future for Request {
    type Output = Status;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Status> {
        self.poll_complete(context).map(|()| self.get_mut().finish())
    }
}
