//! How two groups, of any jobs, come to share an intercommunicator.
//!
//! Their leaders swap the lists of members, and tell their groups. Only if several jobs take part do the members
//! also start to listen, and learn each other's cards.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tutti_transport::tcp::{Card, Identity, Reach};

use super::Comm;
use super::line::{Line, decode, encode};
use crate::coll::Call;
use crate::{Address, Group, Result, fail};

#[derive(serde::Serialize, serde::Deserialize)]
struct Membership {
    context: u64,
    members: Vec<Identity>,
    spans_machines: bool,
}

/// The leader, who has the `line`, swaps `ours` with the other leader. All get what `settle` makes of theirs.
async fn swap<T: Serialize + DeserializeOwned>(
    call: &Call,
    leader: u32,
    line: Option<&Line>,
    ours: &T,
    settle: impl FnOnce(T) -> T,
) -> Result<T> {
    let theirs = match line {
        Some(line) => encode(&settle(line.swap(ours).await?)),
        None => Vec::new(),
    };
    decode(&call.bcast_list(&theirs, leader).await?)
}

impl Comm {
    /// This group's part in the meeting. Only rank `leader` has a `line`, to the other group's leader.
    pub(crate) async fn meet(&self, call: &Call, leader: u32, line: Option<&Line>) -> Result<Self> {
        let rank_state = self.rank_state();
        let ours = Membership {
            context: rank_state.mint_context(),
            members: self.group().addresses().map(|address| rank_state.identity_of(address)).collect(),
            spans_machines: rank_state.reach() == Reach::Network || rank_state.is_open_to_network(),
        };
        let settle = |theirs: Membership| Membership {
            context: theirs.context.min(ours.context),
            spans_machines: theirs.spans_machines || ours.spans_machines,
            ..theirs
        };
        let theirs = swap(call, leader, line, &ours, settle).await?;
        let is_of_this_job = |member: &Identity| member.job == rank_state.place.job_key;
        let remote: Group = if ours.members.iter().chain(&theirs.members).all(is_of_this_job) {
            theirs.members.iter().map(|member| Address(member.process)).collect()
        } else {
            ours.members.iter().chain(&theirs.members).for_each(|member| rank_state.connect_job(member.job));
            let card = rank_state.card(if theirs.spans_machines { Reach::Network } else { Reach::Machine })?;
            let cards: Vec<Card> =
                call.allgather_list(&encode(&card)).await?.iter().map(|card| decode(card)).collect::<Result<_>>()?;
            let cards = swap(call, leader, line, &cards, |theirs| theirs).await?;
            cards.into_iter().map(|card| rank_state.add_peer(card)).collect::<Result<_>>()?
        };
        if let Some(rank) = remote.addresses().find_map(|address| self.group().rank_of(address)) {
            fail!(Comm, "rank {rank} of the local group is in the remote group too, but the groups must not overlap");
        }
        Ok(self.derive(theirs.context, self.group().clone(), Some(remote)))
    }
}
