//! Exact sums against rational arithmetic, on seeded data that is made to be hard.

mod oracle;

use std::time::Duration;

use fastrand::Rng;
use oracle::{DOUBLE, SINGLE};
use tutti_core::coll::{Allreduce, Reduce, ReduceScatter, Reduction, Root, Scan};
use tutti_core::settings::Switch;
use tutti_core::sim::Simulation;
use tutti_core::{Buffer, Comm};
use tutti_datatype::{Basic, Op};
use tutti_mpi::{Complex, testing};

/// Terms that cancel, tie, overflow or are special, as the seed picks. They are singles if `is_single`.
fn terms(rng: &mut Rng, count: usize, is_single: bool) -> Vec<f64> {
    let (least, most, bits) = if is_single { (-149, 127, 24) } else { (-1074, 1023, 53) };
    let (middle, spread) =
        (rng.choice([least, least / 2, 0, 0, most / 2, most]).unwrap(), rng.choice([0, 10, 60, 200, 2100]).unwrap());
    let (specials, are_sparse) = ([0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN], rng.u8(..3) == 0);
    let (kinds, one_in) =
        rng.choice([(2, 1), (2, 4), (2, 1 << 30), (2, 1 << 30), (2, 1 << 30), (5, count + 1)]).unwrap();
    let first_kind = rng.usize(..2);
    let power_of_two = |power: i32| 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2);
    let mut terms: Vec<f64> = Vec::new();
    while terms.len() < count {
        let power = (middle + rng.i32(-spread..=spread)).clamp(least, most);
        let term = match terms.get(rng.usize(..2 * terms.len() + 1)) {
            _ if rng.usize(..one_in) == 0 => specials[rng.usize(first_kind..kinds)],
            Some(&earlier) if rng.bool() => -earlier,
            // Half of a last place makes a tie.
            Some(&earlier) if are_sparse => earlier * power_of_two(-bits),
            _ => {
                (if are_sparse { 1.0 } else { 1.0 + rng.f64() })
                    * power_of_two(power)
                    * rng.choice([1.0, -1.0]).unwrap()
            }
        };
        terms.push(if is_single { f64::from(term as f32) } else { term });
    }
    rng.shuffle(&mut terms);
    terms
}

fn plain(terms: impl IntoIterator<Item = f64>) -> Vec<[f64; 2]> {
    terms.into_iter().map(|term| [term, 1.0]).collect()
}

/// Runs a collective of this `kind` on vectors of `len` items for each rank, and checks this rank's results.
async fn reduce(comm: &Comm, world: &Comm, kind: u8, rng: &mut Rng, len: usize) {
    let basic = rng.choice([Basic::Float, Basic::Double, Basic::Double, Basic::CDoubleComplex]).unwrap();
    let (is_single, size, me) = (basic == Basic::Float, world.size() as usize, world.rank() as usize);
    let (format, width) = if is_single { (SINGLE, 4) } else { (DOUBLE, 8) };
    let len = len * basic.size() / width;
    let columns = Vec::from_iter((0..if kind == 4 { len * size } else { len }).map(|_| terms(rng, size, is_single)));
    let bits = |term: f64| if is_single { (term as f32).to_bits().into() } else { term.to_bits() };
    let input =
        Vec::from_iter(columns.iter().flat_map(|column| bits(column[me]).to_le_bytes().into_iter().take(width)));
    let (root, mut output) = (rng.usize(..size), input.clone());
    let (givers, first) = match kind {
        // The lower ranks are one group.
        0 if comm.is_inter() => {
            (if me == comm.rank() as usize { comm.size() as usize..size } else { 0..size - comm.size() as usize }, 0)
        }
        1 => (0..if me == root { size } else { 0 }, 0),
        2 | 3 => (0..me + usize::from(kind == 2), 0),
        _ => (0..size, if kind == 4 { me * len } else { 0 }),
    };
    // SAFETY: the vectors outlive the operation.
    let (send, whole) =
        unsafe { (Buffer::bytes(input.as_ptr(), input.len()), Buffer::bytes(output.as_mut_ptr(), input.len())) };
    let (send, recv) = (if rng.bool() { whole.clone() } else { send }, whole.slice(0, len * width));
    let reduction = Reduction::on(comm, Op::Sum, &basic.into()).unwrap();
    let request = match kind {
        0 => comm.start(Allreduce { send, recv, reduction }),
        1 => comm.start(Reduce {
            send,
            recv: if me == root { recv } else { Buffer::EMPTY },
            reduction,
            root: Root::Rank(root as u32),
        }),
        2 | 3 => comm.start(Scan { send, recv, reduction, is_inclusive: kind == 2 }),
        _ => comm.start(ReduceScatter { send, recv, reduction, shares: None }),
    };
    request.await.into_result().unwrap();
    for (result, column) in output.chunks(width).take(if givers.is_empty() { 0 } else { len }).zip(&columns[first..]) {
        let (result, terms) =
            (result.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), &column[givers.clone()]);
        let is_copy = terms.len() == 1 && result == bits(terms[0]);
        assert!(
            is_copy || format.is_sum(result, &plain(terms.iter().copied())),
            "kind {kind}: {result:#x} of {terms:?}"
        );
    }
}

