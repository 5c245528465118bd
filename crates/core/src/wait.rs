//! The one loop in which every call blocks: make progress, spin, yield, then sleep.

use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tutti_sys::timers::Deferral;
use tutti_transport::shm::Alarm;

use crate::dynamic::PORTS;
use crate::fault::NOTES;
use crate::rank_state::RankState;
use crate::settings::Switch;
use crate::task::poll_once;
use crate::watch::{LISTENING_SLEEP, Manner};
use crate::yield_policy::{Pause, TURN};
use crate::{Class, Error, Result};

/// The first sleep is short, because a frame sent just as the bell was set does not ring it.
pub(crate) const NAP: Duration = Duration::from_millis(1);
pub(crate) const SLEEP: Duration = Duration::from_millis(500);
/// A fabric wakes nobody, so a sleep can add 1 ms to a wait. One that is this much longer than usual hardly feels that.
const FABRIC_PATIENCE: u128 = 50;

/// A profile hears of a wait this often. A shorter one counts as the time that a message takes to move.
const SPINS_PER_NOTE: u32 = 32;

/// How far a wait has come since something last moved.
enum Patience {
    Spinning(u32),
    /// Since when, and for how many more polls it spins before the next yield.
    Yielding(Instant, u32),
    Sleeping(Alarm, Duration),
}

