//! Outliving other ranks: user-level failure mitigation.
//!
//! The launcher tells every process of each death, and is never wrong. A process then fails what needs the dead one, by
//! giving the engine the trouble of each context. The survivors interrupt each other by revoking a communicator, and go
//! on by [`agreement`]. Both work by [`Note`]s, which a process answers whatever call it is in.

mod agreement;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::comm::Channel;
use crate::comm::line::{self, Line};
use crate::engine::{Envelope, Key, ProcessId, Trouble};
use crate::rank_state::RankState;
use crate::settings::Switch;
use crate::{Address, Class, Comm, Group, Request, Result, Status};
use agreement::{Agreements, Move, Topic};

/// The context of all notes, in every job. One that is minted is random, and so as good as never this one.
pub(crate) const NOTES: u64 = u64::MAX;

#[derive(Serialize, Deserialize)]
enum Note {
    /// With the context of the communicator.
    Revoke(u64),
    Agreement(Topic, Move),
}

#[derive(Default)]
pub(crate) struct Faults {
    /// Whether any process has died or any communicator been revoked.
    pub exist: Cell<bool>,
    /// In the order in which this process learnt of them.
    dead: RefCell<Vec<Address>>,
    /// By their contexts. One may not have been made here yet.
    revoked: RefCell<FxHashSet<u64>>,
    agreements: Agreements,
}

/// What a communicator keeps.
#[derive(Default)]
pub(crate) struct State {
    /// How many of its dead members the user has acknowledged.
    acknowledged: Cell<usize>,
    agreements: Cell<u64>,
}

impl RankState {
    #[inline(always)]
    pub fn is_tolerant(&self) -> bool {
        self.settings.fault_tolerance == Switch::On
    }

    /// Takes note that `process` has died.
    #[cold]
    pub fn note_death(&self, process: ProcessId) {
        if process.0 == self.place.me || self.engine.borrow_mut().is_dead(process) {
            return;
        }
        self.engine.borrow_mut().lose(process);
        self.faults.dead.borrow_mut().push(Address(process.0));
        self.faults.exist.set(true);
        self.has_moved.set(true);
        for comm in self.comms.all() {
            comm.review_trouble();
            // It may have died before it passed a revocation on.
            if comm.is_revoked() {
                comm.pass_on_revocation();
            }
        }
    }

    fn send_note(self: &Rc<Self>, to: ProcessId, note: &Note) {
        let envelope = Envelope { context: NOTES, source: 0, tag: 0 };
        Line { rank_state: self.clone(), peer: to, envelope, pattern: Key::new(None, None) }.say(note);
    }

    /// Acts on a note that has arrived.
    #[cold]
    pub fn read_note(&self) {
        let Some(rank_state) = self.shared() else { return };
        drop(Request::task(self, async move {
            match line::hear_from(&rank_state, NOTES, Key::new(None, None)).await {
                Ok((Note::Revoke(context), _)) => rank_state.revoke(context),
                Ok((Note::Agreement(topic, step), from)) => rank_state.take_move(topic, step, from),
                // Its sender died in the middle of it.
                Err(_) => {}
            }
            rank_state.has_moved.set(true);
            Status::EMPTY
        }));
    }

    fn revoke(&self, context: u64) {
        if self.faults.revoked.borrow_mut().insert(context) {
            self.faults.exist.set(true);
            for comm in self.comms.all().iter().filter(|comm| comm.context(Channel::PointToPoint) == context) {
                comm.review_trouble();
                comm.pass_on_revocation();
            }
            self.process().rouse();
        }
    }
}

impl Comm {
    /// `MPIX_Comm_revoke`: fails every operation on this communicator in every member, but for agreeing and shrinking.
    pub fn revoke(&self) {
        let (rank_state, context) = (self.rank_state(), self.context(Channel::PointToPoint));
        rank_state.revoke(context);
        // The others pass it on too, but only while they are in the library and have not freed the communicator.
        for member in self.everyone().into_iter().filter(|&member| member != self.address()) {
            rank_state.send_note(rank_state.of(member), &Note::Revoke(context));
        }
    }

