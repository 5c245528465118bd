//! What every rank is doing, as the user reads it. Ranks in the same state share a line, and the rarest come first.

use std::collections::BTreeMap;
use std::ops::Range;

/// Past this many lines, the rest of the ranks are told apart by their calls and places, and past twice as many by their calls alone.
const LINES: usize = 12;
/// How many runs of ranks a line names.
pub(crate) const RUNS: usize = 8;

/// Ranks that are in the same state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    /// Which `MPI_COMM_WORLD` they are of. Each spawn makes another.
    pub world: u32,
    /// The ranks, or at least the first of them.
    pub(crate) runs: Vec<Range<u32>>,
    pub(crate) count: usize,
    pub(crate) outline: String,
    /// What may follow the outline.
    pub(crate) detail: String,
    /// Lines that say where they are in the program, and for whom they wait.
    pub(crate) whereabouts: Vec<String>,
}

impl Party {
    pub fn new(world: u32, ranks: Range<u32>, outline: String, detail: String) -> Self {
        Self { world, count: ranks.len(), runs: Vec::from_iter([ranks]), outline, detail, whereabouts: Vec::new() }
    }

    #[must_use]
    pub fn with(self, whereabouts: Vec<String>) -> Self {
        Self { whereabouts, ..self }
    }

    /// Names these ranks, which ascend, as a line of the picture would.
    pub fn name_all(ranks: &[u32]) -> String {
        let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len() as u32).take(RUNS).collect();
        Self { runs, count: ranks.len(), ..Self::new(0, 0..0, String::new(), String::new()) }.names()
    }

    fn names(&self) -> String {
        let name = |run: &Range<u32>| match run.len() {
            1 => run.start.to_string(),
            _ => format!("{}-{}", run.start, run.end - 1),
        };
        let runs = &self.runs[..self.runs.len().min(RUNS)];
        let rest = self.count.saturating_sub(runs.iter().map(Range::len).sum());
        let rest = if rest > 0 { format!(" and {rest} others") } else { String::new() };
        let world = if self.world > 0 { format!(" of spawned job {}", self.world) } else { String::new() };
        let noun = if self.count == 1 { "rank" } else { "ranks" };
        format!("{noun} {}{rest}{world}", Vec::from_iter(runs.iter().map(name)).join(", "))
    }
}

/// Few parties that hold all the ranks of these.
pub fn condense(parties: impl Iterator<Item = Party>) -> Vec<Party> {
    let mut parties = unite(parties);
    let rest = parties.split_off(parties.len().min(LINES));
    parties.extend(unite(rest.into_iter().map(|party| Party { detail: String::new(), ..party })));
    let rest = parties.split_off(parties.len().min(2 * LINES));
    parties.extend(unite(rest.into_iter().map(|party| party.with(Vec::new()))));
    parties
}

fn unite(parties: impl Iterator<Item = Party>) -> Vec<Party> {
    let (mut by_state, mut by_outline) = (BTreeMap::<_, (Vec<_>, usize)>::new(), BTreeMap::<_, usize>::new());
    for Party { world, runs, count, outline, detail, whereabouts } in parties {
        *by_outline.entry(outline.clone()).or_default() += count;
        let members = by_state.entry((world, outline, detail, whereabouts)).or_default();
        members.0.extend(runs);
        members.1 += count;
    }
    let party = |((world, outline, detail, whereabouts), (mut runs, count)): (_, (Vec<Range<u32>>, _))| {
        runs.sort_by_key(|run| run.start);
        let runs = runs.chunk_by(|a, b| a.end == b.start).map(|joined| joined[0].start..joined[joined.len() - 1].end);
        Party { world, runs: runs.collect(), count, outline, detail, whereabouts }
    };
    let mut united = Vec::from_iter(by_state.into_iter().map(party));
    united.sort_by_cached_key(|party| (by_outline[&party.outline], party.count, party.world, party.runs[0].start));
    united
}

/// Lines that each start with a newline.
pub fn draw(parties: impl Iterator<Item = Party>) -> String {
    draw_with(parties, |_, _| String::new())
}

/// The same, where `process` describes a rank of a world. The first of each party's whereabouts ends with its first rank's.
pub fn draw_with(parties: impl Iterator<Item = Party>, process: impl Fn(u32, u32) -> String) -> String {
    let entry = |party: &Party| {
        let (first, mut lines) = (party.runs[0].start, party.whereabouts.clone());
        if let Some((line, process)) =
            lines.first_mut().zip(Some(process(party.world, first)).filter(|it| !it.is_empty()))
        {
            *line += &format!("; rank {first} is {process}");
        }
        lines.insert(0, format!("  {}: {}{}", party.names(), party.outline, party.detail));
        // The names of communicators and functions are the user's text, and must not steer the terminal.
        let lines = Vec::from_iter(lines.iter().map(|line| line.replace(char::is_control, "?")));
        format!("\n{}", lines.join("\n    "))
    };
    condense(parties).iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watch::Stall;

    fn picture(stalls: &[Stall]) -> String {
        draw((0..).zip(stalls).map(|(rank, stall)| stall.party(0, rank)))
    }

    fn stall(call: &str, wants: &str) -> Stall {
        Stall { call: call.into(), wants: wants.into(), ..Stall::default() }
    }

    #[test]
    fn the_odd_one_out_comes_first() {
        let mut stalls = vec![stall("MPI_Barrier", ""); 1000];
        stalls[7] = stall("MPI_Recv", "a\u{1b}b");
        assert_eq!(picture(&stalls), "\n  rank 7: in MPI_Recv, waiting for a?b\n  ranks 0-6, 8-999: in MPI_Barrier");
    }

    #[test]
    fn a_long_ring_takes_few_lines_and_leaves_nobody_out() {
        let mut stalls = Vec::from_iter((0..1000).map(|rank| stall("MPI_Recv", &format!("rank {}", rank + 1))));
        stalls.push(stall("MPI_Finalize", ""));
        let picture = picture(&stalls);
        assert!(picture.starts_with("\n  rank 1000: in MPI_Finalize\n  rank 0: in MPI_Recv, waiting for rank 1\n"));
        assert!(picture.ends_with("waiting for rank 11\n  ranks 11-999: in MPI_Recv"), "{picture}");
    }
}
