//! Fine-grain ranks: many ranks in one thread, each a coroutine with a stack and variables of its own.
//!
//! Each has a whole [`Process`], whose only transport is the [`mail`] of its [`Carrier`]. The carrier itself is an
//! ordinary rank of the launcher's job, the [`hub`], and passes that mail on to the other carriers.

mod commons;
mod hub;
mod mail;
mod turns;

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(crate) use commons::Commons;
use hub::Hub;
use mail::{Mail, Post};
use turns::{Pause, Turns};
use tutti_boot::picture::Party;
use tutti_sys::Globals;

use crate::rank_state::RankState;
use crate::settings::{Switch, WindowPath};
use crate::watch::Manner;
use crate::{Class, Error, Gate, Rank, Result, Settings, fail};

/// The hub is served this often while ranks can run, so that one batch takes the messages of many.
const SERVE_EVERY: Duration = Duration::from_micros(20);
/// The same while some rank sleeps, and none can run.
const DOZE: Duration = Duration::from_micros(200);
/// The same with no other process to hear from, when only a signal can end a sleep early.
const LONE_DOZE: Duration = Duration::from_millis(10);

/// Runs the fine-grain ranks of a process. They are numbered from 0 here, and from `ranks().start` in the job.
pub struct Carrier {
    hub: Hub,
    turns: Turns,
    mail: Mail,
    globals: Globals,
    /// Those of the ranks that have joined.
    rank_states: Box<[OnceCell<Rc<RankState>>]>,
    pub(crate) commons: Commons,
    settings: Settings,
    /// Whether a frame has come or gone since this was last taken.
    has_moved: Cell<bool>,
    /// Whether every rank is to get a turn, though it has no mail.
    must_wake_all: AtomicBool,
}

fn no_room(count: usize, what: &str, cause: std::io::Error) -> Error {
    Error::new(Class::NoMem, format_args!("no room for the {what} of {count} ranks: {cause}; use a smaller -nfg"))
}

