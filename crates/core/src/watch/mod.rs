//! Telling the launcher when this process is stuck, so that it can find a deadlock, and hearing from it of deaths.
//!
//! All of it happens in a wait that has already gone to sleep, so it costs a busy rank nothing. The launcher's side is
//! in `mpiexec/pmi/deadlock.rs`.

mod picture;

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use tutti_boot::picture::{condense, draw};
use tutti_boot::stack::Occasion;
use tutti_boot::watch::{Notice, Remedy, Signal, Stall};
use tutti_sys::sites::Sites;
use tutti_sys::timers::{self, Signals};

use crate::Carrier;
use crate::engine::{Key, ProcessId};
use crate::rank_state::RankState;

/// How long nothing must move before the launcher hears of it.
const STALL: Duration = Duration::from_millis(400);
/// A process that listens for deaths does so this often while it polls, and sleeps no longer than the other.
const LISTEN_EVERY: Duration = Duration::from_millis(1);
pub(crate) const LISTENING_SLEEP: Duration = Duration::from_millis(10);

/// How a thread waits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Blocked,
    Polling,
}

#[derive(Default)]
pub(crate) struct Watch {
    /// Since when nothing has moved, once a wait has taken note of that.
    quiet_since: Cell<Option<Instant>>,
    /// How the launcher has been told that this process waits.
    told: Cell<Option<Manner>>,
    /// The latest sweep that has been heard of, and whether it has yet to be answered.
    sweep: Cell<(u64, bool)>,
    /// Whether the program has promised that no other thread calls while one is blocked.
    pub has_one_caller: Cell<bool>,
    /// Whether this process has ever given its address to another job, or taken one.
    pub knows_other_jobs: Cell<bool>,
    /// The signals of the program's timers, if any was running at the latest report of a stall.
    pub timers: Cell<Option<Signals>>,
    /// The contexts and patterns of the probes that are blocked.
    pub probes: RefCell<Vec<(u64, Key)>>,
    /// The fine-grain ranks that this process answers for.
    pub carried: Cell<Option<&'static Carrier>>,
    /// How many pieces of work, such as writes to files, are under way outside the gate.
    pub work_outside: Cell<u32>,
    /// How many threads are in a wait that has a time limit.
    pub timed_waits: Cell<u32>,
    /// Where communicators have been made.
    pub sites: RefCell<Sites>,
    polls: Cell<u8>,
    listened: Cell<Option<Instant>>,
}

impl RankState {
    /// Takes back any report of a stall.
    #[inline(always)]
    pub fn note_movement(&self) {
        if self.watch.quiet_since.get().is_some() {
            self.end_stall();
        }
    }

    #[cold]
    fn end_stall(&self) {
        self.watch.quiet_since.set(None);
        self.watch.timers.set(None);
        if self.watch.told.take().is_some() {
            self.process().signal(&Signal::Moving);
        }
    }

    /// Call this having just looked for work and found none. Returns whether to look again before sleeping.
    #[inline(never)]
    pub fn note_standstill(&self, manner: Manner) -> bool {
        let (watch, now) = (&self.watch, Instant::now());
        let since = watch.quiet_since.get().filter(|_| watch.work_outside.get() == 0).unwrap_or(now);
        watch.quiet_since.set(Some(since));
        if now - since >= STALL {
            let (sweep, is_asked) = watch.sweep.replace((watch.sweep.get().0, false));
            // One thread may block while another polls, and they must not take turns to report.
            if is_asked || watch.told.get().is_none_or(|told| told == Manner::Polling && manner == Manner::Blocked) {
                let clues = (watch.carried.get().is_none() && tutti_boot::stack::is_wanted()).then(|| self.clues());
                if watch.quiet_since.get() != Some(since) {
                    // Something has moved while Python had its turn.
                    return true;
                }
                clues.into_iter().for_each(|clues| self.process().signal(&Signal::Clues(clues)));
                watch.told.set(Some(manner));
                watch.timers.set(timers::pending());
                self.report(Stall { sweep, ..self.stall_in(self.gate.call(), manner) });
            }
        }
        (watch.told.get().is_some() || self.is_tolerant()) && self.listen_if_due(now)
    }

    fn report(&self, stall: Stall) {
        let is_fatal = self.place.size == 1 && stall.doubt.is_empty() && stall.remedy == Remedy::Abort;
        match (self.watch.carried.get(), self.process().job()) {
            (Some(carrier), Some(job)) if is_fatal && !job.borrow().has_launcher() => {
                self.die(format_args!("deadlock:{}", draw(carrier.parties())))
            }
            (Some(carrier), _) => {
                condense(carrier.parties()).into_iter().for_each(|party| self.process().signal(&Signal::Party(party)));
            }
            // With no other rank, there is nothing to ask a launcher.
            (None, Some(_)) if is_fatal => {
                self.die(format_args!("deadlock: the only rank is in {}{}", stall.call, stall.detail()))
            }
            (None, _) => {}
        }
        tutti_boot::stack::send(Occasion::Stall);
        self.process().signal(&Signal::Stalled(stall));
    }

    /// For each poll of a process that outlives others. Returns whether there was news.
    #[inline(always)]
    pub fn listen_now_and_then(&self) -> bool {
        self.watch.polls.update(|polls| polls.wrapping_add(1));
        (self.watch.polls.get().is_multiple_of(32) || self.has_network.get()) && self.listen_if_due(Instant::now())
    }

    #[inline(never)]
    fn listen_if_due(&self, now: Instant) -> bool {
        let is_due = self.watch.listened.get().is_none_or(|last| now - last >= LISTEN_EVERY);
        let Some(job) = self.process().job().filter(|_| is_due) else { return false };
        self.watch.listened.set(Some(now));
        let notices = job.borrow_mut().notices();
        for &notice in &notices {
            match notice {
                Notice::Sweep(number) => self.watch.sweep.set((number, true)),
                Notice::Dead(process) => self.note_death(ProcessId(process)),
            }
        }
        !notices.is_empty()
    }
}
