//! Graphs that every rank knows in full.

use super::{Shape, checked_node};
use crate::{Comm, Result, fail};

pub struct Graph {
    /// Where each node's edges end.
    index: Vec<u32>,
    edges: Vec<u32>,
}

impl Graph {
    /// How many edges `index` accounts for.
    pub fn count_edges(index: &[i32]) -> Result<usize> {
        let check = |start, (node, &end): (usize, &i32)| match end >= start {
            true => Ok(end),
            false => fail!(Arg, "index[{node}] is {end}, but must be at least {start}"),
        };
        Ok(index.iter().enumerate().try_fold(0, check)? as usize)
    }

    pub fn new(index: &[i32], edges: &[i32]) -> Result<Self> {
        if Self::count_edges(index)? != edges.len() {
            fail!(Arg, "index does not end at the number of edges, which is {}", edges.len());
        }
        let edges = edges.iter().map(|&node| checked_node("edges", node, index.len() as u32)).collect::<Result<_>>()?;
        Ok(Self { index: index.iter().map(|&end| end as u32).collect(), edges })
    }

    pub fn index(&self) -> &[u32] {
        &self.index
    }

    pub fn edges(&self) -> &[u32] {
        &self.edges
    }

    pub fn size(&self) -> u32 {
        self.index.len() as u32
    }

    pub fn neighbors(&self, rank: i32) -> Result<&[u32]> {
        Ok(self.edges_of(checked_node("rank", rank, self.size())?))
    }

    pub(super) fn edges_of(&self, node: u32) -> &[u32] {
        let start = self.index[..node as usize].last().map_or(0, |&end| end as usize);
        &self.edges[start..self.index[node as usize] as usize]
    }
}

impl Comm {
    pub fn graph(&self) -> Result<&Graph> {
        match &self.require_topology()?.shape {
            Shape::Graph(graph) => Ok(graph),
            _ => fail!(Topology, "comm has a topology that MPI_Graph_create did not make"),
        }
    }

    /// `MPI_Graph_create`.
    pub async fn create_graph(&self, graph: Graph) -> Result<Option<Self>> {
        self.shape_first(graph.size(), Shape::Graph(graph)).await
    }
}
