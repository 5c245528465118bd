//! What every rank is doing, as the user reads it. Ranks in the same state share a line, and the rarest come first.

use std::collections::BTreeMap;

use tutti_boot::watch::Stall;

use crate::message::Id;
use crate::pmi::Stage;

/// Past this many lines, the rest of the ranks are told apart by their calls alone.
const LINES: usize = 12;
/// How many runs of ranks a line names.
const RUNS: usize = 8;

pub enum Activity<'a> {
    Stalled(&'a Stall),
    Running(Stage),
    Ended(Stage),
}

impl Activity<'_> {
    fn outline(&self) -> String {
        match self {
            Self::Stalled(stall) => format!("in {}", stall.call),
            Self::Running(Stage::Silent) => "running, before MPI_Init".into(),
            Self::Running(Stage::InBarrier) => "in MPI_Init, waiting for the other ranks to call it".into(),
            Self::Running(Stage::Initialized) => "running, or only just begun to wait".into(),
            Self::Running(Stage::Finalized) => "running, after MPI_Finalize".into(),
            Self::Ended(Stage::Finalized) => "ended, after MPI_Finalize".into(),
            Self::Ended(_) => "ended".into(),
        }
    }

    fn in_full(&self) -> String {
        if let Self::Stalled(stall) = self { format!("in {}", stall.describe()) } else { self.outline() }
    }
}

/// `ranks` are in order.
pub fn draw(ranks: &[(Id, Activity)]) -> String {
    let mut groups = group(ranks.iter(), Activity::in_full);
    if groups.len() > LINES {
        let mut rest: Vec<_> = groups.drain(LINES..).flat_map(|(_, members)| members).collect();
        rest.sort_by_key(|(id, _)| *id);
        groups.extend(group(rest.into_iter(), Activity::outline));
    }
    let line = |(state, members): (String, Vec<&(Id, Activity)>)| {
        // A communicator's name is the user's text, and must not steer the terminal.
        format!("\n  {}: {}", names(&members), state.replace(char::is_control, "?"))
    };
    groups.into_iter().map(line).collect()
}

type Group<'a> = (String, Vec<&'a (Id, Activity<'a>)>);

fn group<'a>(
    ranks: impl Iterator<Item = &'a (Id, Activity<'a>)>,
    state: fn(&Activity<'a>) -> String,
) -> Vec<Group<'a>> {
    let (mut by_state, mut by_outline) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, usize>::new());
    for rank in ranks {
        by_state.entry((rank.0.world, state(&rank.1))).or_default().push(rank);
        *by_outline.entry(rank.1.outline()).or_default() += 1;
    }
    let mut groups: Vec<_> = by_state.into_iter().map(|((_, state), members)| (state, members)).collect();
    groups.sort_by_cached_key(|(_, members)| (by_outline[&members[0].1.outline()], members.len(), members[0].0));
    groups
}

fn names(members: &[&(Id, Activity)]) -> String {
    let first = members[0].0;
    if members.len() == 1 {
        return first.to_string();
    }
    let name = |run: &[&(Id, Activity)]| match run {
        [first, .., last] => format!("{}-{}", first.0.rank, last.0.rank),
        _ => run[0].0.rank.to_string(),
    };
    let mut runs = members.chunk_by(|a, b| a.0.rank + 1 == b.0.rank);
    let named = Vec::from_iter(runs.by_ref().take(RUNS).map(name)).join(", ");
    let rest = Some(runs.flatten().count()).filter(|&rest| rest > 0).map(|rest| format!(" and {rest} others"));
    let world = (first.world > 0).then(|| format!(" of spawned job {}", first.world));
    format!("ranks {named}{}{}", rest.unwrap_or_default(), world.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture(stalls: &[Stall]) -> String {
        draw(&Vec::from_iter((0..).zip(stalls).map(|(rank, stall)| (Id { world: 0, rank }, Activity::Stalled(stall)))))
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
