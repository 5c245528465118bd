//! Graph and distributed graph topologies.

use std::iter;

use tutti_core::Peer;
use tutti_core::topo::{Adjacency, Edge, Graph};
use tutti_export::mpi;

use super::{construct, give_place, rank_or_null};
use crate::abi;
use crate::comm::Comm;
use crate::failure::{Result, fail};
use crate::info::Hints;
use crate::kind::{Array, ArrayMut, Dest, Lazy, Out, Source, non_negative};

type WeightsIn = Array<i32>;
type WeightsOut = ArrayMut<i32>;

fn length(name: &str, value: i32) -> Result<usize> {
    non_negative(abi::ERR_ARG, name, value)
}

/// Writes as many of `values` as there is `room` for.
fn write_first(array: &ArrayMut<i32>, room: usize, values: impl Iterator<Item = i32>) -> Result<()> {
    array.write(&values.take(room).collect::<Vec<_>>())
}

fn ints(values: &[u32]) -> impl Iterator<Item = i32> {
    values.iter().map(|&value| value as i32)
}

fn read_graph(nnodes: i32, index: &Array<i32>, edges: &Array<i32>) -> Result<Graph> {
    let index = index.read(length("nnodes", nnodes)?)?;
    Ok(Graph::new(&index, &edges.read(Graph::count_edges(&index)?)?)?)
}

#[mpi(Graph_create, collective)]
fn create(
    comm_old: Comm,
    nnodes: i32,
    indx: Array<i32>,
    edges: Array<i32>,
    _reorder: bool,
    comm_graph: Out<Comm>,
) -> Result<()> {
    construct(&comm_old, comm_graph, || read_graph(nnodes, &indx, &edges), tutti_core::Comm::create_graph)
}

#[mpi(Graph_map)]
fn map(comm: Comm, nnodes: i32, indx: Array<i32>, edges: Array<i32>, newrank: Out<i32>) -> Result<()> {
    give_place(&comm, read_graph(nnodes, &indx, &edges)?.size(), &newrank)
}

#[mpi(Graphdims_get)]
fn count(comm: Comm, nnodes: Out<i32>, nedges: Out<i32>) -> Result<()> {
    let graph = comm.core.graph()?;
    nnodes.set(graph.size() as i32);
    nedges.give(graph.edges().len() as i32)
}

#[mpi(Graph_get)]
fn get(comm: Comm, maxindex: i32, maxedges: i32, indx: ArrayMut<i32>, edges: ArrayMut<i32>) -> Result<()> {
    let (graph, maxindex, maxedges) =
        (comm.core.graph()?, length("maxindex", maxindex)?, length("maxedges", maxedges)?);
    write_first(&indx, maxindex, ints(graph.index()))?;
    write_first(&edges, maxedges, ints(graph.edges()))
}

#[mpi(Graph_neighbors_count)]
fn count_neighbors(comm: Comm, rank: i32, nneighbors: Out<i32>) -> Result<()> {
    nneighbors.give(comm.core.graph()?.neighbors(rank)?.len() as i32)
}

#[mpi(Graph_neighbors)]
fn list_neighbors(comm: Comm, rank: i32, maxneighbors: i32, neighbors: ArrayMut<i32>) -> Result<()> {
    write_first(&neighbors, length("maxneighbors", maxneighbors)?, ints(comm.core.graph()?.neighbors(rank)?))
}

/// The weights of `count` edges, which are all 1 in a graph that has none.
fn read_weights(weights: &Array<i32>, count: usize) -> Result<Vec<u32>> {
    match weights.address() {
        abi::UNWEIGHTED => Ok(vec![1; count]),
        abi::WEIGHTS_EMPTY if count > 0 => fail!(ERR_ARG, "{} is MPI_WEIGHTS_EMPTY, for {count} edges", weights.name),
        _ => weights.read(count)?.into_iter().map(|weight| Ok(length("a weight", weight)? as u32)).collect(),
    }
}

