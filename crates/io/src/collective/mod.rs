//! Collective reads and writes.
//!
//! The first rank of each host collects every rank's [`Card`], and gives its host a [`Summary`] of them, from which each
//! rank works out the same [`policy`]. Unless that leaves every rank to itself,
//! the one two-phase engine in [`exchange`] carries it out. A last agreement tells every rank of any failure.

mod coverage;
mod exchange;
mod policy;

use std::ops::Range;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use policy::Plan;
pub use policy::Policy;
use tutti_core::tool::now;
use tutti_core::{NodeMemory, Result};

use crate::access::Access;
use crate::disk::System;
use crate::hints::Switch;
use crate::independent::{Mover, would_map};
use crate::pattern::hull;
use crate::team::outline;
use crate::{Direction, File};

/// Runs that are this long on average gain nothing from being joined.
const LONG_RUN: usize = 64 << 10;
/// New pages of a file cost more through a mapping, but shorter runs cost an aggregator more still.
const TINY_RUN: usize = 128;

/// What a rank tells the others of its access.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Card {
    /// Its span in the file, which is empty if it has no bytes.
    first: u64,
    end: u64,
    len: u64,
    /// Whether it cannot be aggregated.
    is_loner: u32,
    /// Whether it is fast without aggregation, if the ranks share a page cache.
    is_fast: u32,
}

/// What all ranks need to know of the cards.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Summary {
    /// From the first byte of any rank to the last.
    first: u64,
    end: u64,
    len: u64,
    has_loner: u16,
    are_all_fast: u16,
    /// Whether the spans of some two ranks overlap.
    interleave: u32,
}

impl Summary {
    fn of(cards: &[Card]) -> Self {
        let mut spans = Vec::from_iter(cards.iter().map(Card::span).filter(|span| !span.is_empty()));
        spans.sort_unstable_by_key(|span| span.start);
        let Range { start: first, end } = hull(spans.iter().cloned()).unwrap_or(0..0);
        Self {
            first,
            end,
            len: cards.iter().fold(0, |len, card| len.saturating_add(card.len)),
            has_loner: cards.iter().any(|card| card.is_loner != 0).into(),
            are_all_fast: cards.iter().all(|card| card.is_fast != 0).into(),
            interleave: spans.windows(2).any(|pair| pair[1].start < pair[0].end).into(),
        }
    }
}

impl Card {
    fn span(&self) -> Range<u64> {
        self.first..self.end
    }
}

/// Two buffers for each aggregator, which the ranks of its node share. They are kept for the next call.
pub struct Buffers {
    memory: NodeMemory,
    size: usize,
    owners: Vec<u32>,
}

impl File {
    pub(crate) async fn move_together(&self, access: Result<Access<'_>>) -> Result<usize> {
        let meters = self.team.comm.meters();
        let on_disk = || meters.file_read_time.total() + meters.file_write_time.total();
        let (start, before) = (now(), on_disk());
        let moved = self.plan_and_move(access).await;
        meters.file_exchange_time.add((now() - start).saturating_sub(on_disk() - before));
        moved
    }

    /// Runs `work` on the disk, and adds the time that it takes to the phase of reading, or of writing.
    async fn metered<T: Send>(&self, direction: Direction, work: impl FnOnce(&Mover) -> Result<T> + Send) -> Result<T> {
        let _phase = self.team.comm.phase(if direction == Direction::Read { "read" } else { "write" });
        let (meters, start, output) = (self.team.comm.meters(), now(), self.on_disk_in_turn(work).await);
        let phase = if direction == Direction::Read { &meters.file_read_time } else { &meters.file_write_time };
        phase.add(now() - start);
        output
    }

