//! Distributed graphs made from random edges, and a neighbourhood collective along them.

use tutti_core::coll::NeighborAlltoall;
use tutti_core::topo::Edge;

use crate::communicators::simulate;
use crate::{Memory, drain};

#[test]
fn each_edge_reaches_both_its_ends_and_carries_its_own_block() {
    simulate(1, async |rank, mut rng| {
        let (world, size) = (rank.world(), rank.world().size() as i32);
        // A weight tells an edge from its repeats.
        let edge = |weight| Edge { source: rng.i32(0..size), destination: rng.i32(0..size), weight };
        let edges: Vec<_> = (0..60).map(edge).collect();
        let named: Vec<_> = edges.iter().copied().filter(|_| rng.u32(..world.size()) == world.rank()).collect();
        let comm = world.create_from_edges(&named, true).await.unwrap().unwrap();
        let (adjacency, me) = (comm.adjacency().unwrap(), world.rank() as i32);

        let mut found = [adjacency.incoming.clone(), adjacency.outgoing.clone()];
        found.iter_mut().for_each(|ends| ends.sort_by_key(|&(_, weight)| weight));
        let incoming = edges.iter().filter(|edge| edge.destination == me).map(|edge| (edge.source, edge.weight));
        let outgoing = edges.iter().filter(|edge| edge.source == me).map(|edge| (edge.destination, edge.weight));
        let end = |(rank, weight)| (Some(rank as u32), weight);
        assert_eq!(found, [incoming.map(end).collect::<Vec<_>>(), outgoing.map(end).collect()]);

        let block = |weight| vec![weight as u8; 7 * weight as usize];
        let mut sent: Vec<_> = adjacency.outgoing.iter().map(|end| Memory::holding(&block(end.1), false)).collect();
        let mut got: Vec<_> =
            adjacency.incoming.iter().map(|end| Memory::with_room(block(end.1).len(), true)).collect();
        let [send, recv] = [&mut sent, &mut got].map(|memories| memories.iter_mut().map(Memory::buffer).collect());
        comm.collective(NeighborAlltoall { send, recv }).await.unwrap();
        assert!(
            got.iter().zip(&adjacency.incoming).all(|(memory, end)| memory.bytes == memory.image_of(&block(end.1)))
        );
        drain(rank).await;
    });
}
