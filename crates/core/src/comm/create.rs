//! Making a communicator from another.
//!
//! One member mints the new context and tells the others, so no call needs rounds of agreement, and
//! any number of calls may run at once.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::{Channel, Comm};
use crate::coll::Call;
use crate::engine::Key;
use crate::sequence::Sequence;
use crate::task::boxed;
use crate::{Buffer, Group, Info, Request, Result, Status, fail};

/// What each rank brings to a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bid {
    color: u64,
    key: i64,
    context: u64,
}

const NO_COLOR: u64 = u64::MAX;

/// The members of `group` with these `ranks`, in their new order, and the context that the first one minted.
fn line_up(group: &Group, bids: &[Bid], ranks: &mut [u32]) -> Option<(Group, u64)> {
    ranks.sort_by_key(|&rank| bids[rank as usize].key);
    let context = bids[*ranks.first()? as usize].context;
    Some((ranks.iter().map(|&rank| group.address(rank)).collect(), context))
}

/// Those whose bids have `color`.
fn winners(group: &Group, bids: &[Bid], color: u64) -> Option<(Group, u64)> {
    line_up(group, bids, &mut Vec::from_iter((0..group.size()).filter(|&rank| bids[rank as usize].color == color)))
}

/// The same for the colors of the ranks in `wanted`, as a list for [`read_winners`]. Each color has a head, and then its runs.
fn list_winners(group: &Group, bids: &[Bid], wanted: &Sequence) -> Vec<u8> {
    let mut ranks = FxHashMap::from_iter(wanted.iter().map(|rank| (bids[rank as usize].color, Vec::new())));
    ranks.remove(&NO_COLOR);
    (0..).zip(bids).for_each(|(rank, bid)| _ = ranks.get_mut(&bid.color).map(|ranks| ranks.push(rank)));
    let mut list = Vec::new();
    for (color, mut ranks) in ranks {
        let (group, context) = line_up(group, bids, &mut ranks).expect("some rank has this color");
        let runs = group.sequence().runs();
        list.extend(bytemuck::bytes_of::<Head>(&[color, context, size_of_val(runs) as u64]));
        list.extend(bytemuck::cast_slice::<_, u8>(runs));
    }
    list
}

/// A color, its context, and the bytes of its runs.
type Head = [u64; 3];

fn read_winners(mut list: &[u8]) -> impl Iterator<Item = (u64, (Group, u64))> {
    std::iter::from_fn(move || {
        let [color, context, len]: Head = bytemuck::pod_read_unaligned(list.split_off(..size_of::<Head>())?);
        let runs = bytemuck::pod_collect_to_vec(list.split_off(..len as usize)?);
        Some((color, (Group::from_sequence(Sequence::from_runs(&runs)), context)))
    })
}

/// A fresh context that both groups of `call` know.
async fn common_context(call: &Call) -> Result<u64> {
    let ours = call.bcast_value(call.comm().rank_state().mint_context(), 0).await?;
    Ok(if call.comm().is_inter() { ours.min(call.swap_lists(&[ours], 1).await?[0]) } else { ours })
}

impl Comm {
    /// A duplicate with these hints, and a request that must be complete before it is used.
    pub fn idup(&self, hints: &Info) -> (Self, Request) {
        // Until the agreed context comes, it has one that nobody sends to.
        let copy = self.derive(self.rank_state().mint_context(), self.group().clone(), self.remote_group_if_any());
        copy.set_hints(hints);
        self.topology().inspect(|&topology| copy.set_topology(topology.clone()));
        let (context, pending) = (Call::next(self).perform(common_context), copy.clone());
        let work = async move {
            Status::from(context.await.map(|context| {
                pending.0.context.set(context);
                pending.review_trouble();
                pending.trace_label();
            }))
        };
        (copy, Request::task(&self.rank_state().clone(), work))
    }

    pub async fn dup(&self, hints: &Info) -> Result<Self> {
        let (copy, request) = self.idup(hints);
        request.await.into_result().map(|_| copy)
    }

    fn remote_group_if_any(&self) -> Option<Group> {
        self.is_inter().then(|| self.peers().clone())
    }

    /// No `color` is `MPI_UNDEFINED`.
    pub async fn split(&self, color: Option<i32>, key: i32) -> Result<Option<Self>> {
        let split = async |call: &Call| match color {
            Some(color @ ..0) => fail!(Arg, "color is {color}, but must be MPI_UNDEFINED or not negative"),
            color => self.split_in(call, color.map(|color| color as u64), key).await,
        };
        Call::next(self).perform(split).await
    }

    /// Splits by node. A rank that does not `take_part` gets no communicator.
    pub async fn split_by_node(&self, take_part: bool, key: i32) -> Result<Option<Self>> {
        self.split_by_instance(take_part.then_some(0), key).await
    }

