//! `cargo xtask bench scaling`: the rounds and frames of collectives in simulated jobs of up to 10,000 hosts.

use tutti_core::coll::{Allreduce, Barrier, Bcast, Blocks, Gather, Reduction, Root};
use tutti_core::sim::{Cost, Lockstep};
use tutti_core::{Buffer, Comm, Info, Result};
use tutti_datatype::{Basic, Op};

const SIZES: [u32; 4] = [10, 100, 1000, 10_000];

#[derive(Clone, Copy)]
enum Case {
    Barrier,
    Dup,
    Gather,
    /// With this many numbers.
    Bcast(usize),
    Allreduce(usize),
}

const CASES: [(&str, Case); 7] = [
    ("Barrier", Case::Barrier),
    ("Duplicating a communicator", Case::Dup),
    ("Gather, 8 B", Case::Gather),
    ("Broadcast, 8 B", Case::Bcast(1)),
    ("Broadcast, 32 KiB", Case::Bcast(4096)),
    ("Allreduce, 8 B", Case::Allreduce(1)),
    ("Allreduce, 32 KiB", Case::Allreduce(4096)),
];

/// Runs a case, and checks its result.
async fn run(case: Case, world: &Comm) -> Result<()> {
    let (rank, size, root) = (i64::from(world.rank()), i64::from(world.size()), Root::Rank(0));
    // SAFETY: each vector outlives the call that it is given to.
    let buffer = |numbers: &mut [i64]| unsafe { Buffer::bytes(numbers.as_mut_ptr().cast(), size_of_val(numbers)) };
    match case {
        Case::Barrier => world.collective(Barrier).await?,
        Case::Dup => drop(world.dup(&Info::new()).await?),
        Case::Gather => {
            let (mut own, mut all) = (vec![rank], vec![0; if rank == 0 { size as usize } else { 0 }]);
            let (send, recv) = (Some(buffer(&mut own)), Blocks::equal(buffer(&mut all), world.size()));
            world.collective(Gather { send, recv, root, varies: false }).await?;
            assert!((0..).zip(all).all(|(rank, number)| number == rank));
        }
        Case::Bcast(count) => {
            let mut numbers = vec![rank + 7; count];
            world.collective(Bcast { buffer: buffer(&mut numbers), root }).await?;
            assert!(numbers.iter().all(|&number| number == 7));
        }
        Case::Allreduce(count) => {
            let (mut numbers, reduction) = (vec![rank; count], Reduction::predefined(Op::Sum, &Basic::Long.into())?);
            let recv = buffer(&mut numbers);
            world.collective(Allreduce { send: recv.clone(), recv, reduction }).await?;
            assert!(numbers.iter().all(|&number| number == size * (size - 1) / 2));
        }
    }
    Ok(())
}

fn main() {
    let jobs = SIZES.map(Lockstep::new);
    println!("| Rounds (frames a rank) | {} |", SIZES.map(|size| format!("{size} ranks")).join(" | "));
    println!("|---|{}", "--:|".repeat(SIZES.len()));
    for (name, case) in CASES {
        let cell = |(job, size): (&Lockstep, u32)| {
            let Cost { rounds, frames } = job.cost_of(async |world| run(case, world).await.expect("the call succeeds"));
            format!("{rounds} ({:.1})", frames as f64 / f64::from(size))
        };
        println!("| {name} | {} |", Vec::from_iter(jobs.iter().zip(SIZES).map(cell)).join(" | "));
    }
}
