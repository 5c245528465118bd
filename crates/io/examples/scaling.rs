//! `cargo xtask bench scaling`: what each kind of call costs on 1, 10 and 100 simulated hosts of 128 ranks.

#[path = "../tests/scaling/calls.rs"]
mod calls;

use calls::Call;

const HOSTS: [u32; 3] = [1, 10, 100];
const PER_HOST: u32 = 128;

const CALLS: [(&str, Call); 20] = [
    ("Barrier", Call::Barrier),
    ("Broadcast, 8 B", Call::Bcast(8)),
    ("Broadcast, 128 KiB", Call::Bcast(128 << 10)),
    ("Reduce, 8 B", Call::Reduce(8)),
    ("Allreduce, 8 B", Call::Allreduce(8)),
    ("Allreduce, 128 KiB", Call::Allreduce(128 << 10)),
    ("Scan, 8 B", Call::Scan(8)),
    ("Gather, 8 B", Call::Gather(8)),
    ("Gatherv, 4 KiB", Call::Gatherv(4096)),
    ("Scatter, 8 B", Call::Scatter(8)),
    ("Scatterv, 4 KiB", Call::Scatterv(4096)),
    ("Allgather, 1 B", Call::Allgather(1)),
    ("Alltoall, 1 B", Call::Alltoall(1)),
    ("Alltoallv, 1 B", Call::Alltoallv(1)),
    ("Reduce-scatter, 1 B", Call::ReduceScatter(1)),
    ("Reduce-scatter, 16 B", Call::ReduceScatter(16)),
    ("Split", Call::Split),
    ("Window", Call::Window),
    ("Collective write, 8 B", Call::Write { blocks: 1 }),
    ("Collective write, 2 x 8 B interleaved", Call::Write { blocks: 2 }),
];

fn main() {
    let column = |hosts: u32| {
        let (job, ranks) = (calls::job(hosts, PER_HOST), f64::from(hosts * PER_HOST));
        CALLS.map(|(name, call)| {
            // These would take more than 13 GB in this one process.
            if hosts > 10 && matches!(call, Call::Alltoallv(_) | Call::Write { blocks: 2 }) {
                return String::new();
            }
            eprintln!("{hosts} x {PER_HOST}: {name}");
            // A job keeps every page that its ranks have touched, so a call that moves much has one of its own.
            let is_bulky =
                matches!(call, Call::Alltoall(_) | Call::ReduceScatter(16..) | Call::Bcast(9..) | Call::Allreduce(9..));
            let own_job = is_bulky.then(|| calls::job(hosts, PER_HOST));
            let (cost, heap) = calls::cost_of(own_job.as_ref().unwrap_or(&job), call);
            let [frames, bytes, heap] = [cost.frames, cost.bytes, heap].map(|total| total as f64 / ranks);
            format!("{} / {frames:.2} / {bytes:.0} / {} / {:.1}", cost.rounds, cost.messages, heap / 1024.0)
        })
    };
    let columns = HOSTS.map(column);
    println!(
        "| Rounds / frames / bytes / messages / KiB | {} |",
        HOSTS.map(|hosts| format!("{hosts} x {PER_HOST}")).join(" | ")
    );
    println!("|---|{}", "--:|".repeat(HOSTS.len()));
    for (row, (name, _)) in CALLS.iter().enumerate() {
        println!("| {name} | {} |", columns.each_ref().map(|column| column[row].as_str()).join(" | "));
    }
}
