//! What a stalled process waits for, in words. Ranks are named as in `MPI_COMM_WORLD`.

use tutti_boot::watch::{Awaited, Clues, Stall};

use super::Manner;
use crate::comm::Channel;
use crate::engine::Key;
use crate::rank_state::RankState;
use crate::{Address, Comm};

/// How many things of a kind are spelt out.
const FEW: usize = 3;

/// The most entries in a list of clues.
const MOST_CLUES: usize = 1000;

/// Names the first few of `items`, and counts the rest.
fn list(mut items: impl Iterator<Item = String>) -> String {
    let named = Vec::from_iter(items.by_ref().take(FEW)).join(", and ");
    match items.count() {
        0 => named,
        rest => format!("{named}, and {rest} more"),
    }
}

impl RankState {
    pub fn stall_in(&self, call: &str, manner: Manner) -> Stall {
        let comms = self.comms.all();
        Stall {
            sweep: 0,
            remedy: self.settings.deadlock,
            doubt: self.doubt(call, manner).unwrap_or_default().into(),
            call: call.into(),
            wants: list(comms.iter().flat_map(|comm| self.wants(comm))),
            holds: list(comms.iter().flat_map(|comm| self.holds(comm))),
        }
    }

    pub(super) fn clues(&self) -> Clues {
        let comms = self.comms.all();
        let begun =
            comms.iter().flat_map(|comm| (comm.id()..).zip(comm.collectives().begun())).filter(|&(_, calls)| calls > 0);
        let begun = Vec::from_iter(begun.take(MOST_CLUES));
        // Other ranks may have too many to list as well, and would then seem to be missing.
        let awaited = comms.iter().filter(|_| begun.len() < MOST_CLUES).find_map(|comm| {
            let (is_nonblocking, number) = comm.collectives().unfinished().next()?;
            let groups = [comm.group()].into_iter().chain(comm.is_inter().then(|| comm.peers()));
            let members = groups.flat_map(|group| group.sequence().strides()).take(MOST_CLUES).collect();
            Some((comm, Awaited { order: comm.id() + u64::from(is_nonblocking), number, members }))
        });
        let (comm, awaited) = awaited.unzip();
        let origin = comm.or_else(|| comms.iter().find(|comm| !self.wants(comm).is_empty())).and_then(Comm::origin);
        let origin = origin.map_or(Vec::new(), |site| self.watch.sites.borrow().frames(site).into());
        // Python may run finalizers, which may call MPI, and another thread may have its lock for good.
        let may_ask = tutti_boot::python::is_calling() && tutti_sys::thread::count_live() == Some(1);
        Clues {
            begun,
            awaited,
            origin,
            script: may_ask.then(|| self.gate.outside(tutti_boot::python::place)).flatten(),
        }
    }

    /// What could end the wait, other than the job's ranks.
    fn doubt(&self, call: &str, manner: Manner) -> Option<&'static str> {
        // Nothing in a process may communicate once it has come that far.
        let may_call = call != "MPI_Finalize";
        let has_callers = may_call && (!self.watch.has_one_caller.get() || self.gate.is_shared());
        // A thread that waits for the gate looks as if it never woke.
        let sleepers = self.process().sleepers() - u32::from(self.event_loop.is_asleep());
        let is_awake = |threads| threads > sleepers as usize || self.gate.has_waiters();
        if manner == Manner::Polling {
            Some("it polls, and may do something else")
        } else if self.carrier.is_some() {
            None
        } else if self.watch.timed_waits.get() > 0 {
            Some("another of its threads waits with a time limit")
        } else if tutti_sys::thread::is_traced() {
            Some("a debugger is attached")
        } else if may_call && self.watch.timers.get().is_some() {
            Some("a timer of its own is running")
        } else if has_callers && tutti_sys::thread::count_live().is_none_or(is_awake) {
            Some("another of its threads may call MPI")
        } else if self.watch.knows_other_jobs.get() {
            Some("another job may call it")
        } else {
            (!self.engine.borrow_mut().networks().is_delivered()).then_some("it has data on the network")
        }
    }

    fn name_of(&self, address: Address) -> String {
        let whose = if self.is_foreign(address) { " of another job" } else { "" };
        format!("rank {}{whose}", { self.identity_of(address).process })
    }

    fn message_from(&self, comm: &Comm, key: Key) -> String {
        let source = key.source().map_or("any rank".into(), |rank| self.name_of(comm.peers().address(rank)));
        let tag = if key.tag() < 0 { "any tag".into() } else { format!("tag {}", key.tag()) };
        format!("message from {source} with {tag} on {}", comm.label())
    }

    fn wants(&self, comm: &Comm) -> Vec<String> {
        let context = comm.context(Channel::PointToPoint);
        let (mut receives, sends) = self.engine.borrow().unmatched(context);
        receives.extend(self.watch.probes.borrow().iter().filter(|probe| probe.0 == context).map(|probe| probe.1));
        let collectives = comm.collectives().unfinished().map(|(is_nonblocking, number)| {
            let kind = if is_nonblocking { "nonblocking " } else { "" };
            format!("the other ranks to join {kind}collective number {} on {}", number + 1, comm.label())
        });
        let sends = sends.into_iter().map(|(to, tag)| {
            let why = if self.is_checking() { " (TUTTI_CHECK makes every send wait for that)" } else { "" };
            format!("{} to receive a message with tag {tag} on {}{why}", self.name_of(Address(to.0)), comm.label())
        });
        let receives = receives.into_iter().map(|key| format!("a {}", self.message_from(comm, key)));
        collectives.chain(sends).chain(receives).collect()
    }

    fn holds(&self, comm: &Comm) -> Vec<String> {
        let keys = self.engine.borrow().unreceived(comm.context(Channel::PointToPoint));
        keys.into_iter().map(|key| format!("an unreceived {}", self.message_from(comm, key))).collect()
    }
}
