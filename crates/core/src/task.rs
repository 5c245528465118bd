//! Futures that progress drives, for the nonblocking calls that take several steps.

use std::cell::{OnceCell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::Status;

/// Polls a future once. There are no wakers: progress polls every task that is not complete.
#[inline(always)]
pub(crate) fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Completes once `is_ready` says so.
#[inline(always)]
pub(crate) fn until(mut is_ready: impl FnMut() -> bool) -> impl Future<Output = ()> {
    std::future::poll_fn(move |_| if is_ready() { Poll::Ready(()) } else { Poll::Pending })
}

pub(crate) type Boxed = Pin<Box<dyn Future<Output = Status>>>;

pub(crate) struct Task {
    /// Borrowed while it is polled, which is how nested progress knows to skip it.
    future: RefCell<Option<Boxed>>,
    pub status: OnceCell<Status>,
}

impl Task {
    /// Returns whether this poll completed it.
    fn poll(&self) -> bool {
        let Ok(mut future) = self.future.try_borrow_mut() else { return false };
        let Some(Poll::Ready(status)) = future.as_mut().map(|future| poll_once(future.as_mut())) else { return false };
        *future = None;
        self.status.set(status).is_ok()
    }
}

#[derive(Default)]
pub(crate) struct Tasks(RefCell<Vec<Rc<Task>>>);

impl Tasks {
    pub fn add(&self, future: Boxed) -> Rc<Task> {
        let task = Rc::new(Task { future: RefCell::new(Some(future)), status: OnceCell::new() });
        self.0.borrow_mut().push(task.clone());
        task
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Polls the tasks in the order in which they began. Returns whether one completed.
    #[inline(never)]
    pub fn poll(&self) -> bool {
        // A task may run a user's callback, which may change the list; a task missed here is polled next time.
        let tasks = (0..).map_while(|index| self.0.borrow().get(index).cloned());
        let completed = tasks.fold(false, |completed, task| task.poll() | completed);
        if completed {
            self.0.borrow_mut().retain(|task| task.status.get().is_none());
        }
        completed
    }
}
