//! The one loop in which every call blocks: make progress, spin, yield, then sleep.

use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tutti_transport::shm::Alarm;

use crate::courtesy::{Crowd, Pause, TURN};
use crate::fault::NOTES;
use crate::process::Process;
use crate::settings::Switch;
use crate::task::poll_once;
use crate::watch::{LISTENING_SLEEP, Manner};
use crate::{Class, Error, Result};

/// Polls before the first yield, when the rank has a core to itself: some tens of microseconds.
pub(crate) const SPINS: u32 = 2000;
/// The first sleep is short, because a frame sent just as the bell was set does not ring it.
const NAP: Duration = Duration::from_millis(1);
const SLEEP: Duration = Duration::from_millis(500);

/// How far a wait has come since something last moved.
enum Patience {
    Spinning(u32),
    Yielding(Instant),
    Sleeping(Alarm, Duration),
}

impl Process {
    /// Moves whatever can move. Returns whether anything did.
    #[inline(never)]
    pub fn progress(&self) -> bool {
        // A death explains what the network is about to complain of.
        let mut moved = self.is_tolerant() && self.listen_now_and_then() && self.has_moved.get();
        moved |= self.has_network.get() && self.poll_networks();
        moved |= self.engine.borrow_mut().progress();
        if self.engine.borrow().has_arrivals() {
            self.serve_arrivals();
            moved = true;
        }
        moved |= self.servers.poll();
        if !self.tasks.is_empty() {
            moved |= self.tasks.poll();
        }
        moved |= self.has_moved.take();
        if moved {
            self.note_movement();
            self.rouse();
        }
        moved
    }

    /// Starts on the messages that no call of the user's receives.
    #[inline(never)]
    fn serve_arrivals(&self) {
        for envelope in std::iter::from_fn(|| self.engine.borrow_mut().next_arrival()) {
            if { envelope.context } == NOTES { self.read_note() } else { self.serve_window(envelope) }
        }
    }

    /// Counts a call that got by without progress. Now and then one makes some, so that other traffic moves
    /// however lucky the calls are.
    #[inline(always)]
    pub fn took_shortcut(&self) {
        self.shortcuts.update(|count| count.wrapping_add(1));
        if self.shortcuts.get() == 0 {
            self.progress();
        }
    }

    /// The same for a call that must make no progress. Returns false, with nothing counted, if some is due.
    #[inline(always)]
    pub fn may_take_shortcut(&self) -> bool {
        self.shortcuts.get().checked_add(1).map(|count| self.shortcuts.set(count)).is_some()
    }

    /// Wakes this process's sleeping threads, to look at what the calling thread has changed.
    #[inline(always)]
    pub fn rouse(&self) {
        if self.sleepers.get() > 0 {
            self.arena.bell(self.member).ring();
        }
    }

    /// Whether a rank that waits should keep its core for a while.
    #[inline(always)]
    pub fn may_spin(&self) -> bool {
        !self.gate.is_shared() && !self.engine.borrow().transports.shm.is_crowded()
    }

    /// Makes progress for a call that does not block, and gives way if there was none to make.
    #[inline]
    pub fn poll(&self) {
        let moved = self.progress();
        if let Some(carrier) = self.carrier {
            return carrier.give_way();
        } else if moved {
            return;
        }
        // Other jobs may want this core too, though no count of this job's ranks shows it.
        self.idle_polls.update(|polls| polls + 1);
        if !self.may_spin() || self.idle_polls.get() >= self.spins.get() {
            self.idle_polls.set(0);
            self.note_standstill(Manner::Polling);
            self.gate.outside(std::thread::yield_now);
        }
    }

    #[inline(always)]
    pub fn wait_until(&self, mut is_done: impl FnMut() -> bool) {
        let mut patience = Patience::Spinning(0);
        while !is_done() {
            if self.progress() {
                self.get_up(&patience);
                patience = Patience::Spinning(0);
            } else {
                self.idle(&mut patience);
            }
        }
        self.get_up(&patience);
    }

