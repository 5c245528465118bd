//! The lock that lets one thread at a time into the library.
//!
//! While one thread makes the calls, the gate is biased to it, and passing costs two plain stores. Any
//! other thread takes the mutex and revokes the bias, paying for the fence that the owner left out.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, compiler_fence};

use parking_lot::{Mutex, MutexGuard};
use tutti_sys::{sanitizers, thread};

/// Entries in a row by one thread that win it the bias back. A revocation costs about as much as they save.
const STREAK_FOR_BIAS: u32 = 256;

/// One thread's flag. A thread that has lost the bias may still write its own, so they are never shared or freed.
struct Seat {
    thread: usize,
    inside: AtomicBool,
}

static NO_SEAT: Seat = Seat { thread: 0, inside: AtomicBool::new(false) };
const NOBODY: *mut Seat = (&raw const NO_SEAT).cast_mut();

struct History {
    seats: Vec<&'static Seat>,
    last_thread: usize,
    streak: u32,
}

pub struct Gate {
    /// The seat that has the bias.
    owner: AtomicPtr<Seat>,
    /// The seat of the thread that is inside, or nobody's if that thread holds the mutex.
    holder: AtomicPtr<Seat>,
    mutex: Mutex<History>,
    /// How many threads are blocked on the mutex.
    waiters: AtomicUsize,
    is_shared: AtomicBool,
    is_contended: AtomicBool,
    /// The name of the call that the thread inside is making.
    call: (AtomicPtr<u8>, AtomicUsize),
}

#[inline(always)]
fn seat(pointer: *mut Seat) -> &'static Seat {
    // SAFETY: the gate stores only pointers to seats that are never freed.
    unsafe { &*pointer }
}

impl Gate {
    pub const fn new() -> Self {
        Self {
            owner: AtomicPtr::new(NOBODY),
            holder: AtomicPtr::new(NOBODY),
            mutex: Mutex::new(History { seats: Vec::new(), last_thread: 0, streak: 0 }),
            waiters: AtomicUsize::new(0),
            is_shared: AtomicBool::new(false),
            is_contended: AtomicBool::new(false),
            call: (AtomicPtr::new(ptr::dangling_mut()), AtomicUsize::new(0)),
        }
    }

