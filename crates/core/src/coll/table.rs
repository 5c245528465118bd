//! The one table that chooses algorithms.
//!
//! All the ranks of a team must choose alike, and they may count in different datatypes, so a choice depends only
//! on packed bytes and on the team. A setting overrides the table wherever the algorithm that it names applies.
//! The thresholds follow from the costs that each algorithm states.

use tutti_transport::shm::STAGE_BYTES;

use super::hierarchy::{Hierarchy, MOST_MEMBERS};
use super::{Blocks, Reduction, Team, alltoall, board};
use crate::settings::{
    AllgatherBy, AllreduceBy, AlltoallBy, BarrierBy, BcastBy, BlocksBy, Forced, ReduceBy, ReduceScatterBy, ScanBy,
    Switch,
};

/// Up to here, a message costs its latency and little else.
const SHORT: usize = 512;
/// From here on, it pays to take more steps in order to move or combine fewer bytes.
const LONG: usize = 32 << 10;
/// What a pipeline moves in one step.
const SEGMENT: usize = 128 << 10;
/// Up to this many members on different hosts, a root may as well talk to each itself.
const LINEAR_MEMBERS: u32 = 8;

/// The length of a pipeline's segments, for operands of `unit` bytes.
pub fn segment(unit: usize) -> usize {
    (SEGMENT / unit).max(1) * unit
}

/// Whether a vector passes through the levels in several segments.
pub fn is_pipelined(bytes: usize, unit: usize) -> bool {
    bytes >= segment(unit)
}

/// Whether a team uses its board, if it gets one, and not the algorithms below.
#[inline]
fn on_board<T>(team: &Team, forced: &Forced<T>) -> bool {
    team.board.is_some() && team.size > 1 && forced.0.is_none() && team.call.settings().boards == Switch::On
}

#[inline]
pub fn barrier_on_board(team: &Team) -> bool {
    on_board(team, &team.call.settings().barrier)
}

/// With one reader, a long message has the choice of a single copy.
#[inline]
pub fn bcast_on_board(team: &Team, bytes: usize) -> bool {
    on_board(team, &team.call.settings().bcast) && (team.size > 2 || bytes <= SEGMENT)
}

#[inline]
pub fn allgather_on_board(team: &Team, blocks: &Blocks) -> bool {
    on_board(team, &team.call.settings().allgather) && (team.size > 2 || blocks.longest() <= STAGE_BYTES)
}

#[inline]
pub fn gather_on_board(team: &Team) -> bool {
    on_board(team, &team.call.settings().gather)
}

#[inline]
pub fn scatter_on_board(team: &Team) -> bool {
    on_board(team, &team.call.settings().scatter)
}

#[inline]
pub fn alltoall_on_board(team: &Team) -> bool {
    on_board(team, &team.call.settings().alltoall)
}

#[inline]
pub fn reduce_scatter_on_board(team: &Team, reduction: &Reduction) -> bool {
    on_board(team, &team.call.settings().reduce_scatter) && reduction.unit() <= board::LONGEST_UNIT
}

#[inline]
pub fn reduce_on_board(team: &Team, reduction: &Reduction) -> bool {
    on_board(team, &team.call.settings().reduce) && reduction.unit() <= board::LONGEST_UNIT
}

#[inline]
pub fn allreduce_on_board(team: &Team, reduction: &Reduction) -> bool {
    on_board(team, &team.call.settings().allreduce) && reduction.unit() <= board::LONGEST_UNIT
}

#[inline]
pub fn barrier(team: &Team) -> BarrierBy {
    // Ranks that take turns gain nothing from fewer rounds, and pay for each message.
    let takes_turns = team.is_one_node && team.call.comm().rank_state().carrier.is_some();
    team.call.settings().barrier.or(if takes_turns { BarrierBy::Kary } else { BarrierBy::Dissemination })
}

#[inline]
pub fn bcast(team: &Team, bytes: usize) -> BcastBy {
    team.call.settings().bcast.or(match bytes {
        ..=SHORT => BcastBy::Kary,
        _ if bytes >= 4 * SEGMENT && team.size > 4 && !team.is_one_node => BcastBy::Pipeline,
        _ => BcastBy::Binomial,
    })
}

