//! Jobs that stand still, and jobs that lose ranks.

use std::path::PathBuf;
use std::sync::LazyLock;

use tutti_tests::{command, compile, has_tool};

static PROGRAMS: LazyLock<[PathBuf; 3]> = LazyLock::new(|| {
    ["tests/clients/stuck.c", "tests/clients/deaths.c", "examples/survive.c"]
        .map(|path| compile(&xtask::root().join(path)))
});

fn check(script: &str, status: i32, expected: &str) {
    let mut bash = command("bash");
    bash.envs(["stuck", "deaths", "survive"].into_iter().zip(&*PROGRAMS));
    crate::check_with(bash, script, status, expected);
}

fn check_deadlock(script: &str, lines: &[&str]) {
    check(script, 1, &format!("mpiexec: deadlock: every rank waits, and none can go on\n  {}\n", lines.join("\n  ")));
}

const PROBING: &str = "in MPI_Probe, waiting for a message from any rank with any tag on MPI_COMM_WORLD";

#[test]
fn a_deadlock_shows_the_near_miss_on_one_host_or_two() {
    let lines = [
        "rank 0: in MPI_Ssend, waiting for rank 1 to receive a message with tag 7 on halo",
        "rank 1: in MPI_Recv, waiting for a message from rank 0 with tag 8 on halo; \
         holds an unreceived message from rank 0 with tag 7 on halo",
    ];
    check_deadlock("mpiexec -n 2 $stuck tag", &lines);
    check_deadlock("pretend -hosts a,b $stuck tag", &lines);
}

#[test]
fn long_sends_to_each_other_are_a_deadlock() {
    let line = |rank, other| {
        format!(
            "rank {rank}: in MPI_Send, waiting for rank {other} to receive a message with tag 0 on MPI_COMM_WORLD; \
             holds an unreceived message from rank {other} with tag 0 on MPI_COMM_WORLD"
        )
    };
    check_deadlock("mpiexec -n 2 $stuck sends", &[&line(0, 1), &line(1, 0)]);
}

#[test]
fn the_rank_that_skips_a_barrier_is_named_first() {
    let rest =
        "ranks 0-1, 3-4: in MPI_Barrier, waiting for the other ranks to join collective number 5 on MPI_COMM_WORLD";
    check_deadlock("mpiexec -n 5 $stuck barrier", &["rank 2: in MPI_Finalize", rest]);
}

#[test]
fn threads_that_all_wait_are_no_excuse() {
    check_deadlock("mpiexec -n 2 $stuck no-other-thread", &[&format!("ranks 0-1: {PROBING}")]);
    check_deadlock("TUTTI_PROGRESS_THREAD=1 mpiexec -n 2 $stuck probe", &[&format!("ranks 0-1: {PROBING}")]);
}

#[test]
fn a_rank_alone_finds_its_own_deadlock() {
    check("$stuck probe", 1, &format!("tutti: rank 0: deadlock: the only rank is {PROBING}\n"));
}

#[test]
fn another_thread_or_polling_raises_no_alarm() {
    check("mpiexec -n 2 $stuck thread && mpiexec -n 2 $stuck polling", 0, "");
}

#[test]
fn a_warning_leaves_the_job_running() {
    let script =
        "TUTTI_DEADLOCK=warn mpiexec -n 2 $stuck probe 2>log & await grep -qs ranks log; cat log; kill $!; wait $!";
    check(script, 143, &format!("mpiexec: warning: deadlock\n  ranks 0-1: {PROBING}\n"));
}

#[test]
fn status_shows_who_is_waited_for() {
    let script = "mpiexec -n 3 $stuck absent 2>log & shown() { tutti status $! 2>&1 | grep -q 'ranks 1-2: in MPI_Recv'; }
        await shown; tutti status $! | tail -n +2; tutti status | grep -c \"mpiexec $!:\"; kill $!; wait; tutti status 1";
    let expected = "  rank 0: running, or only just begun to wait\n  \
        ranks 1-2: in MPI_Recv, waiting for a message from rank 0 with tag 0 on MPI_COMM_WORLD\n\
        1\ntutti: process 1 is not an mpiexec of Tutti\n";
    check(script, 1, expected);
}

#[test]
fn the_example_outlives_any_rank() {
    for victim in [0, 2] {
        let expected = format!(
            "1000 rows in 60 steps: ok\nmpiexec: rank {victim} was killed by signal 9 (Killed); the job goes on\n"
        );
        check(&format!("mpiexec --with-ft ulfm -n 4 $survive {victim}"), 0, &expected);
        check(&format!("mpiexec -disable-auto-cleanup -n 4 $survive {victim}"), 137, &expected);
    }
}

#[test]
fn survivors_agree_whenever_others_are_killed() {
    let script = "for seed in $(seq 8); do for hosts in a:6 a:3,b:1,c:2; do
            pretend --with-ft ulfm -hosts $hosts $deaths $seed 2>log | uniq -c | cut -c7 || cat log
        done; done | uniq";
    check(script, 0, "3\n");
}

#[test]
fn hydra_s_list_of_the_dead_is_read() {
    if has_tool("mpiexec.hydra") {
        let script = "TUTTI_FAULT_TOLERANCE=on mpiexec.hydra -disable-auto-cleanup -iface lo -hosts 127.0.0.1 -n 3 \
            $deaths 1 exit >log 2>&1; grep rounds log | uniq -c | cut -c7";
        check(script, 0, "2\n");
    }
}
