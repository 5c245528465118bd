//! Every collective and every algorithm against a naive reference, in the simulator.

mod board;
mod case;
mod hierarchy;
mod memory;

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;

use fastrand::Rng;
use strum::VariantArray;
use tutti_core::coll::{Allreduce, Alltoall, Barrier};
use tutti_core::settings::TABLE;
use tutti_core::sim::{Simulation, census, pause};
use tutti_core::{Class, Comm, Error, Rank};

use case::{Case, Kind, Plan};
use memory::{Layout, Memory, Operation};

/// A job whose size and forced algorithms the seed picks.
fn simulation(seed: u64, fewest: u32) -> Simulation {
    let mut simulation = Simulation::new(seed, fewest + (seed % 13) as u32);
    let mut rng = Rng::with_seed(!seed);
    for setting in TABLE.iter().filter(|setting| !algorithms(setting.name).is_empty()) {
        setting.set(&mut simulation.settings, rng.choice((setting.words)()).unwrap().as_ref()).unwrap();
    }
    simulation
}

/// The values of the setting `name`, if it forces an algorithm.
fn algorithms(name: &str) -> Vec<&'static str> {
    let setting =
        TABLE.iter().find(|setting| setting.name == name && !["TUTTI_TRANSPORT", "TUTTI_SINGLE_COPY"].contains(&name));
    setting.map(|setting| (setting.words)()).filter(|words| words.contains(&"auto")).unwrap_or_default()
}

/// Runs `test` for each algorithm of the setting `name`, on 1 to 13 ranks and on enough for trees of three levels.
fn for_each_algorithm(name: &str, test: impl Fn(u64, Simulation)) {
    assert!(algorithms(name).len() > 2);
    // The boards are used only where no algorithm is forced, and have the most cases.
    for (algorithm, first_seed) in algorithms(name).into_iter().chain(["auto"; 3]).zip((0..).step_by(100)) {
        for (ranks, seed) in (1..=13).chain(1..=9).chain([16, 19, 35]).zip(first_seed..) {
            let mut simulation = Simulation::new(seed, ranks);
            let two_level = if seed % 3 == 0 { "off" } else { "on" };
            for (name, value) in [(name, algorithm), ("TUTTI_TWO_LEVEL", two_level)] {
                TABLE
                    .iter()
                    .find(|setting| setting.name == name)
                    .unwrap()
                    .set(&mut simulation.settings, value.as_ref())
                    .unwrap();
            }
            test(seed, simulation);
        }
    }
}

async fn until(mut is_ready: impl FnMut() -> bool) {
    poll_fn(|_| if is_ready() { Poll::Ready(()) } else { Poll::Pending }).await
}

/// Waits until the rank holds no transfer and no message, so that a leak shows as a stuck job.
async fn drain(rank: &Rank) {
    until(|| census(rank).transfers + census(rank).unexpected == 0).await
}

async fn perform(kind: Kind, rng: &mut Rng, comm: &Comm, world: &Comm) {
    let mut case = Case::new(Plan::new(kind, rng, world.size()), comm, world, false);
    case.request().await.into_result().unwrap();
    case.check();
}

/// A case of every kind that `comm` has, in an order that the seed picks.
fn cases(rng: &mut Rng, comm: &Comm, world: &Comm, is_persistent: bool) -> Vec<Case> {
    let mut kinds = Kind::VARIANTS.to_vec();
    kinds.retain(|&kind| kind != Kind::Scan || !comm.is_inter());
    rng.shuffle(&mut kinds);
    kinds.into_iter().map(|kind| Case::new(Plan::new(kind, rng, world.size()), comm, world, is_persistent)).collect()
}

/// The world in another order, or split into the two groups of an intercommunicator.
async fn rearranged(world: &Comm, rng: &mut Rng, is_inter: bool) -> Comm {
    let mut order: Vec<_> = (0..world.size()).collect();
    rng.shuffle(&mut order);
    let place = order.iter().position(|&rank| rank == world.rank()).unwrap();
    let cut = if is_inter { rng.usize(1..order.len()) } else { 0 };
    let side = world.split(Some((place < cut).into()), place as i32).await.unwrap().unwrap();
    let other_leader = order[if place < cut { cut } else { 0 }] as i32;
    if is_inter { side.create_inter(0, Ok((world.clone(), other_leader)), 0).await.unwrap() } else { side }
}

macro_rules! each_algorithm_matches_the_reference {
    ($($test:ident: $kind:ident by $setting:literal;)+) => {$(
        #[test]
        fn $test() {
            for_each_algorithm($setting, |seed, simulation| {
                simulation.run(async |rank| {
                    let mut rng = Rng::with_seed(seed);
                    for _ in 0..6 {
                        perform(Kind::$kind, &mut rng, rank.world(), rank.world()).await;
                    }
                    drain(&rank).await;
                });
            });
        }
    )+};
}

each_algorithm_matches_the_reference! {
    bcast: Bcast by "TUTTI_BCAST";
    gather: Gather by "TUTTI_GATHER";
    scatter: Scatter by "TUTTI_SCATTER";
    allgather: Allgather by "TUTTI_ALLGATHER";
    alltoall: Alltoall by "TUTTI_ALLTOALL";
    reduce: Reduce by "TUTTI_REDUCE";
    allreduce: Allreduce by "TUTTI_ALLREDUCE";
    reduce_scatter: ReduceScatter by "TUTTI_REDUCE_SCATTER";
    scan: Scan by "TUTTI_SCAN";
}

