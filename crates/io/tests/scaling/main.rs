//! No rank pays for the job's size: the budgets of each kind of call, on 8 simulated hosts of 128 ranks.

mod calls;

use calls::Call;

const HOSTS: usize = 8;
const RANKS: usize = 128 * HOSTS;
const STEPS: usize = HOSTS.ilog2() as usize;

#[test]
fn each_call_keeps_to_its_budget() {
    let job = calls::job(HOSTS as u32, 128);
    // Rounds, frames on the network, a rank's peers there, its messages by either way, and the heap in bytes a rank.
    // About 10 KiB of the heap are the test's own future. A table with 8 bytes for each rank would be 8 KiB more.
    // In so big a job a peer starts with 32 KiB of credit, so longer traffic adds offers and frames that grant more.
    let budgets = [
        (Call::Barrier, [STEPS, HOSTS * STEPS, HOSTS, STEPS, 14 << 10]),
        (Call::Bcast(8), [STEPS, HOSTS, HOSTS, HOSTS, 14 << 10]),
        (Call::Reduce(8), [STEPS, HOSTS, HOSTS, STEPS, 14 << 10]),
        (Call::Allreduce(8), [STEPS, HOSTS * STEPS, STEPS, STEPS, 15 << 10]),
        (Call::Scan(8), [STEPS, HOSTS * STEPS, HOSTS, 16, 16 << 10]),
        (Call::Gather(8), [STEPS + 1, 2 * HOSTS, STEPS, STEPS, 14 << 10]),
        (Call::Scatter(8), [STEPS, 2 * HOSTS, STEPS, 24, 17 << 10]),
        // Long blocks are not bundled, but each host's share one stream.
        (Call::Gatherv(4096), [40, 3 * RANKS / 2, HOSTS, 128 + HOSTS, 22 << 10]),
        (Call::Scatterv(4096), [40, 2 * RANKS, HOSTS, RANKS + 8 * HOSTS, 25 << 10]),
        (Call::Allgather(1), [STEPS, HOSTS * STEPS, STEPS, STEPS, 14 << 10]),
        // A parcel for each pair of hosts, in two parts, of which the second is offered.
        (Call::Alltoall(1), [3, 4 * HOSTS * HOSTS, 1, 128 + 16, 38 << 10]),
        (Call::Alltoallv(1), [3, 5 * HOSTS * HOSTS, 1, 128 + 16, 68 << 10]),
        (Call::ReduceScatter(16), [STEPS, HOSTS * (STEPS + 1), STEPS, 24, 38 << 10]),
        (Call::Split, [STEPS + 1, 5 * HOSTS, STEPS, STEPS, 17 << 10]),
        (Call::Window, [6 * STEPS, 8 * HOSTS * STEPS, HOSTS, 48, 30 << 10]),
        // This file has two pages, so two aggregators each serve half the ranks.
        (Call::Write { blocks: 1 }, [56, 4 * RANKS, RANKS / 2 + HOSTS, RANKS, 28 << 10]),
        // Here each rank's span meets the parts of half the aggregators.
        (Call::Write { blocks: 2 }, [64, 10 * RANKS, RANKS, RANKS, 44 << 10]),
    ];
    let overruns = budgets.into_iter().filter_map(|(call, budget)| {
        let (cost, heap) = calls::cost_of(&job, call);
        let spent = [cost.rounds, cost.frames, cost.peers, cost.messages, heap / RANKS];
        spent.iter().zip(budget).any(|(&spent, most)| spent > most).then(|| format!("{call:?} takes {spent:?}\n"))
    });
    let overruns = String::from_iter(overruns);
    assert!(overruns.is_empty(), "{overruns}");
}
