//! The teams of the [hierarchy](super::hierarchy) that this rank is in, and the ways through them.

use std::ops::Deref;

use smallvec::{SmallVec, smallvec};

use super::hierarchy::{Hierarchy, Layout};
use super::tree::Shape;
use super::{Call, Reduction, Team};
use crate::Result;
use crate::task::until;

/// From the lowest up. This rank leads each of them but the last.
pub(super) struct Levels<'a>(SmallVec<[Team<'a>; 4]>);

impl<'a> Deref for Levels<'a> {
    type Target = [Team<'a>];

    fn deref(&self) -> &[Team<'a>] {
        &self.0
    }
}

impl<'a> Levels<'a> {
    fn new(call: &'a Call, hierarchy: &'a Hierarchy, layout: &'a Layout, has_boards: bool) -> Self {
        let position = layout.order.position_of(call.comm().rank()).expect("a rank is on its own host");
        let (mut teams, is_one_host) = (SmallVec::new(), hierarchy.hosts.len() == 1);
        for (index, tier) in layout.tiers.iter().enumerate() {
            let Some(member) = tier.member_above(position).filter(|&it| tier.position(it) == position) else { break };
            let mut team = Team::inside(call, layout, tier, member);
            (team.board, team.is_top) = (has_boards.then_some(index), is_one_host && index + 1 == layout.tiers.len());
            teams.push(team);
        }
        teams.extend((position == 0 && !is_one_host).then(|| Team::across(call, hierarchy, 0)));
        Self(teams)
    }

    /// Those inside this rank's host.
    pub fn in_host(&self) -> &[Team<'a>] {
        &self[..self.iter().take_while(|team| team.is_one_node).count()]
    }

    /// The team of the hosts' leaders, if there are several hosts and this rank leads one.
    pub fn leaders(&self) -> Option<&Team<'a>> {
        self.last().filter(|team| !team.is_one_node)
    }

    /// The same teams for a vector that passes in several segments, whose rate is set by the rank with most children.
    pub fn for_pipeline(mut self) -> Self {
        self.0.iter_mut().for_each(|team| team.shape = Shape::BINARY);
        self
    }
}

/// The `teams` in the order in which data from rank `root` passes through them, each with the member that has it first.
/// In reverse, that is the way to `root`.
pub(super) fn away_from<'t, 'a>(
    teams: &'t [Team<'a>],
    root: u32,
) -> impl DoubleEndedIterator<Item = (&'t Team<'a>, u32)> {
    let mut way: SmallVec<[_; 4]> = teams.iter().rev().map(|team| (team, team.towards(root))).collect();
    // In at most one of them another member is nearer to the root.
    way.sort_by_key(|&(team, source)| source == team.rank);
    way.into_iter()
}

impl Call {
    pub(super) async fn levels(&self) -> Result<Levels<'_>> {
        let Some(hierarchy) = self.placement().hierarchy() else { return Ok(Levels(smallvec![Team::whole(self)])) };
        let layout = self.layout_of(hierarchy).await?;
        Ok(Levels::new(self, hierarchy, layout, self.comm().rank_state().carrier.is_none()))
    }

    /// Levels whose teams keep rank order, if the ranks of each host follow each other.
    pub(super) async fn levels_in_order(&self) -> Result<Option<Levels<'_>>> {
        let Some(hierarchy) = self.placement().hierarchy().filter(|it| it.are_consecutive) else { return Ok(None) };
        if self.layout_of(hierarchy).await?.order.is_consecutive() {
            return self.levels().await.map(Some);
        }
        Ok(Some(Levels::new(self, hierarchy, hierarchy.in_rank_order(self.comm()), false)))
    }

    /// The levels of a hierarchy, if there is one that suits `reduction`.
    pub(super) async fn levels_for(&self, reduction: &Reduction) -> Result<Option<Levels<'_>>> {
        match self.placement().hierarchy() {
            Some(_) if reduction.is_commutative() => self.levels().await.map(Some),
            _ => self.levels_in_order().await,
        }
    }

    async fn layout_of<'a>(&self, hierarchy: &'a Hierarchy) -> Result<&'a Layout> {
        until(|| hierarchy.by_locality(self.comm()).is_some() || self.check().is_err()).await;
        hierarchy.by_locality(self.comm()).ok_or_else(|| self.check().expect_err("nothing else ends the wait"))
    }
}
