//! A hypercube in a team of any size.
//!
//! If the size is r more than a power of two, the first 2 r members pair up. The even one of each pair is a guest:
//! it gives its vector to the odd one, and waits for the result. Pairs are neighbours, so rank order is kept.

use std::ops::RangeInclusive;

use crate::coll::{Operands, Team};
use crate::{Buffer, Result};

pub struct Cube<'a> {
    team: &'a Team<'a>,
    pairs: u32,
}

#[inline]
fn members_at(corner: u32, pairs: u32) -> RangeInclusive<u32> {
    if corner < pairs { 2 * corner..=2 * corner + 1 } else { corner + pairs..=corner + pairs }
}

impl<'a> Cube<'a> {
    #[inline]
    pub fn new(team: &'a Team<'a>) -> Self {
        Self { team, pairs: team.size - (1 << team.size.ilog2()) }
    }

    #[inline]
    pub fn is_paired(&self) -> bool {
        self.team.rank < 2 * self.pairs
    }

    /// This rank's neighbour along each dimension, the nearest first.
    #[inline]
    pub fn partners(&self) -> impl Iterator<Item = u32> + use<> {
        let (pairs, corner) = (self.pairs, self.corner());
        (0..self.team.size.ilog2()).map(move |dimension| *members_at(corner ^ (1 << dimension), pairs).end())
    }

    /// This rank's corner, or that of the rank whose guest it is.
    #[inline]
    pub fn corner(&self) -> u32 {
        if self.is_paired() { self.team.rank / 2 } else { self.team.rank - self.pairs }
    }

    /// The member at `corner`, after its guest if it has one.
    pub fn members_at(&self, corner: u32) -> RangeInclusive<u32> {
        members_at(corner, self.pairs)
    }

    /// Gives the vector that this rank brings to the cube, or nothing once a guest has its result.
    /// `room` is as long as the vectors.
    #[inline]
    pub async fn enter<'b>(&self, operands: Operands<'b>, room: &Buffer) -> Result<Option<&'b Buffer>> {
        let (team, Operands { input, output, reduction }) = (self.team, operands);
        if !self.is_paired() {
            return Ok(Some(input));
        }
        if team.rank.is_multiple_of(2) {
            team.send(input, team.rank + 1).await?;
            return team.recv(output, team.rank + 1).await.map(|()| None);
        }
        team.recv(room, team.rank - 1).await?;
        reduction.combine(room, input, output).map(|()| Some(output))
    }

    /// Gives this rank's guest the result.
    #[inline]
    pub async fn leave(&self, result: &Buffer) -> Result<()> {
        if self.is_paired() { self.team.send(result, self.team.rank - 1).await } else { Ok(()) }
    }
}