    pub fn is_revoked(&self) -> bool {
        self.rank_state().faults.revoked.borrow().contains(&self.context(Channel::PointToPoint))
    }

    #[inline(always)]
    pub(crate) fn check_not_revoked(&self) -> Result<()> {
        let ban = || self.rank_state().engine.borrow().ban(self.context(Channel::PointToPoint));
        self.rank_state().faults.exist.get().then(ban).flatten().map_or(Ok(()), Err)
    }

    /// Tells the living members that are a power of two further on, in case the rank that revoked it has died.
    fn pass_on_revocation(&self) {
        let (rank_state, mut living) = (self.rank_state(), self.everyone());
        living.retain(|member| !rank_state.faults.dead.borrow().contains(member));
        let me = living.iter().position(|&member| member == self.address()).expect("this rank lives");
        for distance in (0..).map(|bit| 1 << bit).take_while(|&distance| distance < living.len()) {
            let next = rank_state.of(living[(me + distance) % living.len()]);
            rank_state.send_note(next, &Note::Revoke(self.context(Channel::PointToPoint)));
        }
    }

    /// The members of both groups, in the same order on both sides.
    fn everyone(&self) -> Vec<Address> {
        let [first, second] = self.sides();
        first.addresses().chain(self.is_inter().then(|| second.addresses()).into_iter().flatten()).collect()
    }

    /// The two groups, in the same order on both sides. Those of an intracommunicator are one.
    fn sides(&self) -> [&Group; 2] {
        let mut sides = [self.group(), self.peers()];
        sides.sort_by_key(|side| {
            let identity = self.rank_state().identity_of(side.address(0));
            (identity.job, identity.process)
        });
        sides
    }

    /// `MPIX_Comm_get_failed`: the members that are known to be dead. Later answers start with earlier ones.
    pub fn failed(&self) -> Group {
        let is_member = |&address: &Address| self.group().contains(address) || self.peers().contains(address);
        self.rank_state().faults.dead.borrow().iter().copied().filter(is_member).collect()
    }

    /// `MPIX_Comm_ack_failed`: acknowledges up to the first `count` deaths, and returns how many have been in all.
    pub fn acknowledge(&self, count: usize) -> usize {
        self.faults().acknowledged.update(|before| before.max(count.min(self.failed().size() as usize)));
        self.review_trouble();
        self.faults().acknowledged.get()
    }

    /// The dead members that have been acknowledged.
    pub fn acknowledged(&self) -> Group {
        self.failed().addresses().take(self.faults().acknowledged.get()).collect()
    }

    /// Tells the engine what can no longer be done on this communicator.
    #[inline]
    pub(crate) fn review_trouble(&self) {
        if self.rank_state().faults.exist.get() {
            self.declare_trouble();
        }
    }

    #[cold]
    fn declare_trouble(&self) {
        let (failed, ban) = (self.failed(), self.is_revoked().then_some(Class::Revoked));
        if failed.size() == 0 && ban.is_none() {
            return;
        }
        let dead = failed.addresses().filter_map(|address| self.peers().rank_of(address)).collect();
        let trouble = Trouble { dead, interrupts: self.faults().acknowledged.get() < failed.size() as usize, ban };
        let of_collectives = Trouble { ban: ban.or(Some(Class::ProcFailed)), ..Trouble::default() };
        let engine = &mut self.rank_state().engine.borrow_mut();
        for &channel in <Channel as strum::VariantArray>::VARIANTS {
            let trouble = if matches!(channel, Channel::Collective) { &of_collectives } else { &trouble };
            engine.set_trouble(self.context(channel), trouble.clone());
        }
        if self.is_inter() {
            engine.set_trouble(self.local_collective_context(), of_collectives);
        }
    }
}