#[inline]
pub fn gather(team: &Team) -> BlocksBy {
    team.call.settings().gather.or(blocks(team))
}

#[inline]
pub fn scatter(team: &Team) -> BlocksBy {
    team.call.settings().scatter.or(blocks(team))
}

/// No rank but the root knows the others' lengths, so they play no part.
#[inline]
fn blocks(team: &Team) -> BlocksBy {
    let is_flat = team.call.placement().hierarchy().is_none();
    if team.is_one_node || is_flat && team.size <= LINEAR_MEMBERS { BlocksBy::Linear } else { BlocksBy::Binomial }
}

#[inline]
pub fn allgather(team: &Team, blocks: &Blocks) -> AllgatherBy {
    let is_short = team.size > 3 && blocks.total() < LONG / 4 * team.size as usize;
    let usual = if is_short { AllgatherBy::RecursiveDoubling } else { AllgatherBy::Ring };
    match team.call.settings().allgather.or(usual) {
        AllgatherBy::RecursiveDoubling if !team.size.is_power_of_two() || blocks.as_regular().is_none() => {
            AllgatherBy::Bruck
        }
        choice => choice,
    }
}

/// The hierarchy, if an alltoall into these `blocks` goes through it. The `v` forms do, since any block may be short.
#[inline]
pub fn alltoall_hierarchy<'a>(team: &Team<'a>, blocks: &Blocks) -> Option<&'a Hierarchy> {
    let is_short = || blocks.as_regular().is_none_or(|(_, len)| len <= alltoall::LONGEST_BUNDLED);
    team.call.placement().hierarchy().filter(|_| team.call.settings().alltoall.0.is_none() && is_short())
}

#[inline]
pub fn alltoall(team: &Team, block: usize) -> AlltoallBy {
    let is_short = team.size > MOST_MEMBERS && block <= SHORT / 2;
    team.call.settings().alltoall.or(if is_short { AlltoallBy::Bruck } else { AlltoallBy::Pairwise })
}

#[inline]
pub fn reduce(team: &Team, bytes: usize) -> ReduceBy {
    team.call.settings().reduce.or(match bytes {
        ..=SHORT => ReduceBy::Kary,
        _ if team.size > 2 && bytes >= LONG * team.size as usize => ReduceBy::ScatterGather,
        _ if bytes > SEGMENT => ReduceBy::Pipeline,
        _ => ReduceBy::Binomial,
    })
}

#[inline]
pub fn allreduce(team: &Team, bytes: usize, reduction: &Reduction) -> AllreduceBy {
    let usual = match bytes {
        ..LONG => AllreduceBy::RecursiveDoubling,
        _ if !team.size.is_power_of_two() && bytes >= LONG * team.size as usize => AllreduceBy::Ring,
        _ => AllreduceBy::Halving,
    };
    match team.call.settings().allreduce.or(usual) {
        AllreduceBy::Ring if !reduction.is_commutative() => AllreduceBy::Halving,
        choice => choice,
    }
}

pub fn reduce_scatter(team: &Team, bytes: usize, reduction: &Reduction) -> ReduceScatterBy {
    let usual = match bytes {
        _ if bytes <= SHORT * team.size.min(MOST_MEMBERS) as usize => ReduceScatterBy::Allreduce,
        _ if team.is_one_node => ReduceScatterBy::Pairwise,
        _ => ReduceScatterBy::Halving,
    };
    match team.call.settings().reduce_scatter.or(usual) {
        ReduceScatterBy::Ring if !reduction.is_commutative() => ReduceScatterBy::Pairwise,
        choice => choice,
    }
}

pub fn scan(team: &Team, bytes: usize) -> ScanBy {
    let is_long = bytes >= SEGMENT * team.size as usize / 2;
    team.call.settings().scan.or(if is_long { ScanBy::Pipeline } else { ScanBy::RecursiveDoubling })
}
