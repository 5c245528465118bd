//! The coroutines, and whose turn it is. A rank that is blocked is in no queue.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::time::Instant;
use std::{io, ptr};

use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, Yielder};
use tutti_sys::{Context, Stacks, thread};

use crate::Gate;

/// By default the stacks share this much address space, within the usual size of a process's stack and a floor. Only
/// pages that are touched take memory, but each 2 MiB between two that are takes a page of the kernel's tables.
const ALL_STACKS: usize = 16 << 30;
const USUAL_STACKS: (usize, usize) = (256 << 10, 8 << 20);
/// The library's own calls need this much.
const SMALLEST_STACK: usize = 32 << 10;

/// Why a rank has given up its turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Pause {
    Polling,
    Blocked,
    Ended,
}

struct Span(Range<usize>);

// SAFETY: a span is one coroutine's for good, ends on a page, and starts with a guard whenever that runs.
unsafe impl Stack for Span {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.end).expect("nothing is mapped at 0")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.start).expect("nothing is mapped at 0")
    }
}

struct Slot {
    /// Never dropped, since `exit` ends a rank with C's frames on its stack.
    coroutine: Cell<Option<&'static mut Coroutine<(), Pause, (), Span>>>,
    yielder: Cell<*const Yielder<(), Pause>>,
    pause: Cell<Pause>,
    call: Cell<&'static str>,
    is_ready: Cell<bool>,
}

pub struct Turns {
    gate: &'static Gate,
    thread: usize,
    stacks: Stacks,
    slots: Box<[Slot]>,
    ready: RefCell<VecDeque<u32>>,
    alarms: RefCell<BinaryHeap<Reverse<(Instant, usize)>>>,
    current: Cell<Option<usize>>,
    living: Cell<usize>,
    /// What each rank starts with.
    context: Context,
    /// A rank calls this, outside the gate, whenever it gets its turn back.
    pub on_return: Cell<fn()>,
}

impl Turns {
    /// With no `stack_bytes`, it picks a size.
    pub fn new(gate: &'static Gate, count: usize, stack_bytes: usize) -> io::Result<Self> {
        let usual = (ALL_STACKS / count).clamp(USUAL_STACKS.0, USUAL_STACKS.1);
        let slot = |_| Slot {
            coroutine: Cell::new(None),
            yielder: Cell::new(ptr::null()),
            pause: Cell::new(Pause::Polling),
            call: Cell::new(""),
            is_ready: Cell::new(true),
        };
        Ok(Self {
            gate,
            thread: thread::id(),
            stacks: Stacks::new(count, if stack_bytes == 0 { usual } else { stack_bytes.max(SMALLEST_STACK) })?,
            slots: (0..count).map(slot).collect(),
            ready: RefCell::new((0..count as u32).collect()),
            alarms: RefCell::default(),
            current: Cell::new(None),
            living: Cell::new(count),
            context: Context::save(),
            on_return: Cell::new(|| ()),
        })
    }

    pub fn current(&self) -> Option<usize> {
        self.current.get()
    }

    pub fn is_own_thread(&self) -> bool {
        thread::id() == self.thread
    }

    pub fn overflow_at(&self, address: usize) -> Option<usize> {
        self.stacks.span(self.current()?).contains(&address).then(|| self.stacks.bytes())
    }

    pub fn living(&self) -> usize {
        self.living.get()
    }

    pub fn has_begun(&self, index: usize) -> bool {
        !self.slots[index].yielder.get().is_null()
    }

    /// Why a rank last paused, and in which call.
    pub fn activity(&self, index: usize) -> (Pause, &'static str) {
        (self.slots[index].pause.get(), self.slots[index].call.get())
    }

    pub fn ready_count(&self) -> usize {
        self.ready.borrow().len()
    }

    /// Queues a rank for a turn, unless it is queued. Returns false if it has ended.
    pub fn wake(&self, index: usize) -> bool {
        let slot = &self.slots[index];
        let is_alive = slot.pause.get() != Pause::Ended;
        if is_alive && !slot.is_ready.replace(true) {
            self.ready.borrow_mut().push_back(index as u32);
        }
        is_alive
    }

    pub fn next(&self) -> Option<usize> {
        let mut ready = self.ready.borrow_mut();
        // A rank may have woken itself in its last turn.
        let mut queued = std::iter::from_fn(|| ready.pop_front()).map(|index| index as usize);
        let index = queued.find(|&index| self.slots[index].pause.get() != Pause::Ended)?;
        self.slots[index].is_ready.set(false);
        Some(index)
    }

    /// Runs a rank until it pauses. It starts in `body`.
    pub fn resume(&'static self, index: usize, body: fn(usize)) -> io::Result<Pause> {
        let slot = &self.slots[index];
        self.stacks.prepare(index)?;
        let coroutine = slot.coroutine.take().unwrap_or_else(|| {
            Box::leak(Box::new(Coroutine::with_stack(Span(self.stacks.span(index)), move |yielder, ()| {
                slot.yielder.set(yielder);
                // SAFETY: the locale is the one that the process started with.
                unsafe { self.context.restore() };
                body(index);
            })))
        });
        self.current.set(Some(index));
        let pause = self.gate.outside(|| coroutine.resume(())).as_yield().unwrap_or(Pause::Ended);
        self.current.set(None);
        slot.coroutine.set(Some(coroutine));
        slot.pause.set(pause);
        match pause {
            Pause::Polling => _ = self.wake(index),
            Pause::Blocked => {}
            Pause::Ended => self.living.update(|living| living - 1),
        }
        Ok(pause)
    }

    /// The caller is the current rank.
    pub fn pause(&self, why: Pause) {
        let slot = &self.slots[self.current().expect("a rank is running")];
        slot.call.set(self.gate.call());
        // SAFETY: the yielder lies at the top of the stack that this runs on, and only this rank could free its locale.
        self.gate.outside(|| unsafe {
            let context = Context::save();
            (*slot.yielder.get()).suspend(why);
            self.on_return.get()();
            context.restore();
        });
    }

    pub fn set_alarm(&self, index: usize, time: Instant) {
        self.alarms.borrow_mut().push(Reverse((time, index)));
    }

    pub fn cancel_alarm(&self, index: usize) {
        self.alarms.borrow_mut().retain(|&Reverse((_, sleeper))| sleeper != index);
    }

    pub fn next_alarm(&self) -> Option<Instant> {
        self.alarms.borrow().peek().map(|Reverse((time, _))| *time)
    }

    pub fn has_sleepers(&self) -> bool {
        self.next_alarm().is_some()
    }

    pub fn wake_sleepers(&self, now: Instant) {
        while self.next_alarm().is_some_and(|time| time <= now) {
            self.alarms.borrow_mut().pop().map(|Reverse((_, index))| self.wake(index));
        }
    }
}
