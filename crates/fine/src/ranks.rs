//! Which rank is calling, and tables that hold something for each rank that needs it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};

use tutti_sys::thread;

struct Process {
    count: usize,
    /// False under `FGmpiexec`, where the ranks share the C library's state as they share the program's variables.
    is_private: bool,
    id: u32,
    thread: usize,
}

static PROCESS: OnceLock<Process> = OnceLock::new();
/// One more than the rank that had the last turn.
static LAST: AtomicUsize = AtomicUsize::new(0);

pub fn start(count: usize, is_private: bool) {
    PROCESS.get_or_init(|| Process { count, is_private, id: std::process::id(), thread: thread::id() });
    // A signal handler must not be the first to look the hook up.
    current();
}

pub fn count() -> usize {
    PROCESS.get().map_or(0, |process| process.count)
}

/// The rank whose turn it is, counted from 0 in this process. Its threads and its children of `fork` get the same answer.
pub fn current() -> Option<usize> {
    // SAFETY: it has no preconditions.
    usize::try_from(unsafe { hook!("tutti_fine_rank", fn() -> i64)?() }).ok()
}

/// Whether each rank has its own state in the C library.
#[inline]
pub fn are_private() -> bool {
    PROCESS.get().is_some_and(|process| process.is_private)
}

/// The current rank, if it has.
pub fn private() -> Option<usize> {
    are_private().then(current).flatten()
}

pub fn is_ranks_thread() -> bool {
    PROCESS.get().is_some_and(|process| process.thread == thread::id())
}

pub fn is_child() -> bool {
    PROCESS.get().is_some_and(|process| process.id != std::process::id())
}

/// The rank that has the turn, or had the last one.
#[inline]
pub fn last() -> Option<usize> {
    LAST.load(Relaxed).checked_sub(1)
}

pub fn replace_last(next: usize) -> Option<usize> {
    let previous = last();
    LAST.store(next + 1, Relaxed);
    previous
}

/// Says why, with the rank if there is one, and ends the job.
pub fn refuse(why: impl std::fmt::Display) -> ! {
    let why = why.to_string();
    let refuse = hook!("tutti_fine_refuse", fn(*const u8, usize) -> !).expect("only a hosted program is refused");
    // SAFETY: the text has this length.
    unsafe { refuse(why.as_ptr(), why.len()) }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

/// A value for each rank, made when it is first needed. Until some rank needs one, the table takes no memory.
pub struct PerRank<T>(OnceLock<Box<[OnceLock<Box<T>>]>>);

impl<T: Default> PerRank<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn of(&self, rank: usize) -> &T {
        self.0.get_or_init(|| (0..count()).map(|_| OnceLock::new()).collect())[rank].get_or_init(Box::default)
    }

    /// Makes nothing, so a signal handler may ask.
    #[inline]
    pub fn get(&self, rank: usize) -> Option<&T> {
        self.0.get()?.get(rank)?.get().map(|value| &**value)
    }
}