impl RankState {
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
            self.process().rouse();
        }
        moved
    }

    /// Starts on the messages that no call of the user's receives.
    #[inline(never)]
    fn serve_arrivals(&self) {
        for envelope in std::iter::from_fn(|| self.engine.borrow_mut().next_arrival()) {
            match envelope.context {
                NOTES => self.read_note(),
                PORTS => self.turn_callers_away(envelope.tag),
                _ => self.serve_order(envelope),
            }
        }
    }

    /// Whether a rank that waits should keep its core for a while.
    #[inline(always)]
    pub fn may_spin(&self) -> bool {
        !self.gate.is_contended() && !self.engine.borrow().neighbours().is_crowded()
    }

    /// Makes progress for a call that does not block, and gives way if there was none to make.
    #[inline]
    pub fn poll(&self) {
        let moved = self.progress();
        self.tracing.recorder.get().filter(|_| !moved).inspect(|recorder| recorder.note_empty_poll());
        if let Some(carrier) = self.carrier {
            return carrier.give_way();
        } else if moved {
            return;
        }
        if self.process().count_idle_poll(self.may_spin()) {
            self.note_standstill(Manner::Polling);
            self.gate.outside(std::thread::yield_now);
        }
    }

    #[inline(always)]
    pub fn wait_until(&self, mut is_done: impl FnMut() -> bool) {
        // A handler that ends a wait often calls `MPI_Finalize`. So once the wait has stalled with a timer running, the
        // timer's signal is let in only while the gate is open.
        let (mut patience, mut deferral) = (Patience::Spinning(0), None);
        while !is_done() {
            if self.progress() {
                self.get_up(&patience);
                patience = Patience::Spinning(0);
                if deferral.is_some() {
                    self.step_outside(&deferral, || ());
                }
            } else {
                self.idle(&mut patience, &mut deferral);
            }
        }
        self.get_up(&patience);
    }

    /// The same for no longer than `limit`, and with no word to the launcher. Returns whether it `is_done`.
    pub fn wait_for(&self, limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
        let (start, mut patience) = (Instant::now(), Patience::Spinning(0));
        self.note_movement();
        self.watch.timed_waits.update(|waits| waits + 1);
        while !is_done() {
            let (has_moved, left) = (self.progress(), limit.saturating_sub(start.elapsed()));
            match (self.carrier, &patience) {
                _ if left.is_zero() => break,
                (Some(carrier), _) => carrier.give_way(),
                _ if has_moved => self.get_up(&std::mem::replace(&mut patience, Patience::Spinning(0))),
                (None, &Patience::Sleeping(alarm, next)) => {
                    let next = if self.is_tolerant() { next.min(LISTENING_SLEEP) } else { next };
                    self.note_waiting(false);
                    patience = if self.sleep(alarm, next.min(left), &None) {
                        self.clear_bell();
                        Patience::Yielding(Instant::now(), 0)
                    } else {
                        Patience::Sleeping(alarm, SLEEP)
                    };
                    self.note_waiting(false);
                    self.engine.borrow_mut().check_quiet_neighbours();
                }
                _ => self.idle(&mut patience, &mut None),
            }
        }
        self.get_up(&patience);
        self.watch.timed_waits.update(|waits| waits - 1);
        is_done()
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

    /// Counts the calling thread as a sleeper. It must look for work once more before it sleeps.
    pub fn set_bell(&self) -> Alarm {
        self.process().add_sleeper();
        self.boards.borrow().set_asleep(true);
        let alarm = self.process().bell().set(self.engine.borrow().has_backlog());
        self.engine.borrow_mut().check_quiet_neighbours();
        alarm
    }

    /// Undoes [`Self::set_bell`].
    pub fn clear_bell(&self) {
        self.note_movement();
        if self.process().remove_sleeper() {
            self.boards.borrow().set_asleep(false);
        }
    }

    #[inline(always)]
    fn get_up(&self, patience: &Patience) {
        if let Patience::Sleeping(..) = patience {
            self.clear_bell();
        }
    }

    #[inline(always)]
    fn idle(&self, patience: &mut Patience, deferral: &mut Option<Deferral>) {
        match patience {
            Patience::Spinning(spins) if *spins < self.process().spins() && self.may_spin() => {
                *spins += 1;
                if spins.is_multiple_of(SPINS_PER_NOTE) {
                    self.note_waiting(*spins == SPINS_PER_NOTE);
                }
                std::hint::spin_loop();
            }
            _ => self.give_way(patience, deferral),
        }
    }

    #[inline(never)]
    fn note_waiting(&self, is_first: bool) {
        self.tracing.recorder.get().inspect(|recorder| recorder.note_waiting(is_first));
    }

    /// Runs `work` with the gate open, and with no signal deferred.
    #[inline(never)]
    fn step_outside<T>(&self, deferral: &Option<Deferral>, work: impl FnOnce() -> T) -> T {
        self.gate.outside(|| match deferral {
            Some(deferral) => deferral.lift(work),
            None => work(),
        })
    }

    /// Returns false if `limit` passed in silence. One thread sleeps on the sockets, and any others on the bell.
    fn sleep(&self, alarm: Alarm, limit: Duration, deferral: &Option<Deferral>) -> bool {
        let bell = self.process().bell();
        let poller = self.engine.borrow_mut().networks().tcp().map(|tcp| tcp.poller());
        let limit = self.engine.borrow_mut().networks().longest_sleep(limit);
        let Some(poller) = poller.filter(|_| self.process().claim_sockets()) else {
            return self.step_outside(deferral, || bell.sleep(alarm, limit));
        };
        let is_woken = self.step_outside(deferral, || poller.sleep(bell, alarm, limit));
        self.process().release_sockets(is_woken);
        is_woken
    }

    /// Starts a thread that waits for ever, if the user wants one. It sleeps at once, to leave the core to the program.
    pub fn start_progress_thread(self: &Rc<Self>) -> Result<()> {
        struct Share(Rc<RankState>);
        // SAFETY: the other thread uses it only inside the gate, and never drops it.
        unsafe impl Send for Share {}
        if self.settings.progress_thread == Switch::Off {
            return Ok(());
        }
        let (gate, share) = (self.gate, Share(self.clone()));
        let work = move || {
            let (_held, Share(rank_state)) = (gate.enter(), { share });
            loop {
                rank_state.serve_in_background();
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
        let (alarm, mut limit) = (self.set_bell(), NAP);
        while !self.progress() && !self.sleep(alarm, limit, &None) {
            self.engine.borrow_mut().check_quiet_neighbours();
            limit = SLEEP;
        }
        self.clear_bell();
    }

    /// Whether this rank waits on a fabric, with a core to itself.
    fn keeps_watch(&self) -> bool {
        self.has_network.get() && self.engine.borrow_mut().networks().has_fabric() && self.may_spin()
    }

    fn pause(&self, start: Instant, pause: impl FnOnce()) -> Pause {
        let others_per_cpu = self.engine.borrow().neighbours().others_per_cpu();
        self.process().time_pause(others_per_cpu, start, pause)
    }

    /// The caller looks for work between any two of these steps.
    #[inline(never)]
    fn give_way(&self, patience: &mut Patience, deferral: &mut Option<Deferral>) {
        self.note_waiting(matches!(patience, Patience::Spinning(..SPINS_PER_NOTE)));
        self.pause_for(patience, deferral);
        self.note_waiting(false);
    }

    #[inline(always)]
    fn pause_for(&self, patience: &mut Patience, deferral: &mut Option<Deferral>) {
        if let Some(carrier) = self.carrier {
            // One more look first, since a task may have made another's next step possible.
            if matches!(std::mem::replace(patience, Patience::Spinning(1)), Patience::Spinning(1)) {
                *patience = Patience::Spinning(0);
                carrier.block();
            }
            return;
        }
        match *patience {
            Patience::Yielding(since, spins @ 1..) => return *patience = Patience::Yielding(since, spins - 1),
            Patience::Spinning(_) | Patience::Yielding(..) => {
                let now = Instant::now();
                let (factor, spins) =
                    if self.keeps_watch() { (FABRIC_PATIENCE, self.process().spins()) } else { (1, 0) };
                let since = if let Patience::Yielding(since, _) = *patience { since } else { now };
                if (now - since).as_micros() < self.settings.sleep_after_us as u128 * factor
                    && self.process().yield_policy().allows_yield(now)
                {
                    let pause = self.pause(now, || self.gate.outside(std::thread::yield_now));
                    self.process().yield_policy().note_yield(pause);
                    // Time in which others had the core was not spent polling.
                    *patience = Patience::Yielding(since + (pause.end - now).saturating_sub(TURN), spins);
                } else {
                    *patience = Patience::Sleeping(self.set_bell(), NAP);
                }
            }
            Patience::Sleeping(_, SLEEP) if self.note_standstill(Manner::Blocked) => {}
            Patience::Sleeping(alarm, limit) => {
                if deferral.is_none() {
                    *deferral = self.watch.timers.get().and_then(Deferral::of);
                }
                let (limit, mut is_woken) =
                    (if self.is_tolerant() { limit.min(LISTENING_SLEEP) } else { limit }, false);
                let pause = self.pause(Instant::now(), || is_woken = self.sleep(alarm, limit, deferral));
                self.process().yield_policy().note_sleep(pause);
                if is_woken {
                    self.get_up(patience);
                    *patience = Patience::Yielding(pause.end, 0);
                } else {
                    *patience = Patience::Sleeping(alarm, SLEEP);
                }
            }
        }
        self.engine.borrow_mut().check_quiet_neighbours();
    }
}
