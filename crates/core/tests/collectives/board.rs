//! One team on a board, crowded or not as the seed picks, with lengths on both sides of each change of method.

use fastrand::Rng;
use tutti_core::sim::Simulation;

use crate::case::{Case, Kind, Plan};
use crate::drain;
use crate::hierarchy::{Form, sum};

fn one_team(seed: u64, ranks: u32) -> Simulation {
    let mut simulation = Simulation::new(seed, ranks);
    (simulation.nodes, simulation.boards) = (vec![0; ranks as usize], 16);
    simulation.settings.unexpected_limit = 64 << 20;
    simulation
}

/// An element has 8 bytes.
#[test]
fn blocks_and_vectors_of_many_posts() {
    // One post, several, more than a board holds at once, and messages beside it.
    let blocks = [512, 513, 5000, 16_384, 16_385, 70_000, 131_073];
    // Folded whole, by slices, and in a chain that is longer than a board holds.
    let vectors = [64, 300, 3000, 8191, 8192, 16_385, 150_000];
    for (seed, ranks) in (0..).zip([2, 2, 3, 3, 3, 3, 4, 4, 7, 7, 16, 16]) {
        one_team(seed, ranks).run(async |rank| {
            let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
            let with_blocks = [Kind::Gather, Kind::Scatter, Kind::Alltoall, Kind::Allgather, Kind::ReduceScatter];
            let with_blocks = with_blocks.map(|kind| blocks.map(|count| (kind, count, count * ranks as usize)));
            let with_vectors = [Kind::Reduce, Kind::Allreduce].map(|kind| vectors.map(|count| (kind, count, count)));
            let rows = [with_vectors.concat(), with_blocks.concat()].concat();
            for (kind, count, _) in rows.into_iter().filter(|&(.., total)| total * ranks as usize <= 1_200_000) {
                let mut case = Case::new(Plan::new(kind, &mut rng, ranks).with_count(count), world, world, false);
                case.request().await.into_result().unwrap();
                case.check();
            }
            drain(&rank).await;
        });
    }
}

#[test]
fn a_sum_has_the_same_bits_crowded_or_not() {
    for count in [600, 20_000] {
        let body = async |rank: tutti_core::Rank| sum(rank.world(), count, Form::Blocking).await;
        let results = Vec::from_iter((0..8).flat_map(|seed| one_team(seed, 5).run(body)));
        assert!(results.iter().all(|result| *result == results[0]));
    }
}
