//! Hosts with so many ranks that they have several levels, and lengths on both sides of the hierarchy's thresholds.

use std::cell::Cell;

use fastrand::Rng;
use tutti_core::coll::{Allreduce, Barrier, Reduction};
use tutti_core::sim::Simulation;
use tutti_core::{Buffer, Comm, Info, Rank};
use tutti_datatype::{Basic, Op};

use crate::case::{Case, Kind, Plan};
use crate::{cases, drain, pause, rearranged};

/// The ranks of each host. A team has up to 16.
const SHAPES: [&[u32]; 8] = [&[16], &[17], &[33], &[17, 2], &[1, 16, 18], &[5, 4, 6], &[2; 10], &[130]];

/// A job on these `hosts`, whose ranks follow each other or are dealt in turn.
fn job(seed: u64, hosts: &[u32]) -> Simulation {
    let mut places = Vec::from_iter((0..).zip(hosts).flat_map(|(host, &ranks)| (0..ranks).map(move |at| (at, host))));
    if seed.is_multiple_of(3) {
        places.sort_unstable();
    }
    let mut simulation = Simulation::new(seed, places.len() as u32);
    simulation.nodes = places.into_iter().map(|(_, host)| host).collect();
    simulation
}

fn for_each_shape(seeds: u64, test: impl Fn(u64, Simulation)) {
    for (hosts, first_seed) in SHAPES.into_iter().zip((0..).step_by(100)) {
        let seeds = if hosts[0] > 100 { 1 } else { seeds };
        (first_seed..first_seed + seeds).for_each(|seed| test(seed, job(seed, hosts)));
    }
}

#[test]
fn every_kind_matches_the_reference() {
    for_each_shape(6, |seed, simulation| {
        simulation.run(async |rank| {
            let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
            let comm = if seed % 2 == 0 { world.clone() } else { rearranged(world, &mut rng, seed % 4 == 1).await };
            for is_persistent in [false, true] {
                for mut case in cases(&mut rng, &comm, world, is_persistent) {
                    let mut request = case.request();
                    if is_persistent {
                        request.activate(request.starter().unwrap()().unwrap());
                    }
                    request.await.into_result().unwrap();
                    case.check();
                }
            }
            drain(&rank).await;
        });
    });
}

/// An element has 8 bytes.
#[test]
fn lengths_around_each_threshold() {
    let rows = [
        // A bundle takes blocks of up to 255 bytes in an alltoall, and 2,048 in a gather. A relay cuts at 512 KiB.
        (Kind::Alltoall, &[31, 32][..]),
        (Kind::Gather, &[256, 257, 65_537]),
        (Kind::Scatter, &[256, 257, 65_537]),
        (Kind::Allgather, &[256, 257, 2000]),
        // A segment has 128 KiB, and the last length has more of them than there are lanes.
        (Kind::Bcast, &[16_383, 16_384, 40_000]),
        (Kind::Reduce, &[16_383, 16_384, 40_000]),
        (Kind::Scan, &[16_383, 16_384, 40_000]),
        (Kind::Allreduce, &[16_383, 16_384, 90_000]),
        (Kind::ReduceScatter, &[50, 70, 2000]),
    ];
    for (seed, hosts) in (0..).zip([&[3, 2][..], &[4, 5], &[17, 1], &[2, 2, 2], &[4, 4], &[18]]) {
        let mut simulation = job(seed, hosts);
        simulation.settings.unexpected_limit = 64 << 20;
        simulation.run(async |rank| {
            let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
            for (kind, count) in rows.iter().flat_map(|(kind, counts)| counts.iter().map(|&count| (*kind, count))) {
                let plan = Plan::new(kind, &mut rng, world.size()).with_count(count);
                if count < 20_000 || world.size() < 10 {
                    let mut case = Case::new(plan, world, world, false);
                    case.request().await.into_result().unwrap();
                    case.check();
                }
            }
            drain(&rank).await;
        });
    }
}

/// Making a window or opening a file goes on using the board after a barrier, within one call.
#[test]
fn no_rank_leaves_a_barrier_early_or_loses_step() {
    for_each_shape(3, |seed, simulation| {
        let arrivals = Cell::new(0);
        simulation.run(async |rank| {
            let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
            for round in 1..=4 {
                pause(if world.rank() == rng.u32(..world.size()) { 25 } else { 0 }).await;
                arrivals.update(|count| count + 1);
                world.collective(Barrier).await.unwrap();
                assert!(arrivals.get() >= round * world.size());
            }
            tutti_core::NodeMemory::new(world, 8).await.unwrap();
        });
    });
}

#[test]
fn a_split_gives_each_rank_its_own_group() {
    for_each_shape(2, |seed, simulation| {
        simulation.run(async |rank| {
            let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
            let bids = Vec::from_iter((0..world.size()).map(|_| (rng.i32(-1..4), rng.i32(-5..5))));
            let (color, key) = bids[world.rank() as usize];
            let part = world.split((color >= 0).then_some(color), key).await.unwrap();
            let mut expected =
                Vec::from_iter((0..world.size()).filter(|&it| color >= 0 && bids[it as usize].0 == color));
            expected.sort_by_key(|&it| bids[it as usize].1);
            let members = part.iter().flat_map(|part| part.group().addresses());
            assert_eq!(Vec::from_iter(members.map(|it| world.group().rank_of(it).unwrap())), expected);
            if let Some(part) = part {
                part.collective(Barrier).await.unwrap();
            }
        });
    });
}

#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

/// The bits of a sum of `count` numbers that differ widely in size.
pub async fn sum(comm: &Comm, count: usize, form: Form) -> Vec<u64> {
    let mut rng = Rng::with_seed(comm.rank().into());
    let mut values: Vec<_> = (0..count).map(|_| (rng.f64() - 0.5) * 10_f64.powi(rng.i32(0..16))).collect();
    // SAFETY: the operation is awaited before the values are used.
    let recv = unsafe { Buffer::bytes(values.as_mut_ptr().cast(), size_of_val(values.as_slice())) };
    let reduction = Reduction::predefined(Op::Sum, &Basic::Double.into()).unwrap();
    let operation = Allreduce { send: recv.clone(), recv, reduction };
    match form {
        Form::Blocking => comm.collective(operation).await.unwrap(),
        Form::Nonblocking => drop(comm.start(operation).await.into_result().unwrap()),
        Form::Persistent => drop(comm.init(operation).starter().unwrap()().unwrap().await.into_result().unwrap()),
    }
    values.into_iter().map(f64::to_bits).collect()
}

/// The boards run out along the way.
#[test]
fn a_sum_has_the_same_bits_in_every_form_and_on_every_duplicate() {
    for (seed, hosts) in (0..).zip([&[3][..], &[4], &[16], &[19], &[3, 2], &[17, 3]]) {
        let mut simulation = job(seed, hosts);
        simulation.boards = 3;
        let results = simulation.run(async |rank: Rank| {
            let (mut copies, mut sums) = (Vec::new(), Vec::new());
            for form in [Form::Blocking, Form::Nonblocking, Form::Persistent, Form::Blocking, Form::Blocking] {
                copies.push(rank.world().dup(&Info::new()).await.unwrap());
                let comm = copies.last().unwrap();
                sums.push([sum(comm, 10, form).await, sum(comm, 3000, form).await, sum(comm, 17_000, form).await]);
            }
            sums
        });
        assert!(results.iter().flatten().all(|sums| *sums == results[0][0]), "seed {seed}");
    }
}
