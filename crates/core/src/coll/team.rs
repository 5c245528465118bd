//! The ranks among which an algorithm runs.

use smallvec::SmallVec;

use super::Call;
use super::call::Pending;
use crate::{Buffer, Result};

/// An ordered subset of a communicator's ranks, numbered from 0.
#[derive(Clone, Copy)]
pub(crate) struct Team<'a> {
    pub call: &'a Call,
    /// This rank's number in the team.
    pub rank: u32,
    pub size: u32,
    pub is_one_node: bool,
    /// Each member's rank in the communicator, or nothing if the two numbers are the same.
    members: &'a [u32],
    /// A member, and the rank that takes its place.
    stand_in: Option<(u32, u32)>,
}

impl<'a> Team<'a> {
    /// All the ranks of an intracommunicator.
    #[inline]
    pub fn whole(call: &'a Call) -> Self {
        let (comm, is_one_node) = (call.comm(), call.placement().is_one_node());
        Self { call, rank: comm.rank(), size: comm.size(), is_one_node, members: &[], stand_in: None }
    }

    /// The remote group of an intercommunicator. This rank is not a member, so its number is past the end.
    pub fn remote(call: &'a Call) -> Self {
        let size = call.comm().peers().size();
        Self { call, rank: size, size, is_one_node: false, members: &[], stand_in: None }
    }

    pub fn listed(call: &'a Call, members: &'a [u32], rank: u32, is_one_node: bool) -> Self {
        Self { call, rank, size: members.len() as u32, is_one_node, members, stand_in: None }
    }

    /// This team with the communicator's rank `stand_in` in the place of `member`.
    pub fn replacing(self, member: u32, stand_in: u32) -> Self {
        Self { stand_in: Some((member, stand_in)), ..self }
    }

    /// A member's rank in the communicator.
    #[inline]
    pub fn comm_rank(&self, member: u32) -> u32 {
        match self.stand_in {
            Some((replaced, stand_in)) if replaced == member => stand_in,
            _ => self.members.get(member as usize).copied().unwrap_or(member),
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

/// Messages in flight, of which there are never more than [`Window::MOST`].
#[derive(Default)]
pub(crate) struct Window<'a>(SmallVec<[Pending<'a>; 6]>);

impl<'a> Window<'a> {
    /// Enough to hide latency, and few enough to keep the queues of matching short.
    const MOST: usize = 32;

    /// Adds a message, and waits for the oldest if that fills the window.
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
