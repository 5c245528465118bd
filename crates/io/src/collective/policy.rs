//! The ways of dividing a collective access among aggregators.

use std::ops::Range;

use tutti_core::Comm;

use super::Card;
use crate::disk::Striping;
use crate::hints::Hints;
use crate::pattern::Pattern;
use crate::team::Team;

/// Domains that no striping aligns start at a page, so that two aggregators never write the same one.
const PAGE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Policy {
    /// The touched range is split evenly.
    TwoPhase,
    /// Whole stripes are dealt to the aggregators in turn.
    DynamicGen2,
    /// Each aggregator has a group of ranks, who together fill a buffer in a cycle.
    Dynamic,
    /// The same, but no rank has more than an equal share of the buffer.
    Static,
    /// Each rank moves its own bytes.
    Individual,
}

impl Policy {
    /// Whether ranks other than the first of each host need the cards: to form groups, or as further aggregators.
    pub fn needs_all_cards(self, hints: &Hints, team: &Team) -> bool {
        match self {
            Self::Individual => false,
            Self::TwoPhase | Self::DynamicGen2 => hints.aggregators > team.node_count as u64,
            Self::Dynamic | Self::Static => true,
        }
    }
}

/// Every `period` bytes from `start` on, the file has `width` that are an aggregator's.
#[derive(Clone, Copy)]
struct Domain {
    start: u64,
    width: u64,
    period: u64,
}

impl Domain {
    const WHOLE: Self = Self::once(0, u64::MAX);

    const fn once(start: u64, width: u64) -> Self {
        Self { start, width, period: u64::MAX }
    }

    /// The first stretch of the domain at or after `offset`.
    fn stretch_from(self, offset: u64) -> Range<u64> {
        let within = offset.saturating_sub(self.start) % self.period;
        let mut start = offset.max(self.start) - within;
        if within >= self.width {
            start = start.saturating_add(self.period);
        }
        start.max(offset)..start.saturating_add(self.width)
    }
}

/// An aggregator moves the bytes that its members have in its domain.
pub struct Duty {
    pub aggregator: u32,
    /// `None` is all the ranks.
    group: Option<Vec<u32>>,
    domain: Domain,
}

impl Duty {
    /// How many bytes of a member's `pattern` lie in the domain.
    pub fn share_of(&self, mut pattern: Pattern) -> usize {
        let mut share = 0;
        while pattern.len > 0 {
            let stretch = self.domain.stretch_from(pattern.offset_of(0));
            pattern.take_before(stretch.start);
            share += pattern.take_before(stretch.end).len;
        }
        share
    }
}

/// The duties of a call. Each byte of each rank falls to exactly one.
pub struct Plan {
    pub duties: Vec<Duty>,
    /// The most of the file that an aggregator holds in one cycle.
    pub window: u64,
    has_equal_shares: bool,
    /// This rank and its span.
    own: (u32, Range<u64>),
    /// Those of all the ranks. An aggregator has them.
    spans: Vec<Range<u64>>,
}

impl Plan {
    /// Gives nothing if there is nothing to aggregate. `whole` goes from the first byte of any rank to the last.
    pub(super) fn new(
        policy: Policy,
        whole: Range<u64>,
        own: Card,
        cards: Option<Vec<Card>>,
        hints: &Hints,
        team: &Team,
    ) -> Option<Self> {
        let whole = Some(whole).filter(|whole| !whole.is_empty())?;
        let (own, spans) = ((team.comm.rank(), own.span()), Vec::from_iter(cards.iter().flatten().map(Card::span)));
        let (count, Striping { unit, factor }) = (hints.aggregators, hints.striping);
        let duties = match policy {
            Policy::Individual => return None,
            Policy::TwoPhase => {
                let unit = if unit > 0 { unit } else { PAGE.min(hints.buffer_size) };
                let start = whole.start - whole.start % unit;
                let width = (whole.end - start).div_ceil(count).next_multiple_of(unit);
                by_domain(team, count, |index| Domain::once(start.saturating_add(index * width), width))
            }
            Policy::DynamicGen2 => {
                // With a multiple of the servers, each aggregator talks to one. With a divisor, none shares a server.
                let suits = |&count: &u64| count.is_multiple_of(factor) || factor.is_multiple_of(count);
                let count = (1..=count).rfind(suits).unwrap_or(1);
                let width = if unit > 0 { unit } else { hints.buffer_size };
                by_domain(team, count, |index| Domain { start: index * width, width, period: count * width })
            }
            Policy::Dynamic | Policy::Static => by_group(&team.comm, count as usize, &spans),
        };
        let window = hints.buffer_size.min((whole.end - whole.start).next_power_of_two());
        Some(Self { duties, window, has_equal_shares: policy == Policy::Static, own, spans })
    }

    /// Whether `rank` may have bytes for `duty`. Only an aggregator asks about other ranks.
    pub fn involves(&self, duty: &Duty, rank: u32) -> bool {
        let span = if rank == self.own.0 { &self.own.1 } else { &self.spans[rank as usize] };
        duty.domain.stretch_from(span.start).start < span.end
            && duty.group.as_ref().is_none_or(|group| group.binary_search(&rank).is_ok())
    }

    /// Takes the pieces of the next cycle from what the members have `left`. They lie within one window, and some
    /// are not empty. Stretches of the file in which no member has a byte cost no cycle.
    pub fn next_cycle<'a>(&self, duty: &Duty, left: &mut [Pattern<'a>]) -> Option<Vec<Pattern<'a>>> {
        let stretch = loop {
            let first = left.iter().filter(|pattern| pattern.len > 0).map(|pattern| pattern.offset_of(0)).min()?;
            let stretch = duty.domain.stretch_from(first);
            if stretch.start == first {
                break stretch;
            }
            for pattern in &mut *left {
                pattern.take_before(stretch.start);
            }
        };
        let mut end = stretch.end.min((stretch.start / self.window + 1) * self.window);
        if self.has_equal_shares {
            let share = (self.window as usize).div_ceil(left.len());
            let limits = left.iter().filter(|pattern| pattern.len > share).map(|pattern| pattern.offset_of(share));
            end = limits.fold(end, u64::min);
        }
        Some(left.iter_mut().map(|pattern| pattern.take_before(end)).collect())
    }
}

/// Duties over all ranks.
fn by_domain(team: &Team, count: u64, domain: impl Fn(u64) -> Domain) -> Vec<Duty> {
    let duty = |(index, aggregator)| Duty { aggregator, group: None, domain: domain(index) };
    (0..).zip(team.aggregators(count as usize)).map(duty).collect()
}

/// Duties over groups of ranks whose data is adjacent: whole rows of a grid, or else ranks that start near each other.
fn by_group(comm: &Comm, count: usize, spans: &[Range<u64>]) -> Vec<Duty> {
    let mut ranks: Vec<_> = (0..comm.size()).collect();
    let rows = comm.topology().and_then(|_| comm.grid().ok()?.axes().first()).map(|axis| axis.len as usize);
    let row = match rows {
        Some(rows) if rows >= count => ranks.len() / rows,
        _ => {
            ranks.retain(|&rank| !spans[rank as usize].is_empty());
            ranks.sort_by_key(|&rank| spans[rank as usize].start);
            1
        }
    };
    let size = ranks.len().div_ceil(count).next_multiple_of(row);
    let duty = |group: &mut [u32]| {
        group.sort_unstable();
        Duty { aggregator: group[0], group: Some(group.to_vec()), domain: Domain::WHOLE }
    };
    ranks.chunks_mut(size).map(duty).collect()
}
