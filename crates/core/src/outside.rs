//! Long work that needs nothing of the rank's, such as a system call on a file. It runs with the gate open.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Builder, JoinHandle};

use tutti_sys::thread;

use crate::Comm;
use crate::rank_state::RankState;
use crate::task::until;

/// While one exists, the process is not stalled, whatever its threads wait for.
struct Busy<'a>(&'a RankState);

impl<'a> Busy<'a> {
    fn new(rank_state: &'a RankState) -> Self {
        rank_state.note_movement();
        rank_state.watch.work_outside.update(|count| count + 1);
        Self(rank_state)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.watch.work_outside.update(|count| count - 1);
    }
}

/// A thread that borrows from a future, and so must end before the future does.
struct Helper(Option<JoinHandle<()>>);

impl Drop for Helper {
    fn drop(&mut self) {
        if let Some(Err(panic)) = self.0.take().map(JoinHandle::join) {
            resume_unwind(panic);
        }
    }
}

impl Comm {
    /// Runs `work` on this thread, while other threads may make their calls.
    pub fn outside<T>(&self, work: impl FnOnce() -> T + Send) -> T {
        let _busy = Busy::new(self.rank_state());
        self.rank_state().gate.outside(work)
    }

    /// The same for a step of a nonblocking call that the thread with the id `caller` began. Any thread's call may
    /// come to make that step, so all others leave `work` to a new thread, and carry on.
    ///
    /// # Safety
    /// What `work` borrows must stay valid until this future is complete or dropped, even if it is leaked.
    pub async unsafe fn outside_for<T: Send>(&self, caller: usize, work: impl FnOnce() -> T + Send) -> T {
        let rank_state = self.rank_state();
        if thread::id() == caller {
            return self.outside(work);
        }
        let (mut work, mut output, is_done) = (Some(work), None, AtomicBool::new(false));
        let (_busy, bell) = (Busy::new(rank_state), rank_state.process().bell());
        let help = || {
            output = work.take().map(|work| work());
            is_done.store(true, Ordering::Release);
            bell.ring();
        };
        // SAFETY: the helper is joined before anything that it borrows goes.
        let started = thread::without_signals(|| unsafe { Builder::new().name("tutti".into()).spawn_unchecked(help) });
        if let Ok(handle) = started {
            let helper = Helper(Some(handle));
            // A helper that panics finishes without saying so.
            until(|| is_done.load(Ordering::Acquire) || helper.0.as_ref().is_some_and(JoinHandle::is_finished)).await;
        }
        output.unwrap_or_else(|| self.outside(work.expect("work that gave no output has not begun")))
    }

    /// Makes this rank's waits look again, after a change that the engine does not see.
    pub fn note_progress(&self) {
        self.rank_state().has_moved.set(true);
        self.rank_state().process().rouse();
    }
}