    pub(crate) async fn split_in(&self, call: &Call, color: Option<u64>, key: i32) -> Result<Option<Self>> {
        let bid = Bid { color: color.unwrap_or(NO_COLOR), key: key.into(), context: self.rank_state().mint_context() };
        if !self.is_inter()
            && let Some(neighbours) = call.neighbours()
        {
            return boxed(|| self.split_on_hosts(call, bid, neighbours)).await;
        }
        let ours = call.allgather_value(bid).await?;
        let theirs =
            if self.is_inter() { call.swap_lists(&ours, self.peers().size() as usize).await? } else { Vec::new() };
        Ok(color.and_then(|color| {
            let (group, context) = winners(self.group(), &ours, color)?;
            if !self.is_inter() {
                return Some(self.derive(context, group, None));
            }
            let (remote, their_context) = winners(self.peers(), &theirs, color)?;
            Some(self.derive(context.min(their_context), group, Some(remote)))
        }))
    }

    /// Only the first rank of each host sees all the bids. It tells its `neighbours` of their new groups.
    async fn split_on_hosts(&self, call: &Call, bid: Bid, neighbours: &Sequence) -> Result<Option<Self>> {
        let list =
            call.gather_on_hosts(bid).await?.map_or(Vec::new(), |bids| list_winners(self.group(), &bids, neighbours));
        let shared = |(color, (group, context))| (color, (self.rank_state().share(group), context));
        let results = call.share_on_host(&list, |list| FxHashMap::from_iter(read_winners(&list).map(shared))).await?;
        Ok(results.get(&bid.color).map(|(group, context)| self.derive(*context, group.clone(), None)))
    }

    /// `MPI_Comm_create`: all the members call it, and those of `group` get a communicator.
    pub async fn create(&self, group: &Group) -> Result<Option<Self>> {
        let create = async |call: &Call| {
            self.check_subgroup(group)?;
            let rank = group.rank_of(self.address());
            let color = if self.is_inter() {
                rank.map(|_| 0)
            } else {
                rank.and_then(|_| self.group().rank_of(group.address(0)))
            };
            self.split_in(call, color.map(u64::from), rank.unwrap_or(0) as i32).await
        };
        Call::next(self).perform(create).await
    }

    /// `MPI_Comm_create_group`: only the members of `group` need call it.
    pub async fn create_group(&self, group: &Group, tag: i32) -> Result<Option<Self>> {
        self.require_intra()?;
        if tag < 0 {
            fail!(Tag, "tag is {tag}, but cannot be negative");
        }
        self.create_among(group, Channel::Subgroup, tag).await
    }

    /// `MPI_Comm_create_from_group`, on a communicator that holds all of `group`.
    pub async fn create_named(&self, group: &Group, name: &str) -> Result<Option<Self>> {
        self.create_among(group, Channel::Named, tag_of_name(name)).await
    }

    /// Passes a new context down a binomial tree of the members of `group`.
    async fn create_among(&self, group: &Group, channel: Channel, tag: i32) -> Result<Option<Self>> {
        self.check_subgroup(group)?;
        let Some(rank) = group.rank_of(self.address()) else { return Ok(None) };
        let here = |rank| self.group().rank_of(group.address(rank)).expect("checked to be a subgroup");
        let mut context = self.rank_state().mint_context();
        // SAFETY: each transfer is awaited before the context is used.
        let buffer = unsafe { Buffer::bytes((&raw mut context).cast(), size_of::<u64>()) };
        if rank != 0 {
            self.post_receive(channel, &buffer, Key::exact(here(rank & (rank - 1)), tag)).await.into_result()?;
        }
        let children = (0..rank.trailing_zeros().min(31)).rev().map(|bit| rank + (1 << bit));
        for child in children.filter(|&child| child < group.size()) {
            self.post_send(channel, &buffer, here(child), tag, false).await.into_result()?;
        }
        Ok(Some(self.derive(context, group.clone(), None)))
    }

    fn check_subgroup(&self, group: &Group) -> Result<()> {
        // Each of many fine-grain ranks would take as long as the search.
        if self.rank_state().carrier.is_some_and(|carrier| self.group().is(&carrier.commons.everyone)) {
            return Ok(());
        }
        match group.addresses().position(|address| !self.group().contains(address)) {
            Some(rank) => fail!(Group, "rank {rank} of group is not in the communicator"),
            None => Ok(()),
        }
    }
}

/// A tag for a string tag (31 bits of FNV-1a), the same in every process.
pub(super) fn tag_of_name(name: &str) -> i32 {
    (name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)) >> 1) as i32
}
