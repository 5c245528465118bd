//! Recursive halving. Along each dimension of a hypercube, partners split the shares that they both hold, and each combines
//! one half. The nearest partners go first, which keeps rank order, so the shares are first laid out in bit-reversed order.
//!
//! Cost: ⌈log p⌉ latencies; a rank copies, sends and combines the vector once. For any team, and any operation.

use crate::coll::allreduce::cube::Cube;
use crate::coll::{Reduction, Team};
use crate::{Buffer, Result};

/// Gives this rank's share of the result, in scratch memory. A member's share of the input is its `parts`, which for all
/// the members add up to `len` bytes. The team has at least two.
pub async fn run<P: IntoIterator<Item = Buffer>>(
    team: &Team<'_>,
    len: usize,
    parts: impl Fn(u32) -> P,
    reduction: &Reduction,
) -> Result<Buffer> {
    let (cube, dimensions, vector) = (Cube::new(team), team.size.ilog2(), team.call.scratch(len)?);
    // Where the shares of each corner start, and the range of this rank's own.
    let (mut starts, mut own, mut end) = (Vec::new(), 0..0, 0);
    for place in 0..1_u32 << dimensions {
        starts.push(end);
        for member in cube.members_at(place.reverse_bits() >> (u32::BITS - dimensions)) {
            let start = end;
            for part in parts(member) {
                vector.slice(end, part.len()).copy_from(&part);
                end += part.len();
            }
            if member == team.rank {
                own = start..end;
            }
        }
    }
    starts.push(end);
    let (mine, is_guest) = (vector.slice(own.start, own.len()), cube.is_paired() && team.rank.is_multiple_of(2));
    if is_guest {
        team.send(&vector, team.rank + 1).await?;
        return team.recv(&mine, team.rank + 1).await.map(|()| mine);
    }
    let room = team.call.scratch(len)?;
    if cube.is_paired() {
        team.recv(&room, team.rank - 1).await?;
        reduction.combine(&room, &vector, &vector)?;
    }
    let (mut held, between) =
        (&starts[..], |starts: &[usize]| vector.slice(starts[0], starts[starts.len() - 1] - starts[0]));
    for partner in cube.partners() {
        let (is_first, halves) = (team.rank < partner, [&held[..=held.len() / 2], &held[held.len() / 2..]]);
        held = halves[usize::from(!is_first)];
        let (kept, given) = (between(held), between(halves[usize::from(is_first)]));
        let theirs = room.slice(0, kept.len());
        team.exchange(&given, partner, &theirs, partner).await?;
        let (low, high) = if is_first { (&kept, &theirs) } else { (&theirs, &kept) };
        reduction.combine(low, high, &kept)?;
    }
    if cube.is_paired() {
        team.send(&between(&[held[0], own.start]), team.rank - 1).await?;
    }
    Ok(mine)
}
