//! Collective reads and writes.
//!
//! The ranks swap [`Card`]s, from which each works out the same [`policy`]. Unless that leaves every rank to itself,
//! the one two-phase engine in [`exchange`] carries it out. A last agreement tells every rank of any failure.

mod coverage;
mod exchange;
mod policy;

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use policy::Plan;
pub use policy::Policy;
use tutti_core::tool::now;
use tutti_core::{NodeMemory, Result};

use crate::access::Access;
use crate::hints::Switch;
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

    /// Adds the time that `work` takes to the phase of reading, or of writing.
    fn on_disk<T>(&self, direction: Direction, work: impl FnOnce() -> T) -> T {
        let _phase = self.team.comm.phase(if direction == Direction::Read { "read" } else { "write" });
        let (meters, start, output) = (self.team.comm.meters(), now(), work());
        let phase = if direction == Direction::Read { &meters.file_read_time } else { &meters.file_write_time };
        phase.add(now() - start);
        output
    }

    async fn plan_and_move(&self, access: Result<Access<'_>>) -> Result<usize> {
        let phase = self.team.comm.phase("plan");
        let card = outline(&access, |access| self.card(access));
        let cards = self.team.gather(card).await?;
        let access = access?;
        let plan = Plan::new(self.policy(&cards, access.direction), &cards, &self.hints.get(), &self.team.comm);
        if let Some(Plan { whole, .. }) = &plan
            && access.direction == Direction::Write
            && self.team.is_first()
            && cards.iter().map(|card| card.len).sum::<u64>() >= whole.end - whole.start
        {
            self.disk.allocate(whole.clone());
        }
        let buffers = match &plan {
            Some(plan) => self.buffers_for(plan).await,
            None => None,
        };
        drop(phase);
        let moved = match plan.zip(buffers) {
            Some((plan, buffers)) => exchange::run(self, access, &plan, &buffers).await,
            None => self.on_disk(access.direction, || self.move_alone(access)),
        };
        let _phase = self.team.comm.phase("agree");
        self.team.agree(moved).await
    }

    fn card(&self, access: &Access) -> Card {
        // Aggregators would tear an atomic access apart.
        if !access.ascends || self.is_atomic.get() {
            return Card { is_loner: 1, ..Card::zeroed() };
        }
        let (pattern, span, runs) = (access.pattern, access.pattern.span(), access.pattern.run_count());
        let may_map = access.direction == Direction::Read || runs > pattern.len / TINY_RUN;
        let is_fast = runs <= 1 + pattern.len / LONG_RUN || may_map && self.would_map(pattern, access.direction);
        let is_fast = (is_fast && self.disk.can_map()).into();
        Card { first: span.start, end: span.end, len: pattern.len as u64, is_loner: 0, is_fast }
    }

    fn policy(&self, cards: &[Card], direction: Direction) -> Policy {
        let hints = self.hints.get();
        let is_needless = || self.team.nodes == 1 && cards.iter().all(|card| card.is_fast != 0) || !interleave(cards);
        match (hints.policy, hints.of(direction).aggregate) {
            _ if cards.iter().any(|card| card.is_loner != 0) => Policy::Individual,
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

/// Whether the spans of some two ranks overlap.
fn interleave(cards: &[Card]) -> bool {
    let mut spans: Vec<_> = cards.iter().map(|card| (card.first, card.end)).filter(|span| span.0 < span.1).collect();
    spans.sort_unstable();
    spans.windows(2).any(|pair| pair[1].0 < pair[0].1)
}
