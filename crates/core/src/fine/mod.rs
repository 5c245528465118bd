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
use std::time::{Duration, Instant};

pub(crate) use commons::Commons;
use hub::Hub;
use mail::{Mail, Post};
use turns::{Pause, Turns};
use tutti_boot::picture::Party;
use tutti_sys::Globals;

use crate::process::Process;
use crate::settings::{Switch, WindowPath};
use crate::watch::Manner;
use crate::{Class, Error, Gate, Rank, Result, Settings, fail};

/// The hub is served this often while ranks can run, so that one batch takes the messages of many.
const SERVE_EVERY: Duration = Duration::from_micros(20);
/// The same while some rank sleeps, and none can run.
const DOZE: Duration = Duration::from_micros(200);

/// Runs the fine-grain ranks of a process. They are numbered from 0 here, and from `ranks().start` in the job.
pub struct Carrier {
    hub: Hub,
    turns: Turns,
    mail: Mail,
    globals: Globals,
    /// Those of the ranks that have joined.
    processes: Box<[OnceCell<Rc<Process>>]>,
    pub(crate) commons: Commons,
    settings: Settings,
    /// Whether a frame has come or gone since this was last taken.
    has_moved: Cell<bool>,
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
            processes: (0..count).map(|_| OnceCell::new()).collect(),
            commons: Commons::new(hub.place(0).size),
            // Boards and locks in shared memory would leave a rank waiting for something that sends it no mail.
            settings: Settings { fine_ranks: count, boards: Switch::Off, window_path: WindowPath::Frames, ..settings },
            has_moved: Cell::new(false),
            hub,
        }));
        carrier.hub.process().watch.carried.set(Some(carrier));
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

    /// Whether all the other ranks of this process have ended.
    pub fn is_last(&self) -> bool {
        self.turns.living() == 1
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
    /// `before` ahead of each turn, while the variables of the last rank that ran are still in place.
    pub fn run(&'static self, body: fn(usize), before: impl Fn(usize)) -> Result<()> {
        let (hub, turns) = (self.hub.process(), &self.turns);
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
        let (hub, turns) = (self.hub.process(), &self.turns);
        let has_work = || {
            self.serve_hub();
            turns.ready_count() > 0
        };
        let Some(alarm) = turns.next_alarm() else { return hub.wait_until(has_work) };
        if !hub.progress() && !has_work() {
            let pause = alarm.saturating_duration_since(Instant::now());
            std::thread::sleep(if hub.place.size > 1 { pause.min(DOZE) } else { pause });
        }
        turns.wake_sleepers(Instant::now());
    }

    fn serve_hub(&self) {
        self.hub.dispatch(|waiter| self.turns.wake(waiter));
        self.hub.collect(|| self.mail.has_room(), |batch| self.sort_in(batch));
    }

    /// Makes the current rank a member of the job.
    pub(crate) fn admit(&'static self) -> Result<Rank> {
        let Some(index) = self.current().filter(|_| self.turns.is_own_thread()) else {
            fail!(Other, "only the main function of a fine-grain rank may start MPI");
        };
        let post = Box::new(Post::new(self, index));
        let process = self.hub.process().fine_rank(self, self.hub.place(index), post);
        let rank = Rank::new(process, self.hub.process().job.clone());
        self.processes[index].get_or_init(|| rank.process.clone());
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

    /// Lets the others run for this long at least. The rank's messages move meanwhile.
    pub fn sleep(&self, time: Duration) {
        let Some(index) = self.current() else { return };
        let alarm = Instant::now() + time.min(Duration::from_secs(u32::MAX.into()));
        self.turns.set_alarm(index, alarm);
        loop {
            self.block();
            while self.processes[index].get().is_some_and(|process| process.progress()) {}
            if Instant::now() >= alarm {
                return;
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
        self.hub.process().fail(self.ranks().start + index as u32, why, status)
    }

    /// What each rank does, while none has its turn.
    pub(crate) fn parties(&self) -> impl Iterator<Item = Party> {
        self.ranks().zip(&self.processes).enumerate().map(|(index, (rank, process))| {
            let plain = |outline: &str| Party::new(0, rank..rank + 1, outline.into(), String::new());
            match (self.turns.activity(index), process.get()) {
                ((Pause::Ended, _), _) => plain("ended"),
                (_, None) => plain("running, before MPI_Init"),
                ((pause, call), Some(process)) => {
                    let manner = if pause == Pause::Polling { Manner::Polling } else { Manner::Blocked };
                    process.stall_in(call, manner).party(0, rank)
                }
            }
        })
    }
}