#[test]
fn no_rank_leaves_a_barrier_before_all_have_come() {
    for_each_algorithm("TUTTI_BARRIER", |seed, simulation| {
        let arrivals = Cell::new(0);
        simulation.run(async |rank| {
            let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
            let comm = rearranged(world, &mut rng, world.size() > 1 && seed % 2 == 0).await;
            for round in 1..=3 {
                pause(if world.rank() == rng.u32(..world.size()) { 25 } else { 0 }).await;
                arrivals.update(|count| count + 1);
                comm.collective(Barrier).await.unwrap();
                assert!(arrivals.get() >= round * world.size());
            }
        });
    });
}

#[test]
fn rounding_is_the_same_on_every_rank_and_in_every_run() {
    for_each_algorithm("TUTTI_ALLREDUCE", |seed, simulation| {
        let mut again = Simulation::new(seed, simulation.nodes.len() as u32);
        (again.settings, again.boards) = (simulation.settings.clone(), 16 - simulation.boards);
        let body = async |rank: Rank| hierarchy::sum(rank.world(), 100, hierarchy::Form::Blocking).await;
        let results = [simulation.run(body), again.run(body)].concat();
        assert!(results.iter().all(|result| *result == results[0]), "seed {seed}");
    });
}

#[test]
fn nonblocking_calls_overlap_on_both_kinds_of_communicator() {
    for seed in 0..150 {
        simulation(seed, 2).run(async |rank| {
            let mut rng = Rng::with_seed(seed);
            let comm = rearranged(rank.world(), &mut rng, seed % 3 != 0).await;
            let mut cases = cases(&mut rng, &comm, rank.world(), false);
            let requests: Vec<_> = cases.iter_mut().map(Case::request).collect();
            for (request, case) in requests.into_iter().zip(&mut cases).rev() {
                request.await.into_result().unwrap();
                case.check();
            }
            drain(&rank).await;
        });
    }
}

#[test]
fn persistent_calls_start_in_any_order() {
    for seed in 200..240 {
        simulation(seed, 2).run(async |rank| {
            let (mut rng, mut own_rng) = (Rng::with_seed(seed), Rng::with_seed(rank.world().rank().into()));
            let comm = rearranged(rank.world(), &mut rng, seed % 3 == 0).await;
            let cases = cases(&mut rng, &comm, rank.world(), true);
            let mut calls: Vec<_> = cases.into_iter().map(|mut case| (case.request(), case)).collect();
            for _ in 0..3 {
                own_rng.shuffle(&mut calls);
                for (request, _) in &mut calls {
                    request.activate(request.starter().unwrap()().unwrap());
                }
                for (request, case) in &mut calls {
                    request.await.into_result().unwrap();
                    case.check();
                }
            }
            drain(&rank).await;
        });
    }
}

#[test]
fn a_refusal_hangs_nobody_and_spoils_no_later_call() {
    for seed in 300..380 {
        simulation(seed, 2).run(async |rank| {
            let (world, mut rng) = (rank.world(), Rng::with_seed(seed));
            let comm = rearranged(world, &mut rng, seed % 3 == 0).await;
            for mut case in cases(&mut rng, &comm, world, false) {
                if world.rank() == rng.u32(..world.size()) {
                    comm.refuse_start(&Error::new(Class::Count, "count is -1"));
                    continue;
                }
                // A rank that needs nothing from the one that refused may well succeed.
                match case.request().await.into_result() {
                    Ok(_) => case.check(),
                    Err(error) => assert_eq!(error.class(), Class::Count),
                }
            }
            perform(Kind::Allreduce, &mut rng, &comm, world).await;
            drain(&rank).await;
        });
    }
}

#[test]
fn a_short_vector_on_one_rank_fails_an_allreduce_on_all() {
    for seed in 400..440 {
        simulation(seed, 2).run(async |rank| {
            let count = if u64::from(rank.world().rank()) == seed % 2 { 30 } else { 60 };
            let mut memory = Memory::new(Layout::DENSE, &vec![[1, 1]; count]);
            let (recv, reduction) = (memory.buffer(), Operation::Sum.reduction(Layout::DENSE));
            rank.world().collective(Allreduce { send: recv.clone(), recv, reduction }).await.unwrap_err();
            drain(&rank).await;
        });
    }
}

#[test]
fn a_long_exchange_in_place_goes_block_by_block() {
    const RANKS: u32 = 3;
    for seed in 0..4 {
        Simulation::new(seed, RANKS).run(async |rank| {
            let me = rank.world().rank();
            let blocks = |element: &dyn Fn(u32) -> _| (0..RANKS).map(|peer| vec![element(peer); 50_000]).collect();
            let (before, after): (Vec<_>, Vec<_>) = (blocks(&|peer| [me, peer]), blocks(&|peer| [peer, me]));
            let mut memory = Memory::new(Layout::ALL[seed as usize], &before.concat());
            rank.world().collective(Alltoall { send: None, recv: memory.blocks(&before, false) }).await.unwrap();
            assert!(memory.holds(&after.concat()));
        });
    }
}

#[test]
fn reduce_local_works_in_every_layout() {
    let mut rng = Rng::with_seed(0);
    for (layout, operation) in Layout::ALL.into_iter().flat_map(|layout| Operation::ALL.map(|each| (layout, each))) {
        for count in [0, 1, 20_000] {
            let vectors = [(); 2].map(|()| (0..count).map(|_| [rng.u32(..), rng.u32(..)]).collect::<Vec<_>>());
            let [mut input, mut inout] = vectors.each_ref().map(|vector| Memory::new(layout, vector));
            let reduction = operation.reduction(layout);
            // SAFETY: each memory holds `count` elements.
            unsafe { reduction.reduce_local(input.origin(), inout.origin(), count, &layout.datatype()) }.unwrap();
            assert!(input.holds(&vectors[0]) && inout.holds(&operation.fold(vectors.into_iter()).unwrap()));
        }
    }
}
