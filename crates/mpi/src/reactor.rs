//! The thread that waits for the requests which tasks await, and wakes those tasks.
//!
//! It starts when a task first has to sleep. It waits as any blocking call does, so a deadlock among tasks is reported too,
//! and it is parked while nothing is awaited. A waker is the user's code, so it is called and dropped only outside the gate.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use slab::Slab;
use tutti_core::{Class, Error, Status};

use crate::job::{Guarded, Job};
use crate::request::Operation;

/// For so long a task is polled again at once, since a sleep would take longer than many operations do.
const SPIN: Duration = Duration::from_micros(50);

#[derive(Default)]
struct WakerSlot(Mutex<Option<Waker>>);

impl WakerSlot {
    fn replace(&self, waker: Option<Waker>) -> Option<Waker> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), waker)
    }
}

#[derive(Default)]
pub(crate) struct Reactor {
    thread: RefCell<Option<Thread>>,
    awaited: RefCell<Slab<Arc<WakerSlot>>>,
    /// The keys of those that are complete.
    complete: RefCell<Vec<usize>>,
}

impl Reactor {
    /// Makes the thread look again.
    pub fn rouse(&self, job: &Job) {
        self.thread.borrow().iter().for_each(Thread::unpark);
        job.rank.rouse();
    }

    fn watch(job: &Rc<Job>, operation: Rc<Operation>, slot: Arc<WakerSlot>) -> tutti_core::Result<()> {
        if job.reactor.thread.borrow().is_none() {
            // The thread gets its handle once it exists, since a handle must not be dropped here.
            let (sender, receiver) = std::sync::mpsc::channel();
            let started = thread::Builder::new().name("tutti".into()).spawn(move || receiver.iter().for_each(serve));
            let started =
                started.map_err(|cause| Error::new(Class::Other, format_args!("cannot start a thread: {cause}")))?;
            sender.send(Guarded::new(job, ())).expect("the thread waits for it");
            job.reactor.thread.replace(Some(started.thread().clone()));
        }
        let (key, owner) = (job.reactor.awaited.borrow_mut().insert(slot), job.clone());
        drop(job.rank.spawn_task(async move {
            poll_fn(|context| operation.core.poll_complete(context)).await;
            owner.reactor.complete.borrow_mut().push(key);
            Status::EMPTY
        }));
        job.reactor.rouse(job);
        Ok(())
    }

    /// Waits until there are tasks to wake, unless nothing is awaited. At the end of the job, that is all of them.
    fn next(&self, job: &Job) -> Vec<Arc<WakerSlot>> {
        job.gate.name_call("await");
        job.rank
            .wait_until(|| self.awaited.borrow().is_empty() || !self.complete.borrow().is_empty() || job.has_ended());
        let mut awaited = self.awaited.borrow_mut();
        if job.has_ended() {
            self.thread.take();
            return awaited.iter().map(|(_, slot)| slot.clone()).collect();
        }
        self.complete.take().into_iter().map(|key| awaited.remove(key)).collect()
    }
}

fn serve(rank: Guarded<()>) {
    loop {
        let (slots, has_ended) = rank.with(|(), job| (job.reactor.next(job), job.has_ended()));
        slots.iter().filter_map(|slot| slot.replace(None)).for_each(Waker::wake);
        if has_ended {
            return;
        } else if slots.is_empty() {
            thread::park();
        }
    }
}

/// How far a task has come in awaiting one request.
#[derive(Default)]
pub(crate) struct Awaiting {
    since: Option<Instant>,
    slot: Option<Arc<WakerSlot>>,
}

impl Awaiting {
    /// Has `waker` woken by the time that `operation` is complete.
    pub fn register(&mut self, operation: &Guarded<Rc<Operation>>, waker: &Waker) -> crate::Result<()> {
        if self.since.get_or_insert_with(Instant::now).elapsed() < SPIN {
            waker.wake_by_ref();
            return Ok(());
        }
        let (is_new, slot) = (self.slot.is_none(), self.slot.get_or_insert_default());
        let has_been_woken = slot.replace(Some(waker.clone())).is_none();
        if is_new {
            let watched =
                operation.call("await", |operation, job| Reactor::watch(job, operation.clone(), slot.clone()));
            return watched.inspect_err(|_| self.slot = None);
        } else if has_been_woken && operation.with(|operation, job| operation.core.is_complete() || job.has_ended()) {
            waker.wake_by_ref();
        }
        Ok(())
    }
}

impl Drop for Awaiting {
    fn drop(&mut self) {
        self.slot.iter().for_each(|slot| drop(slot.replace(None)));
    }
}