    /// Polls `future` on this stack until it is complete.
    #[inline(always)]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut output) = (pin!(future), Poll::Pending);
        self.wait_until(|| {
            output = poll_once(future.as_mut());
            output.is_ready()
        });
        let Poll::Ready(output) = output else { unreachable!("the wait ends when the future is ready") };
        output
    }

    #[inline(always)]
    fn get_up(&self, patience: &Patience) {
        if let Patience::Sleeping(..) = patience {
            self.note_movement();
            self.sleepers.update(|sleepers| sleepers - 1);
            if self.sleepers.get() == 0 {
                self.arena.bell(self.member).clear();
            }
        }
    }

    #[inline(always)]
    fn idle(&self, patience: &mut Patience) {
        match patience {
            Patience::Spinning(spins) if *spins < self.spins.get() && self.may_spin() => {
                *spins += 1;
                std::hint::spin_loop();
            }
            _ => self.give_way(patience),
        }
    }

    /// Returns false if `limit` passed in silence. One thread sleeps on the sockets, and any others on the bell.
    fn sleep(&self, alarm: Alarm, limit: Duration) -> bool {
        let bell = self.arena.bell(self.member);
        let poller = self.engine.borrow_mut().transports.tcp().map(|tcp| tcp.poller());
        let limit = self.engine.borrow_mut().transports.ofi().map_or(limit, |ofi| ofi.longest_sleep().min(limit));
        let Some(poller) = poller.filter(|_| !self.is_watching.replace(true)) else {
            return self.gate.outside(|| bell.sleep(alarm, limit));
        };
        let is_woken = self.gate.outside(|| poller.sleep(bell, alarm, limit));
        self.is_watching.set(false);
        if is_woken && self.sleepers.get() > 1 {
            // This thread may leave, and another must then take over the sockets.
            bell.ring();
        }
        is_woken
    }

    /// Starts a thread that waits for ever, if the user wants one. It sleeps at once, to leave the core to the program.
    pub fn start_progress_thread(self: &Rc<Self>) -> Result<()> {
        struct Share(Rc<Process>);
        // SAFETY: the other thread uses it only inside the gate, and never drops it.
        unsafe impl Send for Share {}
        if self.settings.progress_thread == Switch::Off {
            return Ok(());
        }
        let (gate, share) = (self.gate, Share(self.clone()));
        let work = move || {
            let (_held, Share(process)) = (gate.enter(), { share });
            loop {
                process.serve_in_background();
            }
        };
        let started =
            tutti_sys::thread::without_signals(|| std::thread::Builder::new().name("tutti".into()).spawn(work));
        started
            .map(drop)
            .map_err(|cause| Error::new(Class::Other, format_args!("cannot start the progress thread: {cause}")))
    }

    fn serve_in_background(&self) {
        while self.progress() {
            self.gate.outside(std::thread::yield_now);
        }
        let bell = self.arena.bell(self.member);
        self.sleepers.update(|sleepers| sleepers + 1);
        let (alarm, mut limit) = (bell.set(self.engine.borrow().has_backlog()), NAP);
        while !self.progress() && !self.sleep(alarm, limit) {
            self.engine.borrow_mut().transports.shm.check_retired();
            limit = SLEEP;
        }
        self.get_up(&Patience::Sleeping(alarm, limit));
    }

    fn pause(&self, start: Instant, pause: impl FnOnce()) -> Pause {
        let rivals = self.engine.borrow().transports.shm.rivals();
        let crowd = Crowd { rivals, cores: self.arena.members().div_ceil(rivals + 1), work: &self.arena.roster().work };
        self.courtesy.time(crowd, start, || {
            pause();
            Instant::now()
        })
    }

    /// The caller looks for work between any two of these steps.
    #[inline(never)]
    fn give_way(&self, patience: &mut Patience) {
        if let Some(carrier) = self.carrier {
            // One more look first, since a task may have made another's next step possible.
            if matches!(std::mem::replace(patience, Patience::Spinning(1)), Patience::Spinning(1)) {
                *patience = Patience::Spinning(0);
                carrier.block();
            }
            return;
        }
        let bell = self.arena.bell(self.member);
        match *patience {
            Patience::Spinning(_) | Patience::Yielding(_) => {
                let now = Instant::now();
                let since = if let Patience::Yielding(since) = *patience { since } else { now };
                if (now - since).as_micros() < self.settings.sleep_after_us as u128 && self.courtesy.allows_yield(now) {
                    let pause = self.pause(now, || self.gate.outside(std::thread::yield_now));
                    self.courtesy.note_yield(pause);
                    // Time in which others had the core was not spent polling.
                    *patience = Patience::Yielding(since + (pause.end - now).saturating_sub(TURN));
                } else {
                    self.sleepers.update(|sleepers| sleepers + 1);
                    *patience = Patience::Sleeping(bell.set(self.engine.borrow().has_backlog()), NAP);
                }
            }
            Patience::Sleeping(_, SLEEP) if self.note_standstill(Manner::Blocked) => {}
            Patience::Sleeping(alarm, limit) => {
                let (limit, mut is_woken) =
                    (if self.is_tolerant() { limit.min(LISTENING_SLEEP) } else { limit }, false);
                let pause = self.pause(Instant::now(), || is_woken = self.sleep(alarm, limit));
                self.courtesy.note_sleep(pause);
                if is_woken {
                    self.get_up(patience);
                    *patience = Patience::Yielding(pause.end);
                } else {
                    *patience = Patience::Sleeping(alarm, SLEEP);
                }
            }
        }
        self.engine.borrow_mut().transports.shm.check_retired();
    }
}
