//! What the ranks are doing and where in the program, for the reports of deadlocks, timeouts and deaths.

use std::collections::BTreeMap;

use tutti_boot::picture::{self, Party};
use tutti_boot::stack::Occasion;
use tutti_boot::watch::Awaited;
use tutti_places::Places;

use super::{Carrier, World, Worlds};
use crate::cause::Cause;
use crate::inquiry::Stacks;
use crate::message::Id;
use crate::pmi::Stage;

/// What is worked out once for all the ranks that need it.
#[derive(Default)]
struct Findings {
    places: Places,
    /// By the order and the number of a collective.
    missing: BTreeMap<(u64, u64), Option<String>>,
}

impl Worlds {
    /// What every rank is doing, as lines that each start with a newline. `stacks` are those that have just been read.
    pub fn picture(&self, stacks: &Stacks) -> String {
        let mut findings = Findings::default();
        let mut parties = |id: Id, state: &World| {
            let (stall, carrier) = (self.detector.stalls.get(&id), self.carriers.get(&id));
            let party = match (stall, carrier) {
                (Some(_), Some(carrier)) => return carrier.parties.clone(),
                (Some(stall), None) => stall.party(id.world, id.rank),
                (None, _) => {
                    let ranks = carrier.map_or(id.rank..id.rank + 1, |carrier| carrier.ranks.clone());
                    let outline = activity(state.running.contains_key(&id.rank), state.server.stage(id.rank));
                    Party::new(id.world, ranks, outline.into(), String::new())
                }
            };
            vec![if carrier.is_some() { party } else { party.with(self.whereabouts(id, stacks, &mut findings)) }]
        };
        let ranks = self
            .living
            .iter()
            .flat_map(|(&world, state)| (0..state.server.size()).map(move |rank| (Id { world, rank }, state)));
        picture::draw_with(ranks.flat_map(|(id, state)| parties(id, state)), |world, rank| {
            let id = Id { world, rank };
            let read = stacks.get(&id).map(|(pid, _)| *pid).zip(self.host_of(id));
            read.map_or_else(|| self.process(id), |(pid, host)| format!("process {pid} on {}", self.hosts.name(host)))
        })
    }

    fn whereabouts(&self, id: Id, stacks: &Stacks, Findings { places, missing }: &mut Findings) -> Vec<String> {
        let clues = self.clues.get(&id);
        let script = clues.and_then(|clues| clues.script.clone());
        let stack = match (stacks.get(&id).filter(|(_, frames)| !frames.is_empty()), self.stacks.get(&id)) {
            _ if script.is_some() => Vec::from_iter(script),
            (Some((_, frames)), _) => places.stack(frames),
            (None, sent) => Vec::from_iter(sent.map(|(stack, _)| places.caller(&stack.frames))),
        };
        let mut lines =
            Vec::from_iter(stack.iter().filter(|place| !place.is_empty()).map(|place| format!("at {place}")));
        if let Some(awaited) = clues.and_then(|clues| clues.awaited.as_ref()) {
            lines.extend(
                missing
                    .entry((awaited.order, awaited.number))
                    .or_insert_with(|| self.missing(id.world, awaited))
                    .clone(),
            );
        }
        let origin = clues.filter(|clues| clues.script.is_none()).map(|clues| places.caller(&clues.origin));
        lines.extend(
            origin.filter(|place| !place.is_empty()).map(|place| format!("the communicator was made at {place}")),
        );
        lines
    }

    /// The ranks that have not said that they have begun a collective.
    fn missing(&self, world: u32, Awaited { order, number, members }: &Awaited) -> Option<String> {
        let size = self.living.get(&world)?.server.size();
        let has_begun = |rank| {
            let clues = self.clues.get(&Id { world, rank });
            clues.is_some_and(|clues| clues.begun.iter().any(|(known, calls)| known == order && calls > number))
        };
        let ranks = members.iter().flat_map(|&(first, stride, len)| {
            (0..len.min(size)).map(move |step| first.wrapping_add(step.wrapping_mul(stride as u32)))
        });
        // Those beyond the size are of other jobs.
        let mut ranks = Vec::from_iter(ranks.filter(|&rank| rank < size && !has_begun(rank)));
        ranks.sort_unstable();
        (!ranks.is_empty()).then(|| format!("missing from the collective: {}", Party::name_all(&ranks)))
    }

    /// The line for `cause`. A process of fine-grain ranks is not called by its number, which is some other rank's.
    pub fn explain(&self, cause: &Cause) -> String {
        let line = cause.to_string();
        let renamed = self.carriers.iter().find_map(|(id, Carrier { ranks, .. })| {
            let rest = line.strip_prefix(&format!("{id} "))?;
            Some(match ranks.len() {
                1 => format!("rank {} {rest}", ranks.start),
                _ => format!("the process of ranks {}-{} {rest}", ranks.start, ranks.end - 1),
            })
        });
        renamed.unwrap_or(line) + &self.last_places(cause)
    }

    fn process(&self, id: Id) -> String {
        self.stacks
            .get(&id)
            .map(|(stack, host)| format!("process {} on {}", stack.pid, self.hosts.name(*host)))
            .unwrap_or_default()
    }

    /// Where a rank has crashed or aborted, as lines that each start with a newline.
    fn last_places(&self, cause: &Cause) -> String {
        let Some((id, (stack, _))) = cause.culprit().and_then(|id| Some((id, self.stacks.get(&id)?))) else {
            return String::new();
        };
        let places = match stack.occasion {
            Occasion::Stall => return String::new(),
            Occasion::Abort => vec![Places::default().caller(&stack.frames)],
            Occasion::Crash => Places::default().stack(&stack.frames),
        };
        let is_alike =
            |other: &Id| self.stacks[other].0.occasion == stack.occasion && self.stacks[other].0.frames == stack.frames;
        let others = Vec::from_iter(
            self.stacks
                .range(Id::all_of(id.world))
                .map(|(other, _)| *other)
                .filter(|other| *other != id && is_alike(other))
                .map(|other| other.rank),
        );
        let others = if others.is_empty() {
            String::new()
        } else {
            format!("\n    with the same stack: {}", Party::name_all(&others))
        };
        let places = places.iter().filter(|place| !place.is_empty()).map(|place| format!("\n    at {place}"));
        format!("{}\n    in {}{others}", String::from_iter(places), self.process(id))
    }
}

/// What a rank does that has not said that it waits.
fn activity(is_running: bool, stage: Stage) -> &'static str {
    match (is_running, stage) {
        (true, Stage::Silent) => "running, before MPI_Init",
        (true, Stage::InBarrier) => "in MPI_Init, waiting for the other ranks to call it",
        (true, Stage::Initialized) => "running, or only just begun to wait",
        (true, Stage::Finalized) => "running, after MPI_Finalize",
        (false, Stage::Finalized) => "ended, after MPI_Finalize",
        (false, _) => "ended",
    }
}
