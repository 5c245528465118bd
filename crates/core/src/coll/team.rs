//! The ranks among which an algorithm runs.

use smallvec::SmallVec;

use super::Call;
use super::call::Pending;
use super::hierarchy::{Hierarchy, Layout, Placement, Tier};
use super::tree::Shape;
use crate::sequence::Sequence;
use crate::{Buffer, Result};

/// An ordered subset of a communicator's ranks, numbered from 0.
#[derive(Clone, Copy)]
pub(crate) struct Team<'a> {
    pub call: &'a Call,
    /// This rank's number in the team.
    pub rank: u32,
    pub size: u32,
    pub is_one_node: bool,
    /// Whether no team is above it.
    pub is_top: bool,
    /// If it may work in shared memory, which of this rank's boards for the communicator is its own.
    pub board: Option<usize>,
    /// Its tree for data that is not short.
    pub(super) shape: Shape,
    members: Members<'a>,
}

#[derive(Clone, Copy)]
enum Members<'a> {
    /// Each has its rank in the communicator as its number.
    Everyone,
    /// These ranks.
    Listed(&'a Sequence),
    Inside(&'a Layout, &'a Tier),
    /// The rank at this position on each host.
    Across(&'a Hierarchy, u32),
}

impl<'a> Team<'a> {
    #[inline(always)]
    fn new(call: &'a Call, rank: u32, size: u32, members: Members<'a>) -> Self {
        Self { call, rank, size, is_one_node: false, is_top: true, board: None, shape: Shape::Binomial, members }
    }

    /// All the ranks of an intracommunicator.
    #[inline]
    pub fn whole(call: &'a Call) -> Self {
        let (comm, is_one_node) = (call.comm(), matches!(call.placement(), Placement::OneTeam));
        Self {
            is_one_node,
            board: is_one_node.then_some(0),
            ..Self::new(call, comm.rank(), comm.size(), Members::Everyone)
        }
    }

    /// The remote group of an intercommunicator. This rank is not a member, so its number is past the end.
    pub fn remote(call: &'a Call) -> Self {
        let size = call.comm().peers().size();
        Self::new(call, size, size, Members::Everyone)
    }

    /// These `ranks` of an intracommunicator, of which this is one.
    pub fn listed(call: &'a Call, ranks: &'a Sequence) -> Self {
        let rank = ranks.position_of(call.comm().rank()).expect("a rank is in its own team");
        Self::new(call, rank, ranks.len(), Members::Listed(ranks))
    }

    pub(super) fn inside(call: &'a Call, layout: &'a Layout, tier: &'a Tier, rank: u32) -> Self {
        Self { is_one_node: true, ..Self::new(call, rank, tier.size(), Members::Inside(layout, tier)) }
    }

    /// The rank at `position` on each host, as this one is on its own.
    pub fn across(call: &'a Call, hierarchy: &'a Hierarchy, position: u32) -> Self {
        Self::new(call, hierarchy.own_host, hierarchy.hosts.len() as u32, Members::Across(hierarchy, position))
    }

    /// Whether its members are the fine-grain ranks of one process.
    pub fn is_one_process(&self) -> bool {
        matches!(self.members, Members::Inside(_, tier) if tier.is_lowest())
            && self.call.comm().rank_state().carrier.is_some()
    }

    /// A member's rank in the communicator.
    #[inline]
    pub fn comm_rank(&self, member: u32) -> u32 {
        match self.members {
            Members::Everyone => member,
            Members::Listed(ranks) => ranks.get(member),
            Members::Inside(layout, tier) => layout.order.get(tier.position(member)),
            Members::Across(hierarchy, position) => hierarchy.hosts[member as usize].get(position),
        }
    }

    /// The member through which the way to `rank` of the communicator leads: the one above it, or else the leader.
    pub fn towards(&self, rank: u32) -> u32 {
        match self.members {
            Members::Everyone => rank,
            Members::Listed(ranks) => ranks.position_of(rank).unwrap_or(0),
            Members::Inside(layout, tier) => {
                layout.order.position_of(rank).and_then(|position| tier.member_above(position)).unwrap_or(0)
            }
            Members::Across(hierarchy, _) => hierarchy.host_of(self.call.comm(), rank),
        }
    }

    /// The member `distance` places after this rank, round the ring. The distance is at most the size.
    #[inline]
    pub fn after(&self, distance: u32) -> u32 {
        let member = self.rank + distance;
        if member >= self.size { member - self.size } else { member }
    }

    #[inline]
    pub fn before(&self, distance: u32) -> u32 {
        self.after(self.size - distance)
    }

    /// The powers of two below the size.
    #[inline]
    pub fn doublings(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.size.next_power_of_two().ilog2()).map(|round| 1 << round)
    }

    /// The members but for this rank, starting after it, so that ranks do not all turn to the same one first.
    pub fn others(&self) -> impl Iterator<Item = u32> + use<> {
        (self.rank + 1..self.size).chain(0..self.rank)
    }

    #[inline]
    pub fn send(&self, buffer: &Buffer, to: u32) -> Pending<'a> {
        self.call.send(buffer, self.comm_rank(to))
    }

    #[inline]
    pub fn recv(&self, buffer: &Buffer, from: u32) -> Pending<'a> {
        self.call.recv(buffer, self.comm_rank(from))
    }

    #[inline]
    pub fn recv_block(&self, slot: &Buffer, from: u32) -> Pending<'a> {
        self.call.recv_block(slot, self.comm_rank(from))
    }

    #[inline]
    pub fn exchange(
        &self,
        outgoing: &Buffer,
        to: u32,
        incoming: &Buffer,
        from: u32,
    ) -> impl Future<Output = Result<()>> + use<'a> {
        self.call.exchange(outgoing, self.comm_rank(to), incoming, self.comm_rank(from))
    }
}

/// Messages in flight, of which there are never more than [`InFlight::MOST`].
#[derive(Default)]
pub(crate) struct InFlight<'a>(SmallVec<[Pending<'a>; 6]>);

impl<'a> InFlight<'a> {
    /// Enough to hide latency, and few enough to keep the queues of matching short.
    const MOST: usize = 32;

    /// Adds a message, and waits for the oldest if that makes too many.
    pub async fn add(&mut self, message: Pending<'a>) -> Result<()> {
        if message.is_sent() {
            return Ok(());
        }
        self.0.push(message);
        if self.0.len() < Self::MOST { Ok(()) } else { self.0.remove(0).await }
    }

    pub async fn finish(&mut self) -> Result<()> {
        while let Some(message) = self.0.pop() {
            message.await?;
        }
        Ok(())
    }
}