impl Carrier {
    /// Joins the job with `settings.fine_ranks` ranks. The caller is inside `gate`.
    ///
    /// # Safety
    /// Each rank gets its own copy of the memory in `variables`, as [`Globals::new`] describes.
    pub unsafe fn start(gate: &'static Gate, settings: Settings, variables: &[Range<usize>]) -> Result<&'static Self> {
        if settings.fault_tolerance == Switch::On || settings.progress_thread == Switch::On {
            fail!(
                Other,
                "fine-grain ranks have no fault tolerance and no progress thread: do without, or without -nfg"
            );
        }
        let count = settings.fine_ranks.max(1);
        let hub = Hub::join(gate, settings.clone(), count)?;
        let carrier = Box::leak(Box::new(Self {
            turns: Turns::new(gate, count, settings.stack_size).map_err(|cause| no_room(count, "stacks", cause))?,
            // SAFETY: passed on to the caller.
            globals: unsafe { Globals::new(variables, count) }.map_err(|cause| no_room(count, "variables", cause))?,
            mail: Mail::new(count),
            rank_states: (0..count).map(|_| OnceCell::new()).collect(),
            commons: Commons::new(hub.place(0).size),
            // Boards and locks in shared memory would leave a rank waiting for something that sends it no mail.
            settings: Settings { fine_ranks: count, boards: Switch::Off, window_path: WindowPath::Frames, ..settings },
            has_moved: Cell::new(false),
            must_wake_all: AtomicBool::new(false),
            hub,
        }));
        carrier.hub.rank_state().watch.carried.set(Some(carrier));
        Ok(carrier)
    }

    /// As in `MPI_COMM_WORLD`.
    pub fn ranks(&self) -> Range<u32> {
        self.hub.ranks.clone()
    }

    /// The rank whose turn it is. A signal handler may ask.
    pub fn current(&self) -> Option<usize> {
        self.turns.current()
    }

    /// How many processes the job has.
    pub fn process_count(&self) -> u32 {
        self.hub.rank_state().place.size
    }

    /// Gives every rank a turn soon. A signal handler may call this.
    pub fn wake_all(&self) {
        self.must_wake_all.store(true, Relaxed);
    }

    /// What each rank starts with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The size of the current rank's stack, if a fault at `address` means that it is full.
    pub fn overflow_at(&self, address: usize) -> Option<usize> {
        self.turns.overflow_at(address)
    }

    /// Runs `body` as each rank, outside the gate, and leaves the job when all the job's ranks have ended. It calls
    /// `before` ahead of each turn, while the variables of the last rank that ran are still in place. A rank that has
    /// waited calls `on_return` first.
    pub fn run(&'static self, body: fn(usize), before: impl Fn(usize), on_return: fn()) -> Result<()> {
        self.turns.on_return.set(on_return);
        let (hub, turns) = (self.hub.rank_state(), &self.turns);
        let (mut served, mut fruitless) = (Instant::now(), 0);
        while turns.living() > 0 {
            let Some(index) = turns.next() else {
                self.wait_for_work();
                continue;
            };
            before(index);
            let pause = self.give_turn(index, body).unwrap_or_else(|cause| self.die(cause));
            let has_moved = self.has_moved.take() || pause != Pause::Polling || turns.has_sleepers();
            fruitless = if has_moved { 0 } else { fruitless + 1 };
            if has_moved {
                hub.note_movement();
            } else if fruitless >= turns.ready_count() {
                // All that can run have polled in vain.
                (fruitless, served) = (0, served - SERVE_EVERY);
                hub.poll();
            }
            let now = Instant::now();
            if now - served >= SERVE_EVERY {
                served = now;
                turns.wake_sleepers(now);
                hub.progress();
                self.serve_hub();
            }
        }
        self.hub.leave(|| self.serve_hub())
    }

    fn give_turn(&'static self, index: usize, body: fn(usize)) -> std::io::Result<Pause> {
        // SAFETY: there is a copy for each rank.
        unsafe {
            if !self.turns.has_begun(index) {
                self.globals.prime(index);
            }
            self.globals.turn_to(index)?;
        }
        let pause = self.turns.resume(index, body)?;
        if pause == Pause::Ended {
            self.mail.discard(index);
        }
        Ok(pause)
    }

    fn wait_for_work(&self) {
        let (hub, turns) = (self.hub.rank_state(), &self.turns);
        let has_work = || {
            self.serve_hub();
            turns.ready_count() > 0
        };
        let Some(alarm) = turns.next_alarm() else { return hub.wait_until(has_work) };
        if !hub.progress() && !has_work() {
            let pause = alarm.saturating_duration_since(Instant::now());
            std::thread::sleep(pause.min(if hub.place.size > 1 { DOZE } else { LONE_DOZE }));
        }
        turns.wake_sleepers(Instant::now());
    }

    fn serve_hub(&self) {
        if self.must_wake_all.load(Relaxed) && self.must_wake_all.swap(false, Relaxed) {
            (0..self.rank_states.len()).for_each(|index| _ = self.turns.wake(index));
        }
        self.hub.dispatch(|waiter| self.turns.wake(waiter));
        self.hub.collect(|| self.mail.has_room(), |batch| self.sort_in(batch));
    }

    /// Makes the current rank a member of the job.
    pub(crate) fn admit(&'static self) -> Result<Rank> {
        let Some(index) = self.current().filter(|_| self.turns.is_own_thread()) else {
            fail!(Other, "only the main function of a fine-grain rank may start MPI");
        };
        let post = Box::new(Post::new(self, index));
        let rank_state = self.hub.rank_state().fine_rank(self, self.hub.place(index), post);
        let rank = Rank::new(rank_state);
        self.rank_states[index].get_or_init(|| rank.rank_state.clone());
        Ok(rank)
    }

    /// The number of the process that carries a rank.
    pub(crate) fn process_of(&self, rank: u32) -> u32 {
        self.hub.process_of(rank)
    }

    /// Whether the calling thread is a rank. For the rest it must be, and inside the gate.
    pub fn is_calling_rank(&self) -> bool {
        self.turns.is_own_thread() && self.current().is_some()
    }

    fn pause(&self, why: Pause) {
        if !self.is_calling_rank() {
            self.die("a second thread waits in MPI, which only a fine-grain rank's own may do");
        }
        self.turns.pause(why);
    }

    /// Lets the others run until this rank has mail.
    pub(crate) fn block(&self) {
        self.pause(Pause::Blocked);
    }

    /// Gives each other rank that can run a turn.
    pub fn give_way(&self) {
        self.pause(Pause::Polling);
    }

    /// Lets the others run for this long at least, or until `is_interrupted`. The rank's messages move meanwhile.
    pub fn sleep(&self, time: Duration, is_interrupted: impl Fn() -> bool) {
        let Some(index) = self.current() else { return };
        let alarm = Instant::now() + time.min(Duration::from_secs(u32::MAX.into()));
        self.turns.set_alarm(index, alarm);
        loop {
            self.block();
            while self.rank_states[index].get().is_some_and(|rank_state| rank_state.progress()) {}
            if Instant::now() >= alarm {
                return;
            } else if is_interrupted() {
                return self.turns.cancel_alarm(index);
            }
        }
    }

    /// Ends the calling rank.
    pub fn end(&self) -> ! {
        self.pause(Pause::Ended);
        unreachable!("a rank that has ended gets no turn");
    }

    /// Says why, with the current rank, and ends the job.
    pub fn die(&self, why: impl std::fmt::Display) -> ! {
        self.fail(self.current().unwrap_or(0), why, 1)
    }

    /// The same for any rank, with an exit status.
    pub fn fail(&self, index: usize, why: impl std::fmt::Display, status: i32) -> ! {
        self.hub.rank_state().fail(self.ranks().start + index as u32, why, status)
    }

    /// What each rank does, while none has its turn.
    pub(crate) fn parties(&self) -> impl Iterator<Item = Party> {
        self.ranks().zip(&self.rank_states).enumerate().map(|(index, (rank, rank_state))| {
            let plain = |outline: &str| Party::new(0, rank..rank + 1, outline.into(), String::new());
            match (self.turns.activity(index), rank_state.get()) {
                ((Pause::Ended, _), _) => plain("ended"),
                (_, None) => plain("running, before MPI_Init"),
                ((pause, call), Some(rank_state)) => {
                    let manner = if pause == Pause::Polling { Manner::Polling } else { Manner::Blocked };
                    rank_state.stall_in(call, manner).party(0, rank)
                }
            }
        })
    }
}