fn read_ends(degree: usize, ranks: &Array<Peer>, weights: &Array<i32>) -> Result<Vec<(Option<u32>, u32)>> {
    let end = |(peer, weight)| match peer {
        Peer::Rank(rank) => Ok((Some(rank), weight)),
        Peer::Null => Ok((None, weight)),
        Peer::Any => fail!(ERR_RANK, "{} names MPI_ANY_SOURCE, which is no rank", ranks.name),
    };
    ranks.read(degree)?.into_iter().zip(read_weights(weights, degree)?).map(end).collect()
}

#[mpi(Dist_graph_create_adjacent, collective)]
fn create_adjacent(
    comm_old: Comm,
    indegree: i32,
    sources: Array<Source>,
    sourceweights: WeightsIn,
    outdegree: i32,
    destinations: Array<Dest>,
    destweights: WeightsIn,
    info: Lazy<Hints>,
    _reorder: bool,
    comm_dist_graph: Out<Comm>,
) -> Result<()> {
    let adjacency = || {
        info.get()?;
        Ok(Adjacency {
            incoming: read_ends(length("indegree", indegree)?, &sources, &sourceweights)?,
            outgoing: read_ends(length("outdegree", outdegree)?, &destinations, &destweights)?,
            is_weighted: sourceweights.address() != abi::UNWEIGHTED && destweights.address() != abi::UNWEIGHTED,
        })
    };
    construct(&comm_old, comm_dist_graph, adjacency, tutti_core::Comm::create_adjacent)
}

#[mpi(Dist_graph_create, collective)]
fn create_from_edges(
    comm_old: Comm,
    n: i32,
    sources: Array<i32>,
    degrees: Array<i32>,
    destinations: Array<i32>,
    weights: WeightsIn,
    info: Lazy<Hints>,
    _reorder: bool,
    comm_dist_graph: Out<Comm>,
) -> Result<()> {
    let edges = || {
        info.get()?;
        let n = length("n", n)?;
        let degrees =
            degrees.read(n)?.into_iter().map(|degree| length("a degree", degree)).collect::<Result<Vec<_>>>()?;
        let count = degrees.iter().sum();
        let starts =
            sources.read(n)?.into_iter().zip(degrees).flat_map(|(source, degree)| iter::repeat_n(source, degree));
        let edges = starts.zip(destinations.read(count)?).zip(read_weights(&weights, count)?);
        Ok(edges.map(|((source, destination), weight)| Edge { source, destination, weight }).collect::<Vec<_>>())
    };
    let is_weighted = weights.address() != abi::UNWEIGHTED;
    construct(&comm_old, comm_dist_graph, edges, async |comm, edges| comm.create_from_edges(&edges, is_weighted).await)
}

#[mpi(Dist_graph_neighbors_count)]
fn count_adjacent(comm: Comm, indegree: Out<i32>, outdegree: Out<i32>, weighted: Out<bool>) -> Result<()> {
    let adjacency = comm.core.adjacency()?;
    indegree.set(adjacency.incoming.len() as i32);
    outdegree.set(adjacency.outgoing.len() as i32);
    weighted.give(adjacency.is_weighted)
}

#[mpi(Dist_graph_neighbors)]
fn list_adjacent(
    comm: Comm,
    maxindegree: i32,
    sources: ArrayMut<i32>,
    sourceweights: WeightsOut,
    maxoutdegree: i32,
    destinations: ArrayMut<i32>,
    destweights: WeightsOut,
) -> Result<()> {
    let adjacency = comm.core.adjacency()?;
    for (ends, room, ranks, weights) in [
        (&adjacency.incoming, length("maxindegree", maxindegree)?, sources, sourceweights),
        (&adjacency.outgoing, length("maxoutdegree", maxoutdegree)?, destinations, destweights),
    ] {
        write_first(&ranks, room, ends.iter().map(|&(rank, _)| rank_or_null(rank)))?;
        if adjacency.is_weighted && ![abi::UNWEIGHTED, abi::WEIGHTS_EMPTY].contains(&weights.address()) {
            write_first(&weights, room, ends.iter().map(|&(_, weight)| weight as i32))?;
        }
    }
    Ok(())
}
