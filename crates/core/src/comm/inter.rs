//! Making intercommunicators, and merging them.

use super::create::tag_of_name;
use super::{Channel, Comm};
use crate::coll::Call;
use crate::engine::Key;
use crate::task::until;
use crate::{Address, Buffer, Group, Result, fail};

/// How one group's leader reaches the other's.
struct Bridge<'a> {
    comm: &'a Comm,
    leader: u32,
    tag: i32,
}

impl Bridge<'_> {
    /// Swaps a list of words with the other leader.
    async fn swap(&self, ours: &[u64]) -> Result<Vec<u64>> {
        let Self { comm, leader, tag } = *self;
        let (context, pattern) = (comm.context(Channel::Bridge), Key::exact(leader, tag));
        // SAFETY: the send is awaited below.
        let outgoing = unsafe { Buffer::bytes(ours.as_ptr().cast(), size_of_val(ours)) };
        let send = comm.post_send(Channel::Bridge, &outgoing, leader, tag, false);
        let probe = || comm.process().engine.borrow_mut().probe(context, pattern);
        until(|| probe().is_some()).await;
        let mut theirs = vec![0_u64; probe().map_or(0, |status| status.bytes / size_of::<u64>())];
        // SAFETY: the receive is awaited at once.
        let incoming = unsafe { Buffer::bytes(theirs.as_mut_ptr().cast(), size_of_val(theirs.as_slice())) };
        let received = comm.post_receive(Channel::Bridge, &incoming, pattern).await;
        send.await.into_result().and(received.into_result()).map(|_| theirs)
    }
}

impl Comm {
    /// `MPI_Intercomm_create`. Only the leader uses `peer`, which is the communicator and the rank of the
    /// other leader, or else what was wrong with them.
    pub async fn create_inter(&self, leader: i32, peer: Result<(Self, i32)>, tag: i32) -> Result<Self> {
        self.require_intra()?;
        let create = async |call: &Call| {
            let leader = checked_rank("local_leader", leader, self.group())?;
            if self.rank() != leader {
                return self.connect(call, leader, None).await;
            }
            let (comm, remote_leader) = peer?;
            if tag < 0 {
                fail!(Tag, "tag is {tag}, but cannot be negative");
            }
            let bridge =
                Bridge { comm: &comm, leader: checked_rank("remote_leader", remote_leader, comm.peers())?, tag };
            self.connect(call, leader, Some(bridge)).await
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

    /// The leaders swap a context and their members' addresses, and tell their groups.
    async fn connect(&self, call: &Call, leader: u32, bridge: Option<Bridge<'_>>) -> Result<Self> {
        let mut theirs = Vec::new();
        if let Some(bridge) = bridge {
            if self.group().contains(bridge.comm.peers().address(bridge.leader)) {
                fail!(Rank, "remote_leader {} is in the local group, but the groups must not overlap", bridge.leader);
            }
            let context = self.process().mint_context();
            let ours: Vec<_> =
                [context].into_iter().chain(self.group().addresses().map(|address| address.0.into())).collect();
            theirs = bridge.swap(&ours).await?;
            theirs[0] = theirs[0].min(context);
        }
        let theirs = call.bcast_list(&theirs, leader).await?;
        let remote: Group = theirs[1..].iter().map(|&address| Address(address as u32)).collect();
        if let Some(rank) = remote.addresses().find_map(|address| self.group().rank_of(address)) {
            fail!(Comm, "rank {rank} of local_comm is in the remote group too, but the groups must not overlap");
        }
        Ok(self.derive(theirs[0], self.group().clone(), Some(remote)))
    }

    /// `MPI_Intercomm_merge`.
    pub async fn merge(&self, high: bool) -> Result<Self> {
        let remote = self.remote_group()?;
        let merge = async |call: &Call| {
            let ours = call.bcast_value([high.into(), self.process().mint_context()], 0).await?;
            let theirs = call.swap_lists(&[ours], 1).await?[0];
            // Contexts differ, so they settle the order when both groups ask for the same end.
            let (first, second) = if ours < theirs { (self.group(), remote) } else { (remote, self.group()) };
            Ok(self.derive(ours.min(theirs)[1], first.addresses().chain(second.addresses()).collect(), None))
        };
        Call::next(self).perform(merge).await
    }
}

fn checked_rank(argument: &str, rank: i32, group: &Group) -> Result<u32> {
    match u32::try_from(rank) {
        Ok(rank) if rank < group.size() => Ok(rank),
        _ => fail!(Rank, "{argument} is {rank}, but there are {} ranks", group.size()),
    }
}
