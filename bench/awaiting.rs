//! What it costs to await a message in a Tokio task. Run it on two ranks. It prints the lines of `bench/extensions.c`.

use std::time::{Duration, SystemTime};

const ROUNDS: usize = 101;

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().expect("the clock is set").as_secs_f64()
}

fn cpu_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn main() {
    tutti_mpi::run(|world| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build()?;
        // Gives the time from the send to the task's waking.
        let round = |pause| -> tutti_mpi::Result<f64> {
            world.barrier()?;
            if world.rank() == 1 {
                std::thread::sleep(pause);
                return world.send(&[now()], 0, 0).map(|()| 0.0);
            }
            let request = world.start().receive_into(vec![0.0], 1, 0)?;
            let task = runtime.spawn(async { request.await.map(|(sent, _)| now() - sent[0]) });
            runtime.block_on(task).expect("the task does not panic")
        };
        let mut delays = (0..ROUNDS).map(|_| round(Duration::from_millis(10))).collect::<Result<Vec<_>, _>>()?;
        delays.sort_by(f64::total_cmp);
        let before = cpu_seconds();
        round(Duration::from_secs(1))?;
        if world.rank() == 0 {
            let (share, delay) = (100.0 * (cpu_seconds() - before), 1e6 * delays[ROUNDS / 2]);
            println!("a second in a Tokio task: {share:.2}% of a core, and awake {delay:.0} us after the send");
        }
        Ok(())
    });
}
