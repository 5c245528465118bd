//! Each rank combines its vector with those of its children, in order, and sends the result to its parent.
//!
//! Cost: ⌈log p⌉ times sending and combining the whole vector on a binomial tree; log_k p latencies on a k-ary one.
//! For short and middling vectors. To keep rank order, an operation that does not commute collects at member 0,
//! which sends the result to the root.

use crate::coll::tree::{Shape, Tree};
use crate::coll::{Operands, Reduction, Team};
use crate::{Buffer, Result};

/// This rank's part in the way up a tree, for vectors up to some length.
pub struct Climb<'a> {
    team: &'a Team<'a>,
    tree: Tree,
    /// The member at the top of the tree.
    top: u32,
    root: u32,
    /// Room for a child's vector, and after it for a partial result unless that can go in the output.
    room: Buffer,
}

impl<'a> Climb<'a> {
    pub fn new(team: &'a Team<'a>, reduction: &Reduction, root: u32, shape: Shape, longest: usize) -> Result<Self> {
        let top = if reduction.is_commutative() { root } else { 0 };
        let tree = Tree::new(team, top, shape);
        let vectors = if team.rank == root { 1 } else { 2 };
        let room = if tree.branches.is_empty() { Buffer::EMPTY } else { team.call.scratch(vectors * longest)? };
        Ok(Self { team, tree, top, root, room })
    }

    pub async fn run(&self, Operands { input, output, reduction }: Operands<'_>) -> Result<()> {
        let (&Self { team, top, root, .. }, len) = (self, input.len());
        let mut mine = input.clone();
        for child in self.tree.children(team) {
            let theirs = self.room.slice(0, len);
            team.recv(&theirs, child).await?;
            let partial = if team.rank == root { output.clone() } else { self.room.slice(len, len) };
            reduction.combine(&mine, &theirs, &partial)?;
            mine = partial;
        }
        if let Some(next) = self.tree.parent.or((top != root).then_some(root)) {
            team.send(&mine, next).await?;
        }
        if team.rank == root && top != root { team.recv(output, top).await } else { Ok(()) }
    }
}
