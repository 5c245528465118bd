//! Virtual topologies: Cartesian grids, graphs and distributed graphs.
//!
//! Ranks are never reordered. Launchers place consecutive ranks together, and a grid's last dimension follows them.

mod dims;
mod distributed;
mod graph;
mod grid;

use std::rc::Rc;

pub use dims::fill_dims;
pub use distributed::{Adjacency, Edge};
pub use graph::Graph;
pub use grid::{Axis, Grid};

use crate::coll::Call;
use crate::{Comm, Result, fail};

pub enum Shape {
    Grid(Grid),
    Graph(Graph),
    Distributed(Adjacency),
}

/// A shape, as one rank of it sees it.
pub struct Topology {
    pub shape: Shape,
    /// In the order of the blocks of a neighbour collective. `None` is `MPI_PROC_NULL`.
    pub sources: Vec<Option<u32>>,
    pub destinations: Vec<Option<u32>>,
}

impl Topology {
    fn new(shape: Shape, rank: u32) -> Self {
        let both_ways = |neighbors: Vec<_>| (neighbors.clone(), neighbors);
        let (sources, destinations) = match &shape {
            Shape::Grid(grid) => both_ways(grid.neighbors(rank)),
            Shape::Graph(graph) => both_ways(graph.edges_of(rank).iter().copied().map(Some).collect()),
            Shape::Distributed(adjacency) => {
                let ranks = |ends: &[(_, _)]| ends.iter().map(|&(rank, _)| rank).collect();
                (ranks(&adjacency.incoming), ranks(&adjacency.outgoing))
            }
        };
        Self { shape, sources, destinations }
    }
}

impl Comm {
    pub fn require_topology(&self) -> Result<&Topology> {
        let Some(topology) = self.topology() else { fail!(Topology, "comm has no topology") };
        Ok(topology)
    }

    /// `MPI_Cart_map` and `MPI_Graph_map`: this rank's place in a topology of `nodes`, if it has one.
    pub fn place_among(&self, nodes: u32) -> Result<Option<u32>> {
        self.require_intra()?;
        if nodes > self.size() {
            fail!(Arg, "the topology has {nodes} nodes, but the communicator has only {} ranks", self.size());
        }
        Ok((self.rank() < nodes).then_some(self.rank()))
    }

    /// Gives `shape`, which has `nodes` nodes, to the first ranks.
    async fn shape_first(&self, nodes: u32, shape: Shape) -> Result<Option<Self>> {
        let create = async |call: &Call| self.shape_part(call, self.place_among(nodes)?.map(|_| 0), nodes, shape).await;
        Call::next(self).perform(create).await
    }

    /// Gives `shape`, which has `nodes` nodes, to the ranks that have the same `color`.
    async fn shape_part(&self, call: &Call, color: Option<u32>, nodes: u32, shape: Shape) -> Result<Option<Self>> {
        let Some(part) = self.split_in(call, color.map(u64::from), 0).await? else { return Ok(None) };
        if part.size() != nodes {
            fail!(Topology, "{} ranks joined a topology of {nodes} nodes: they gave different arguments", part.size());
        }
        part.set_topology(Rc::new(Topology::new(shape, part.rank())));
        Ok(Some(part))
    }
}

/// Checks a node that `argument` names.
fn checked_node(argument: &str, node: i32, nodes: u32) -> Result<u32> {
    match u32::try_from(node) {
        Ok(node) if node < nodes => Ok(node),
        _ => fail!(Rank, "{argument} names rank {node}, but there are {nodes} ranks"),
    }
}
