//! The blocks of several ranks in one message, and the tree along which gather and scatter pass such bundles.
//!
//! Only one end of a block knows how long it is, so each goes with its length. A long one is not worth copying at every
//! level: its entry has no data, and it follows by itself.

use bytemuck::{Pod, Zeroable};

use super::hierarchy::MOST_MEMBERS;
use super::levels::away_from;
use super::tree::{Shape, Tree};
use super::{Team, append};
use crate::Buffer;

/// The longest block that goes in a bundle.
const LONGEST: usize = 2048;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Label {
    rank: u32,
    len: usize,
}

/// One rank's block in a bundle.
pub struct Entry<'a> {
    pub rank: u32,
    pub len: usize,
    /// Nothing if it is long.
    pub data: Option<&'a [u8]>,
    /// The whole entry, for another bundle.
    pub bytes: &'a [u8],
}

pub fn is_long(block: &Buffer) -> bool {
    block.len() > LONGEST
}

pub fn push(bundle: &mut Vec<u8>, rank: u32, block: &Buffer) {
    bundle.extend(bytemuck::bytes_of(&Label { rank, len: block.len() }));
    if !is_long(block) {
        append(bundle, block);
    }
}

pub fn entries(mut bundle: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let Label { rank, len } = bytemuck::pod_read_unaligned(bundle.get(..size_of::<Label>())?);
        let bytes;
        (bytes, bundle) = bundle.split_at_checked(size_of::<Label>() + if len <= LONGEST { len } else { 0 })?;
        Some(Entry { rank, len, data: (len <= LONGEST).then(|| &bytes[size_of::<Label>()..]), bytes })
    })
}

/// This rank's place in the tree that joins the trees of all its teams. Ranks go by their numbers in the communicator.
pub struct Route<'t, 'a> {
    pub parent: Option<u32>,
    /// Those with the most below them come first.
    pub children: Vec<u32>,
    /// Each team and its tree, with the place in `children` after those of that team.
    trees: Vec<(&'t Team<'a>, Tree, usize)>,
}

impl<'t, 'a> Route<'t, 'a> {
    pub fn new(teams: &'t [Team<'a>], root: u32) -> Self {
        let mut route = Self { parent: None, children: Vec::new(), trees: Vec::new() };
        for (team, source) in away_from(teams, root) {
            let shape = if team.is_one_node { Shape::Kary(MOST_MEMBERS) } else { Shape::Binomial };
            let tree = Tree::new(team, source, shape);
            route.parent = route.parent.or(tree.parent.map(|parent| team.comm_rank(parent)));
            route.children.extend(tree.children(team).rev().map(|child| team.comm_rank(child)));
            route.trees.push((team, tree, route.children.len()));
        }
        route
    }

    /// The place in `children` of the one that leads to `rank`, which is this rank or below it.
    pub fn child_towards(&self, rank: u32) -> Option<usize> {
        self.trees.iter().find_map(|(team, tree, end)| {
            let distance = (team.towards(rank) + team.size - team.rank) % team.size;
            let passed = tree.branches.partition_point(|branch| branch.distance <= distance);
            (passed > 0).then(|| end - passed)
        })
    }
}
