//! Futures that progress drives, for the nonblocking calls that take several steps.
//!
//! Progress polls every task, which is the quickest way while they are few. Once they are many, a task that waits for
//! a transfer, another task or its turn is [parked](Parked) until that has come.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use crate::Status;

/// Up to this many tasks are polled by every round of progress, and none of them is parked.
const MOST_POLLED: usize = 16;

/// The waker of a task that may be parked. Waking does nothing; it only lets [`Parked::of`] find the task.
static PARKABLE: RawWakerVTable =
    RawWakerVTable::new(|_| RawWaker::new(std::ptr::null(), Waker::noop().vtable()), drop, drop, drop);

/// Polls a future once, with no way to park.
#[inline(always)]
pub(crate) fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Completes once `is_ready` says so.
#[inline(always)]
pub(crate) fn until(mut is_ready: impl FnMut() -> bool) -> impl Future<Output = ()> {
    std::future::poll_fn(move |_| if is_ready() { Poll::Ready(()) } else { Poll::Pending })
}

/// Leaves the rest of a new task to progress.
pub fn next_progress() -> impl Future<Output = ()> {
    let mut polls = 0..1;
    until(move || polls.next().is_none())
}

/// Runs two futures side by side. Neither can park the task, since that would stop the other.
pub async fn both<A, B>(first: impl Future<Output = A>, second: impl Future<Output = B>) -> (A, B) {
    let (mut first, mut second, mut outputs) = (pin!(first), pin!(second), (Poll::Pending, Poll::Pending));
    until(|| {
        if outputs.0.is_pending() {
            outputs.0 = poll_once(first.as_mut());
        }
        if outputs.1.is_pending() {
            outputs.1 = poll_once(second.as_mut());
        }
        outputs.0.is_ready() && outputs.1.is_ready()
    })
    .await;
    let (Poll::Ready(first), Poll::Ready(second)) = outputs else { unreachable!("the wait ends when both are ready") };
    (first, second)
}

pub(crate) type Boxed = Pin<Box<dyn Future<Output = Status>>>;

type LastCheck = Box<dyn FnOnce() -> crate::Result<()>>;
type Queue = RefCell<VecDeque<Rc<Task>>>;

pub(crate) struct Task {
    future: RefCell<Option<Boxed>>,
    pub status: OnceCell<Status>,
    /// The task that waits for this one.
    pub waiter: Cell<Option<Parked>>,
    /// See [`crate::Request::set_last_check`].
    pub last_check: Cell<Option<LastCheck>>,
    is_parked: Cell<bool>,
    /// Where it goes when it is woken.
    woken: Rc<Queue>,
}

/// A task that is not polled until this is woken.
#[must_use]
pub struct Parked(Rc<Task>);

impl Parked {
    /// Parks the task that `context` polls, if it may be parked. The task must be about to wait for one thing alone.
    #[inline(always)]
    pub fn of(context: &Context) -> Option<Self> {
        std::ptr::eq(context.waker().vtable(), &PARKABLE).then(|| {
            // SAFETY: such a waker exists only during `Tasks::run`, and points at the task that it holds.
            let task = unsafe { &*context.waker().data().cast::<Rc<Task>>() };
            task.is_parked.set(true);
            Self(task.clone())
        })
    }

    pub fn wake(self) {
        self.0.woken.borrow_mut().push_back(self.0.clone());
    }
}

/// A task that is being polled is in neither queue, so nested progress passes it by.
#[derive(Default)]
pub(crate) struct Tasks {
    /// How many have not completed.
    count: Cell<usize>,
    polled: Queue,
    woken: Rc<Queue>,
}

impl Tasks {
    pub fn add(&self, future: Boxed) -> Rc<Task> {
        let task = Rc::new(Task {
            future: RefCell::new(Some(future)),
            status: OnceCell::new(),
            waiter: Cell::new(None),
            last_check: Cell::new(None),
            is_parked: Cell::new(false),
            woken: self.woken.clone(),
        });
        self.count.update(|count| count + 1);
        self.polled.borrow_mut().push_back(task.clone());
        task
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count.get() == 0
    }

    /// Polls the tasks that are not parked. Returns whether one completed or had been woken.
    #[inline(never)]
    pub fn poll(&self) -> bool {
        let next = |queue: &Queue| queue.borrow_mut().pop_front();
        let (polled, mut moved) = (self.polled.borrow().len(), false);
        for task in (0..polled).map_while(|_| next(&self.polled)) {
            moved |= self.run(task, polled > MOST_POLLED);
        }
        while let Some(task) = next(&self.woken) {
            self.run(task, true);
            moved = true;
        }
        moved
    }

    /// Returns whether this completed the task.
    fn run(&self, task: Rc<Task>, may_park: bool) -> bool {
        // SAFETY: none of the table's functions uses the pointer.
        let parkable = unsafe { Waker::new((&raw const task).cast(), &PARKABLE) };
        let mut context = Context::from_waker(if may_park { &parkable } else { Waker::noop() });
        task.is_parked.set(false);
        let polled = task.future.borrow_mut().as_mut().expect("a queued task has a future").as_mut().poll(&mut context);
        let Poll::Ready(status) = polled else {
            if !task.is_parked.get() {
                self.polled.borrow_mut().push_back(task);
            }
            return false;
        };
        task.future.take();
        task.status.get_or_init(|| status);
        task.waiter.take().into_iter().for_each(Parked::wake);
        self.count.update(|count| count - 1);
        true
    }
}

/// Puts a large future on the heap. It is made in this frame, so its caller's stays small: every page of stack that a
/// fine-grain rank touches is its own for good.
#[inline(never)]
pub(crate) fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(make())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each task waits for the one after it, so a round of progress that polled them all would complete only one.
    #[test]
    fn a_long_chain_takes_a_few_polls_for_each_task() {
        const LENGTH: usize = 1000;
        let (tasks, polls, is_open) = (Tasks::default(), Rc::new(Cell::new(0)), Rc::new(Cell::new(false)));
        let chain = Rc::new(RefCell::new(Vec::<Rc<Task>>::new()));
        for place in 0..LENGTH {
            let (others, polls, is_open) = (chain.clone(), polls.clone(), is_open.clone());
            let task = tasks.add(Box::pin(std::future::poll_fn(move |context| {
                polls.update(|polls| polls + 1);
                match others.borrow().get(place + 1) {
                    Some(next) if next.status.get().is_none() => next.waiter.set(Parked::of(context)),
                    None if !is_open.get() => {}
                    _ => return Poll::Ready(Status::EMPTY),
                }
                Poll::Pending
            })));
            chain.borrow_mut().push(task);
        }
        for round in 0..LENGTH {
            is_open.set(round > LENGTH / 2);
            tasks.poll();
        }
        assert!(tasks.is_empty() && polls.get() < 3 * LENGTH, "{} polls", polls.get());
    }
}
