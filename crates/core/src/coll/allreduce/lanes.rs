//! A long vector on several hosts. Its segments are dealt in turn to a few leaders on each host. The host reduces a segment
//! to its leader, the leaders of that lane combine it across the network, and each spreads the result on its host.
//! Meanwhile the host goes on with later segments, so memory and several network connections are busy at once.
//!
//! Cost: that of the slowest of the three stages, plus a few segments to fill the pipe.

use std::cell::Cell;

use crate::Result;
use crate::coll::hierarchy::Hierarchy;
use crate::coll::{Call, Operands, Team, bcast, reduce};
use crate::task::{both, until};

/// One core seldom fills a fast network, and a few do.
const MOST_LANES: u32 = 4;

/// `teams` are this rank's inside its host.
pub async fn run(call: &Call, hierarchy: &Hierarchy, teams: &[Team<'_>], operands: Operands<'_>) -> Result<()> {
    let (reduction, segments, me) = (operands.reduction, Vec::from_iter(operands.segments()), call.comm().rank());
    // Only the way up to a host's first rank keeps rank order.
    let lanes = if reduction.is_commutative() { hierarchy.least_ranks.min(MOST_LANES) } else { 1 } as usize;
    let leader_of = |segment: usize| hierarchy.neighbours().get((segment % lanes) as u32);
    // The segments before these are through the first stage, and those of this rank's lane through the second.
    let (reduced, combined) = (Cell::new(0), Cell::new(0));
    let pass = |stage: &Cell<usize>, segment: usize| {
        stage.set(segment + 1);
        call.comm().rank_state().has_moved.set(true);
    };
    let passed = async |stage: &Cell<usize>, segment: usize| {
        until(|| stage.get() > segment || call.check().is_err()).await;
        call.check()
    };
    let on_host = async {
        for step in 0..segments.len() + lanes {
            if let Some((input, output)) = segments.get(step) {
                call.scoped(reduce::by_levels(teams, Operands { input, output, reduction }, leader_of(step))).await?;
                pass(&reduced, step);
            }
            if let Some(segment) = step.checked_sub(lanes) {
                if leader_of(segment) == me {
                    passed(&combined, segment).await?;
                }
                bcast::by_levels(teams, &segments[segment].1, leader_of(segment)).await?;
            }
        }
        Ok(())
    };
    let across_hosts = call.sibling().perform(async |call| {
        for (segment, (_, output)) in segments.iter().enumerate().filter(|&(segment, _)| leader_of(segment) == me) {
            passed(&reduced, segment).await?;
            let team = Team::across(call, hierarchy, (segment % lanes) as u32);
            call.scoped(super::allreduce(&team, Operands { input: output, output, reduction })).await?;
            pass(&combined, segment);
        }
        Ok(())
    });
    // Each part ends when the other gives the call up.
    let (on_host, across_hosts) =
        both(async { on_host.await.inspect_err(|error| call.abandon(error)) }, across_hosts).await;
    on_host.and(across_hosts)
}
