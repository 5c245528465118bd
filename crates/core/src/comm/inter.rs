//! Making intercommunicators, and merging them.

use super::create::tag_of_name;
use super::line::Line;
use super::{Channel, Comm};
use crate::coll::Call;
use crate::engine::Key;
use crate::{Group, Result, fail};

impl Comm {
    /// `MPI_Intercomm_create`. Only the leader uses `peer`, which is the communicator and the rank of the
    /// other leader, or else what was wrong with them.
    pub async fn create_inter(&self, leader: i32, peer: Result<(Self, i32)>, tag: i32) -> Result<Self> {
        self.require_intra()?;
        let create = async |call: &Call| {
            let leader = checked_rank("local_leader", leader, self.group())?;
            if self.rank() != leader {
                return self.meet(call, leader, None).await;
            }
            let (comm, remote_leader) = peer?;
            if tag < 0 {
                fail!(Tag, "tag is {tag}, but cannot be negative");
            }
            let other = checked_rank("remote_leader", remote_leader, comm.peers())?;
            if self.group().contains(comm.peers().address(other)) {
                fail!(Rank, "remote_leader {other} is in the local group, but the groups must not overlap");
            }
            let (envelope, pattern) = (comm.envelope(Channel::Bridge, tag), Key::exact(other, tag));
            let line = Line { rank_state: self.rank_state().clone(), peer: comm.process_of(other), envelope, pattern };
            self.meet(call, leader, Some(&line)).await
        };
        Call::next(self).perform(create).await
    }

    /// `MPI_Intercomm_create_from_groups`, on a communicator that holds both groups. Each comes with its leader.
    pub async fn create_inter_named(
        &self,
        local: (&Group, i32),
        remote: (&Group, i32),
        name: &str,
    ) -> Result<Option<Self>> {
        if local.0.size() == 0 || remote.0.size() == 0 {
            return Ok(None);
        }
        let Some(side) = self.create_named(local.0, name).await? else {
            fail!(Group, "this process is not in local_group");
        };
        let peer = checked_rank("remote_leader", remote.1, remote.0).map(|leader| {
            let rank = self.group().rank_of(remote.0.address(leader));
            (self.clone(), rank.map_or(-1, |rank| rank as i32))
        });
        side.create_inter(local.1, peer, tag_of_name(name)).await.map(Some)
    }

    /// `MPI_Intercomm_merge`.
    pub async fn merge(&self, high: bool) -> Result<Self> {
        let remote = self.remote_group()?;
        let merge = async |call: &Call| {
            let ours = call.bcast_value([high.into(), self.rank_state().mint_context()], 0).await?;
            let theirs = call.swap_lists(&[ours], 1).await?[0];
            // Contexts differ, so they settle the order when both groups ask for the same end.
            let (first, second) = if ours < theirs { (self.group(), remote) } else { (remote, self.group()) };
            Ok(self.derive(ours.min(theirs)[1], first.addresses().chain(second.addresses()).collect(), None))
        };
        Call::next(self).perform(merge).await
    }
}

pub(crate) fn checked_rank(argument: &str, rank: i32, group: &Group) -> Result<u32> {
    match u32::try_from(rank) {
        Ok(rank) if rank < group.size() => Ok(rank),
        _ => fail!(Rank, "{argument} is {rank}, but there are {} ranks", group.size()),
    }
}
