//! Ranks that end from a handler, a destructor or a session, and spawned jobs that end before their parents.

use std::path::PathBuf;
use std::sync::LazyLock;

use tutti_tests::{command, compile};

static PROGRAMS: LazyLock<[PathBuf; 2]> =
    LazyLock::new(|| ["exits", "workers"].map(|name| compile(&xtask::root().join(format!("tests/clients/{name}.c")))));

fn check(script: &str, status: i32, expected: &str) {
    let mut bash = command("bash");
    bash.envs(["exits", "workers"].into_iter().zip(&*PROGRAMS));
    crate::check_with(bash, script, status, expected);
}

const ABORTED: &str =
    "tutti: rank 0: MPI_Abort was called with error code 7\nmpiexec: rank 0 aborted the job with code 7\n";

#[test]
fn a_session_leaves_any_way_to_end_open() {
    for how in ["atexit", "destructor", "session-last", "_exit"] {
        check(&format!("pretend -hosts a:2,b $exits {how}"), 0, &"done\n".repeat(3));
    }
    check("mpiexec -n 2 $exits atexit", 0, "done\ndone\n");
}

#[test]
fn each_program_that_a_rank_runs_in_turn_is_a_job_of_its_own() {
    let script = "pretend -hosts a:2,b sh -c '$exits session-last && $exits atexit && $exits session-last'";
    check(script, 0, &"done\n".repeat(9));
}

#[test]
fn ranks_that_would_take_different_steps_are_refused() {
    let script =
        "mpiexec $exits atexit : -env TUTTI_BCAST pipeline $exits atexit 2>&1 | grep -o 'all ranks need.*pipeline'";
    check(
        script,
        1,
        "all ranks need the same settings for collectives, but rank 0 has others than TUTTI_BCAST=pipeline\n",
    );
}

#[test]
fn an_abort_waits_for_no_lock() {
    check("mpiexec -n 2 $exits fault", 7, ABORTED);
    check("mpiexec -n 2 $exits reader", 7, &format!("last words{ABORTED}"));
}

#[test]
fn a_wait_that_a_timer_ends_is_no_deadlock() {
    check("mpiexec -n 3 $exits alarm & $exits alarm & mpiexec -n 2 $exits timer; wait", 0, &"done\n".repeat(6));
    check("mpiexec -n 2 $exits unhandled-alarm 2>&1 | grep -c deadlock", 1, "1\n");
}

#[test]
fn finalizing_delivers_what_was_sent_to_another_job() {
    let script =
        "for how in buffered freed; do for bytes in 100 1000000; do mpiexec $workers $how $bytes & done; done; wait";
    check(script, 0, &"done\n".repeat(4));
}

#[test]
fn a_worker_that_has_disconnected_fails_alone() {
    let news =
        |what| format!("mpiexec: rank 1 of spawned job 1 {what}; the jobs that it had disconnected from go on\n");
    check("mpiexec $workers exit", 3, &format!("done\n{}", news("exited with status 3")));
    let aborted =
        format!("done\ntutti: rank 1: MPI_Abort was called with error code 3\n{}", news("aborted the job with code 3"));
    check("pretend -n 1 -hosts a,b $workers abort", 3, &aborted);
    check("$workers abort", 0, &aborted);
}

#[test]
fn a_worker_that_is_still_connected_takes_its_parent_along() {
    check(
        "mpiexec $workers still-connected 2>log; echo $?; grep ^mpiexec log | tail -1",
        0,
        "3\nmpiexec: rank 1 of spawned job 1 aborted the job with code 3\n",
    );
}