    async fn plan_and_move(&self, access: Result<Access<'_>>) -> Result<usize> {
        let phase = self.team.comm.phase("plan");
        let card = access.clone().and_then(|access| self.card(&access));
        let (summary, mut cards) = self.team.digest(card.clone(), Summary::of).await?;
        let (access, card, hints) = (access?, card?, self.hints.get());
        let policy = self.policy(&summary, access.direction);
        if policy.needs_all_cards(&hints, &self.team) {
            cards = Some(self.team.gather(Ok(card)).await?);
        }
        let plan = Plan::new(policy, summary.first..summary.end, card, cards, &hints, &self.team);
        let buffers = match &plan {
            Some(plan) => {
                if access.direction == Direction::Write && self.team.is_first() {
                    self.allocate(&summary).await;
                }
                self.buffers_for(plan).await
            }
            None => None,
        };
        drop(phase);
        let moved = match plan.zip(buffers) {
            Some((plan, buffers)) => exchange::run(self, access, &plan, &buffers).await,
            None => self.metered(access.direction, move |mover| Ok((mover.move_alone(access)?, u64::MAX))).await,
        };
        let _phase = self.team.comm.phase("agree");
        // If the file was truncated during a read, only an aggregator may have found its new end.
        let end = self.team.bounds(outline(&moved, |&(_, end)| end)).await?.0;
        Ok(access.pattern.slice(0, moved?.0).count_before(end))
    }

    /// Gives blocks to the whole range of a write, if the ranks' bytes add up to just that and so leave no hole.
    async fn allocate(&self, summary: &Summary) {
        let (whole, len) = (summary.first..summary.end, summary.len);
        if whole.end - whole.start == len && self.disk().is_ok_and(|disk| disk.allocates(len)) {
            let allocate = |mover: &Mover| {
                mover.disk.allocate(whole);
                Ok(())
            };
            // A failure shows again in the write.
            let _ = self.on_disk_in_turn(allocate).await;
        }
    }

    fn card(&self, access: &Access) -> Result<Card> {
        // Aggregators would tear an atomic access apart.
        if !access.ascends || self.is_atomic.get() {
            return Ok(Card { is_loner: 1, ..Card::zeroed() });
        }
        let (pattern, span, runs) = (access.pattern, access.pattern.span(), access.pattern.run_count());
        let may_map = access.direction == Direction::Read || runs > pattern.len / TINY_RUN;
        let disk = self.disk()?;
        let maps = may_map && would_map(&disk, &self.hints.get(), pattern, access.direction);
        let is_fast = (maps || runs <= 1 + pattern.len / LONG_RUN && disk.system == System::Local).into();
        Ok(Card { first: span.start, end: span.end, len: pattern.len as u64, is_loner: 0, is_fast })
    }

    fn policy(&self, summary: &Summary, direction: Direction) -> Policy {
        let hints = self.hints.get();
        let is_needless = || self.team.node_count == 1 && summary.are_all_fast != 0 || summary.interleave == 0;
        match (hints.policy, hints.of(direction).aggregate) {
            _ if summary.has_loner != 0 => Policy::Individual,
            (_, Switch::Disable) => Policy::Individual,
            (Some(policy), _) => policy,
            (None, Switch::Automatic) if is_needless() => Policy::Individual,
            (None, _) if hints.striping.unit > 0 => Policy::DynamicGen2,
            (None, _) => Policy::TwoPhase,
        }
    }

    /// Gives nothing, on every rank, if there is no memory for them.
    async fn buffers_for(&self, plan: &Plan) -> Option<Rc<Buffers>> {
        let (comm, size) = (&self.team.comm, plan.window as usize);
        let owners: Vec<_> = plan.duties.iter().map(|duty| duty.aggregator).collect();
        let largest = self.hints.get().buffer_size as usize;
        let mut buffers =
            self.buffers.take().filter(|kept| kept.owners == owners && (size..=largest).contains(&kept.size));
        if buffers.is_none() {
            let memory = NodeMemory::new(comm, if owners.contains(&comm.rank()) { 2 * size } else { 0 }).await;
            buffers = Some(Rc::new(Buffers { memory: self.team.agree(memory).await.ok()?, size, owners }));
        }
        self.buffers.replace(buffers.clone());
        buffers
    }
}
