//! Graphs of which each rank knows only its own edges.

use bytemuck::{Pod, Zeroable};

use super::{Shape, checked_node};
use crate::coll::Call;
use crate::{Comm, Result, fail};

/// The edges at one rank: the rank at the other end, or `None` for `MPI_PROC_NULL`, and the weight.
#[derive(Default)]
pub struct Adjacency {
    pub incoming: Vec<(Option<u32>, u32)>,
    pub outgoing: Vec<(Option<u32>, u32)>,
    pub is_weighted: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    pub source: i32,
    pub destination: i32,
    pub weight: u32,
}

impl Comm {
    pub fn adjacency(&self) -> Result<&Adjacency> {
        match &self.require_topology()?.shape {
            Shape::Distributed(adjacency) => Ok(adjacency),
            _ => fail!(Topology, "comm has a topology that is not a distributed graph"),
        }
    }

    /// `MPI_Dist_graph_create_adjacent`.
    pub async fn create_adjacent(&self, adjacency: Adjacency) -> Result<Option<Self>> {
        let create = async |call: &Call| {
            self.require_intra()?;
            for (argument, ends) in [("sources", &adjacency.incoming), ("destinations", &adjacency.outgoing)] {
                for rank in ends.iter().filter_map(|&(rank, _)| rank) {
                    checked_node(argument, rank as i32, self.size())?;
                }
            }
            self.shape_part(call, Some(0), self.size(), Shape::Distributed(adjacency)).await
        };
        Call::next(self).perform(create).await
    }

    /// `MPI_Dist_graph_create`: any rank may name any edge, and tells the ranks at its ends.
    ///
    /// Both ends list edges by the rank that named them, and then in its order, so repeated edges pair up.
    pub async fn create_from_edges(&self, edges: &[Edge], is_weighted: bool) -> Result<Option<Self>> {
        let create = async |call: &Call| {
            self.require_intra()?;
            let mut lists = vec![Vec::new(); self.size() as usize];
            for &edge in edges {
                let source = checked_node("sources", edge.source, self.size())?;
                let destination = checked_node("destinations", edge.destination, self.size())?;
                lists[source as usize].push(edge);
                if destination != source {
                    lists[destination as usize].push(edge);
                }
            }
            let mut adjacency = Adjacency { is_weighted, ..Adjacency::default() };
            for Edge { source, destination, weight } in call.alltoall_lists(&lists).await? {
                if source as u32 == self.rank() {
                    adjacency.outgoing.push((Some(destination as u32), weight));
                }
                if destination as u32 == self.rank() {
                    adjacency.incoming.push((Some(source as u32), weight));
                }
            }
            self.shape_part(call, Some(0), self.size(), Shape::Distributed(adjacency)).await
        };
        Call::next(self).perform(create).await
    }
}
