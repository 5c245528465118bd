//! The latency of an 8-byte message between two ranks: prints the median one-way time in microseconds.
//!
//!     cargo build --release -p tutti-mpi --example pingpong
//!     mpiexec -n 2 target/release/examples/pingpong

#![forbid(unsafe_code)]

use std::time::Instant;

const WARM_UP_BATCHES: usize = 100;
/// Many short batches let the median pass over the moments when a core is taken away.
const BATCHES: usize = 1001;
const ROUND_TRIPS: usize = 100;

fn main() {
    tutti_mpi::run(|world| {
        if world.size() != 2 {
            return Err("pingpong needs 2 ranks".into());
        }
        let (rank, mut message) = (world.rank(), [0_u8; 8]);
        let mut micros = Vec::with_capacity(WARM_UP_BATCHES + BATCHES);
        for _ in 0..WARM_UP_BATCHES + BATCHES {
            let began = Instant::now();
            for _ in 0..ROUND_TRIPS {
                if rank == 0 {
                    world.send(&message, 1, 0)?;
                    world.receive_into(&mut message, 1, 0)?;
                } else {
                    world.receive_into(&mut message, 0, 0)?;
                    world.send(&message, 0, 0)?;
                }
            }
            micros.push(began.elapsed().as_secs_f64() * 1e6 / (2 * ROUND_TRIPS) as f64);
        }
        if rank == 0 {
            println!("{:.4}", micros[WARM_UP_BATCHES..].select_nth_unstable_by(BATCHES / 2, f64::total_cmp).1);
        }
        Ok(())
    });
}
