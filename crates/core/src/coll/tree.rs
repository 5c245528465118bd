//! The trees along which data spreads from a root, or collects at it.
//!
//! Counting round the team from the root, a member's subtree is itself and those that follow it. So a subtree's
//! blocks are adjacent, and a tree with its root at member 0 combines operands in rank order.

use smallvec::SmallVec;

use super::Team;

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// Subtrees of 1, 2, 4, ... members. It has the fewest rounds if a rank sends one message at a time.
    Binomial,
    /// This many subtrees, of about one size.
    Kary(u32),
}

impl Shape {
    /// Shallow, for short messages, several of which a rank sends in the time that one takes to arrive.
    pub const WIDE: Self = Self::Kary(8);
    /// For pipelines, whose rate is set by the rank with the most children.
    pub const BINARY: Self = Self::Kary(2);

    /// The subtrees of a tree of `size` members, in order.
    fn branches(self, size: u32) -> impl Iterator<Item = Branch> {
        let branch = move |distance: u32| {
            let widest = match self {
                Self::Binomial => distance,
                Self::Kary(arity) => (size - 1).div_ceil(arity),
            };
            (distance < size).then(|| Branch { distance, size: widest.min(size - distance) })
        };
        std::iter::successors(branch(1), move |last| branch(last.distance + last.size))
    }
}

/// A child, which lies `distance` members after its parent, and the size of its subtree.
#[derive(Clone, Copy)]
pub(crate) struct Branch {
    pub distance: u32,
    pub size: u32,
}

/// This rank's place in a tree.
pub(crate) struct Tree {
    pub parent: Option<u32>,
    pub branches: SmallVec<[Branch; 8]>,
}

impl Tree {
    pub fn new(team: &Team, root: u32, shape: Shape) -> Self {
        let (mut parent, mut size, mut below) = (None, team.size, team.before(root));
        while let Some(branch) = shape.branches(size).take_while(|branch| branch.distance <= below).last() {
            (parent, size, below) = (Some(team.before(below)), branch.size, below - branch.distance);
        }
        Self { parent, branches: shape.branches(size).collect() }
    }

    pub fn children(&self, team: &Team) -> impl DoubleEndedIterator<Item = u32> {
        self.branches.iter().map(|branch| team.after(branch.distance))
    }
}