#[test]
fn reductions_on_any_layout() {
    for seed in 0..320 {
        let mut simulation = Simulation::new(seed, [1, 2, 3, 4, 5, 7, 8, 19][seed as usize % 8]);
        simulation.settings.reproducible = Switch::On;
        simulation.run(async |rank| {
            let (world, rng) = (rank.world(), &mut Rng::with_seed(seed));
            for kind in 0..5 {
                let len = rng.choice([0, 1, 3, 17]).unwrap();
                reduce(world, world, kind, rng, len).await;
            }
            if world.size() > 1 {
                let cut = rng.u32(1..world.size());
                let side = world.split(Some((world.rank() < cut).into()), 0).await.unwrap().unwrap();
                let other = if world.rank() < cut { cut as i32 } else { 0 };
                reduce(&side.create_inter(0, Ok((world.clone(), other)), 0).await.unwrap(), world, 0, rng, 5).await;
            }
        });
    }
}

#[test]
fn reductions_of_more_than_one_segment() {
    for (kind, len) in [(0, 16_384), (1, 16_385), (2, 17_000), (4, 6000)] {
        let mut simulation = Simulation::new(kind.into(), 3);
        simulation.settings.reproducible = Switch::On;
        simulation
            .run(async |rank| reduce(rank.world(), rank.world(), kind, &mut Rng::with_seed(kind.into()), len).await);
    }
}

#[test]
fn arrays_that_are_divided_in_any_way() {
    for ranks in [1, 2, 3, 7] {
        testing::run_within(Duration::from_secs(120), ranks, move |world| {
            for seed in 0..300 {
                let rng = &mut Rng::with_seed(seed + 1000 * ranks as u64);
                let (len, is_single) =
                    (rng.choice([0, 1, 2, 3, 5, 9, 30, 100, 512, 513, 1100]).unwrap(), rng.u8(..3) == 0);
                let [x, y] = [(); 2].map(|()| terms(rng, 2 * len, is_single));
                let mut cuts = Vec::from_iter((1..ranks).map(|_| 2 * rng.usize(..=len)).chain([0, 2 * len]));
                cuts.sort();
                let [own_x, own_y] = [&x, &y].map(|all| &all[cuts[world.rank()]..cuts[world.rank() + 1]]);
                let products = Vec::from_iter(x.iter().zip(&y).map(|(&a, &b)| [a, b]));
                let mut results = Vec::new();
                if is_single {
                    let [a, b] = [own_x, own_y].map(|own| Vec::from_iter(own.iter().map(|&term| term as f32)));
                    results.push((SINGLE, world.sum_exact(&a)?.to_bits().into(), plain(x)));
                    results.push((SINGLE, world.dot_exact(&a, &b)?.to_bits().into(), products));
                } else {
                    let [a, b] =
                        [own_x, own_y].map(|own| Vec::from_iter(own.chunks(2).map(|z| Complex::new(z[0], z[1]))));
                    let crossed = x.chunks(2).zip(y.chunks(2)).flat_map(|(a, b)| [[a[0], b[1]], [-a[1], b[0]]]);
                    results.push((DOUBLE, world.dot_exact(&a, &b)?.im.to_bits(), crossed.collect()));
                    results.push((
                        DOUBLE,
                        world.sum_exact(&a)?.im.to_bits(),
                        plain(x.iter().copied().skip(1).step_by(2)),
                    ));
                    results.push((DOUBLE, world.dot_exact(own_x, own_y)?.to_bits(), products));
                    results.push((DOUBLE, world.sum_exact(own_x)?.to_bits(), plain(x)));
                }
                for (index, (format, bits, products)) in results.into_iter().enumerate() {
                    let is_own = seed as usize % ranks == world.rank();
                    assert!(!is_own || format.is_sum(bits, &products), "seed {seed}, result {index}: {bits:#x}");
                }
            }
            Ok(())
        });
    }
}
