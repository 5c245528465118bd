//! What a stalled process waits for, in words. Ranks are named as in `MPI_COMM_WORLD`.

use tutti_boot::watch::Stall;

use super::Manner;
use crate::comm::Channel;
use crate::engine::Key;
use crate::rank_state::RankState;
use crate::{Address, Comm};

/// How many things of a kind are spelt out.
const FEW: usize = 3;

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

    /// What could end the wait, other than the job's ranks.
    fn doubt(&self, call: &str, manner: Manner) -> Option<&'static str> {
        // Nothing in a process may communicate once it has come that far.
        let may_call = call != "MPI_Finalize";
        let has_callers = may_call && (!self.watch.has_one_caller.get() || self.gate.is_shared());
        // A thread that waits for the gate looks as if it never woke.
        let is_awake = |threads| threads > self.process().sleepers() as usize || self.gate.has_waiters();
        if manner == Manner::Polling {
            Some("it polls, and may do something else")
        } else if self.carrier.is_some() {
            None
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
        let collectives = comm
            .collectives()
            .unfinished()
            .map(|(kind, number)| format!("the other ranks to join {kind} number {} on {}", number + 1, comm.label()));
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