    /// Waits until no other thread is inside. A thread that is inside must not enter again.
    #[inline(always)]
    pub fn enter(&self) -> Held<'_> {
        let owner = self.owner.load(Relaxed);
        if seat(owner).thread == thread::id() {
            seat(owner).inside.store(true, Relaxed);
            // `revoke` turns this into a full fence when it matters.
            compiler_fence(SeqCst);
            if self.owner.load(Acquire) == owner {
                return Held(self);
            }
            seat(owner).inside.store(false, Release);
        }
        self.enter_by_mutex();
        Held(self)
    }

    #[inline(never)]
    fn enter_by_mutex(&self) {
        let mut history = self.mutex.try_lock().unwrap_or_else(|| {
            self.waiters.fetch_add(1, SeqCst);
            let history = self.mutex.lock();
            self.waiters.fetch_sub(1, Relaxed);
            history
        });
        sanitizers::note_acquire(self);
        self.revoke();
        let me = thread::id();
        history.streak = match history.last_thread {
            0 => STREAK_FOR_BIAS,
            last if last == me => history.streak.wrapping_add(1),
            _ => {
                self.note_another_thread();
                0
            }
        };
        history.last_thread = me;
        if history.streak == STREAK_FOR_BIAS {
            self.is_contended.store(false, Relaxed);
        }
        // ThreadSanitizer must hear of every passage, which the biased one has no time for.
        if history.streak == STREAK_FOR_BIAS && !sanitizers::has_thread_sanitizer() && thread::enable_fence_all() {
            let known = history.seats.iter().position(|seat| seat.thread == me).unwrap_or_else(|| {
                history.seats.push(Box::leak(Box::new(Seat { thread: me, inside: AtomicBool::new(false) })));
                history.seats.len() - 1
            });
            let mine = ptr::from_ref(history.seats[known]).cast_mut();
            seat(mine).inside.store(true, Relaxed);
            self.holder.store(mine, Relaxed);
            self.owner.store(mine, Release);
        } else {
            self.holder.store(NOBODY, Relaxed);
            // `leave` unlocks it.
            MutexGuard::leak(history);
        }
    }

    fn note_another_thread(&self) {
        self.is_shared.store(true, Relaxed);
        self.is_contended.store(true, Relaxed);
    }

    /// Takes the bias away and waits for its owner to leave. The mutex is held.
    fn revoke(&self) {
        let owner = self.owner.load(Relaxed);
        if owner != NOBODY {
            self.note_another_thread();
            self.owner.store(NOBODY, Relaxed);
            // After this, the owner either shows as inside or sees that it has lost the bias.
            thread::fence_all();
            while seat(owner).inside.load(Acquire) {
                std::thread::yield_now();
            }
        }
    }

    #[inline(always)]
    fn leave(&self) {
        let holder = self.holder.load(Relaxed);
        if holder == NOBODY {
            self.leave_by_mutex();
        } else {
            seat(holder).inside.store(false, Release);
        }
    }

    #[inline(never)]
    fn leave_by_mutex(&self) {
        sanitizers::note_release(self);
        // SAFETY: this thread locked it in `enter_by_mutex`, and leaked the guard.
        unsafe { self.mutex.force_unlock() };
    }

    /// Runs `work`, such as a user's callback, with the gate open. The calling thread must be inside.
    pub fn outside<T>(&self, work: impl FnOnce() -> T) -> T {
        /// Enters again even if `work` unwinds, since the caller's `Held` is still to be dropped.
        struct Return<'a>(&'a Gate, &'static str);
        impl Drop for Return<'_> {
            fn drop(&mut self) {
                std::mem::forget(self.0.enter());
                self.0.name_call(self.1);
            }
        }
        let _return = Return(self, self.call());
        self.leave();
        work()
    }

    /// Names the call of the thread that is inside, for the report of a stall.
    #[inline(always)]
    pub fn name_call(&self, name: &'static str) {
        self.call.0.store(name.as_ptr().cast_mut(), Relaxed);
        self.call.1.store(name.len(), Relaxed);
    }

    pub(crate) fn call(&self) -> &'static str {
        // SAFETY: they are the parts of one static string, since only the thread that is inside changes them.
        unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(self.call.0.load(Relaxed), self.call.1.load(Relaxed)))
        }
    }

    /// Whether more than one thread has ever come to the gate.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    /// Whether that was lately, so that a thread which spins inside may be keeping another out.
    #[inline]
    pub fn is_contended(&self) -> bool {
        self.is_contended.load(Relaxed)
    }

    /// Whether a thread is blocked on its way in.
    pub(crate) fn has_waiters(&self) -> bool {
        self.waiters.load(SeqCst) > 0
    }

    /// Whether some thread is inside.
    pub fn is_entered(&self) -> bool {
        seat(self.holder.load(Relaxed)).inside.load(Relaxed) || self.mutex.is_locked()
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

/// Keeps other threads out until it is dropped.
#[must_use]
pub struct Held<'a>(&'a Gate);

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.leave();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use super::*;

    #[test]
    fn one_visit_from_another_thread_is_forgotten() {
        let gate = Gate::new();
        drop(gate.enter());
        std::thread::scope(|scope| _ = scope.spawn(|| drop(gate.enter())));
        let contended = (0..1000).take_while(|_| (gate.enter(), gate.is_contended()).1);
        assert_eq!((contended.count() as u32, gate.is_shared()), (STREAK_FOR_BIAS, true));
    }

    #[test]
    fn threads_exclude_each_other_while_the_bias_moves() {
        const ROUNDS: u64 = 200_000;
        let (gate, count) = (Gate::new(), AtomicU64::new(0));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for round in 0..ROUNDS {
                        let _held = gate.enter();
                        if round % 1000 == 0 {
                            gate.outside(std::thread::yield_now);
                        }
                        count.store(std::hint::black_box(count.load(Relaxed)) + 1, Relaxed);
                    }
                });
            }
        });
        assert_eq!(count.into_inner(), 4 * ROUNDS);
    }
}
