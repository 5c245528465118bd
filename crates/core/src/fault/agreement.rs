//! An agreement that any number of deaths cannot split.
//!
//! Each member votes to the first that it does not know to be dead, and votes again if that one dies. This leader waits
//! for a vote or the death of every other, decides, and tells them all. It may die having told only some. So a later
//! leader asks everyone, and adopts a decision that any has had; and nobody believes a leader that it knows to be dead.
//! The leader handles p messages, and a call takes two steps if none dies. In two more, which no call waits for, the
//! members say that they have the decision, and the leader tells them that nobody will ask for it again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Note;
use crate::comm::Channel;
use crate::engine::{ProcessId, fault_error};
use crate::rank_state::RankState;
use crate::task::until;
use crate::{Address, Class, Comm, Group, Result};

/// The context of a communicator, and the number of an agreement on it.
pub(super) type Topic = (u64, u64);

/// The number of the agreement in `MPI_Finalize`, after which no message may follow.
const LAST: u64 = u64::MAX - 1;

/// Members go by their places in [`Comm::everyone`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Vote {
    member: usize,
    flag: i32,
    dead: Vec<usize>,
    acknowledged: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Decision {
    /// The bitwise and of each side's flags.
    flags: [i32; 2],
    dead: Vec<usize>,
    /// Whether every voter had acknowledged every death.
    is_clean: bool,
    /// For a communicator of the survivors.
    context: u64,
    /// The member that counted the votes.
    leader: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Move {
    Vote(Vote),
    Ask,
    Decide(Decision),
    /// To the leader: this member has the decision.
    Confirm,
    /// From the leader: all have it.
    Forget,
}

#[derive(Default)]
struct Record {
    votes: BTreeMap<usize, Vote>,
    /// The processes that are to be told of the decision when it comes.
    askers: Vec<ProcessId>,
    decision: Option<Decision>,
    /// On the leader: the processes that have confirmed, and how many will.
    confirmed: Vec<ProcessId>,
    survivors: usize,
}

/// A record appears with the first move on its topic, which may be before the call.
#[derive(Default)]
pub(super) struct Agreements(RefCell<BTreeMap<Topic, Record>>);

impl Agreements {
    fn with<T>(&self, topic: Topic, look: impl FnOnce(&mut Record) -> T) -> T {
        look(self.0.borrow_mut().entry(topic).or_default())
    }
}

impl RankState {
    pub(super) fn take_move(self: &Rc<Self>, topic: Topic, step: Move, from: ProcessId) {
        if self.engine.borrow_mut().is_dead(from) {
            return;
        }
        let is_forget = matches!(step, Move::Forget);
        self.faults.agreements.with(topic, |record| match step {
            Move::Vote(vote) => {
                record.askers.push(from);
                record.votes.insert(vote.member, vote);
            }
            Move::Ask => record.askers.push(from),
            Move::Decide(decision) => _ = record.decision.get_or_insert(decision),
            Move::Confirm => record.confirmed.push(from),
            Move::Forget => {}
        });
        self.answer_askers(topic);
        if is_forget || self.faults.agreements.with(topic, |record| record.confirmed.len() + 1 == record.survivors) {
            self.forget_agreement(topic);
        }
    }

    /// Drops a record, and on the leader has the others drop theirs.
    fn forget_agreement(self: &Rc<Self>, topic: Topic) {
        let record = self.faults.agreements.0.borrow_mut().remove(&topic).unwrap_or_default();
        record.confirmed.into_iter().for_each(|member| self.send_note(member, &Note::Agreement(topic, Move::Forget)));
    }

    fn answer_askers(self: &Rc<Self>, topic: Topic) {
        let take = |record: &mut Record| Some((record.decision.clone()?, std::mem::take(&mut record.askers)));
        let Some((decision, askers)) = self.faults.agreements.with(topic, take) else { return };
        askers
            .into_iter()
            .for_each(|asker| self.send_note(asker, &Note::Agreement(topic, Move::Decide(decision.clone()))));
    }
}

/// One member's part in one agreement.
struct Sitting {
    comm: Comm,
    topic: Topic,
    members: Vec<Address>,
    vote: Vote,
}

impl Sitting {
    fn new(comm: &Comm, flag: i32) -> Self {
        let (members, number) = (comm.everyone(), comm.faults().agreements.get());
        comm.faults().agreements.set(number + 1);
        let places = |group: Group| (0..members.len()).filter(|&place| group.contains(members[place])).collect();
        let member = members.iter().position(|&member| member == comm.address()).expect("this rank is a member");
        let vote = Vote { member, flag, dead: places(comm.failed()), acknowledged: places(comm.acknowledged()) };
        Self { comm: comm.clone(), topic: (comm.context(Channel::PointToPoint), number), members, vote }
    }

    fn is_dead(&self, member: usize) -> bool {
        self.comm.rank_state().faults.dead.borrow().contains(&self.members[member])
    }

    fn record<T>(&self, look: impl FnOnce(&mut Record) -> T) -> T {
        self.comm.rank_state().faults.agreements.with(self.topic, look)
    }

    fn send(&self, member: usize, step: Move) {
        let rank_state = self.comm.rank_state();
        rank_state.send_note(rank_state.of(self.members[member]), &Note::Agreement(self.topic, step));
    }

    async fn decide(&self) -> Decision {
        let is_decided = || self.record(|record| record.decision.is_some());
        for leader in 0..self.vote.member {
            if !is_decided() && !self.is_dead(leader) {
                self.send(leader, Move::Vote(self.vote.clone()));
                until(|| is_decided() || self.is_dead(leader)).await;
            }
        }
        if !is_decided() {
            self.lead().await;
        }
        let rank_state = self.comm.rank_state();
        let decision = self.record(|record| record.decision.clone()).expect("a leader ends with a decision");
        // So that acknowledging the deaths makes the next agreement clean.
        decision.dead.iter().for_each(|&member| rank_state.note_death(rank_state.of(self.members[member])));
        let survivors = self.members.len() - decision.dead.len();
        if survivors == 1 {
            rank_state.forget_agreement(self.topic);
        } else if decision.leader == self.vote.member {
            self.record(|record| (record.survivors, record.votes) = (survivors, BTreeMap::new()));
        } else if self.topic.1 != LAST && !self.is_dead(decision.leader) {
            self.send(decision.leader, Move::Confirm);
        }
        decision
    }

    async fn lead(&self) {
        let mut later = self.vote.member + 1..self.members.len();
        if self.vote.member > 0 {
            later.clone().for_each(|member| self.send(member, Move::Ask));
        }
        until(|| {
            self.record(|record| {
                let is_heard = |member: &usize| record.votes.contains_key(member) || self.is_dead(*member);
                later.start += later.clone().take_while(is_heard).count();
                later.is_empty() || record.decision.is_some()
            })
        })
        .await;
        self.record(|record| {
            if record.decision.is_none() {
                record.votes.insert(self.vote.member, self.vote.clone());
                record.decision = Some(self.count(&record.votes));
            }
        });
        self.comm.rank_state().answer_askers(self.topic);
    }

    fn count(&self, votes: &BTreeMap<usize, Vote>) -> Decision {
        let (mut flags, first_side) = ([!0; 2], self.comm.sides()[0].size() as usize);
        votes.values().for_each(|vote| flags[usize::from(vote.member >= first_side)] &= vote.flag);
        let mut dead: Vec<_> = (0..self.members.len()).filter(|&member| self.is_dead(member)).collect();
        dead.extend(votes.values().flat_map(|vote| &vote.dead));
        dead.sort_unstable();
        dead.dedup();
        let is_clean = votes.values().all(|vote| dead.iter().all(|member| vote.acknowledged.contains(member)));
        Decision { flags, dead, is_clean, context: self.comm.rank_state().mint_context(), leader: self.vote.member }
    }
}

impl Comm {
    /// `MPIX_Comm_agree`: the bitwise and of the living peers' flags, and whether a member has died unacknowledged.
    /// Both are the same on every survivor.
    pub fn agree(&self, flag: i32) -> impl Future<Output = (i32, Result<()>)> + use<> {
        let sitting = Sitting::new(self, flag);
        async move {
            let (decision, comm) = (sitting.decide().await, &sitting.comm);
            let peers = usize::from(comm.is_inter() && comm.sides()[0].contains(comm.address()));
            (decision.flags[peers], if decision.is_clean { Ok(()) } else { Err(fault_error(Class::ProcFailed)) })
        }
    }

    /// An agreement that no other of the user's is taken for.
    pub(crate) fn last_agreement(&self) -> impl Future<Output = (i32, Result<()>)> + use<> {
        self.faults().agreements.set(LAST);
        self.agree(0)
    }

    /// `MPIX_Comm_shrink`: a communicator of the survivors, or none if they leave one side empty.
    pub fn shrink(&self) -> impl Future<Output = Option<Self>> + use<> {
        let sitting = Sitting::new(self, 0);
        async move {
            let (decision, comm) = (sitting.decide().await, &sitting.comm);
            let dead: Group = decision.dead.iter().map(|&member| sitting.members[member]).collect();
            let living = |group: &Group| group.addresses().filter(|&member| !dead.contains(member)).collect::<Group>();
            let remote = comm.is_inter().then(|| living(comm.peers()));
            let has_peers = remote.as_ref().is_none_or(|remote| remote.size() > 0);
            has_peers.then(|| comm.derive(decision.context, living(comm.group()), remote))
        }
    }
}
