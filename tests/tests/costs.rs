//! What the common calls cost with little data in the release build, by counts that do not depend on the clock.
//!
//! `callgrind_annotate` shows where a count has gone.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tutti_tests::{has_tool, run};

/// Enough for rings to wrap, and for credit to run out and come back.
const ROUNDS: u64 = 5000;
const ALLOCATOR: [&str; 5] = ["malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc"];

/// The release installation's launcher, and the program that is counted.
static JOB: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let (release, tests) = (xtask::target().join("release"), xtask::root().join("tests"));
    let (prefix, program) = (release.join("tutti"), release.join("counted"));
    xtask::install(&prefix, xtask::Profile::Release, true).expect("Tutti installs");
    let mut mpicc = Command::new(prefix.join("bin/mpicc"));
    mpicc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"]).arg(tests.join("c"));
    run(mpicc.arg(tests.join("clients/counted.c")).arg("-o").arg(&program)).succeeded();
    [prefix.join("bin/mpiexec"), program]
});

struct Cost {
    /// For one call.
    instructions: u64,
    allocations: u64,
    /// For all calls together.
    system_calls: u64,
    profile: PathBuf,
}

/// What a function of `counted.c` costs.
fn cost(function: &str) -> Cost {
    let [mpiexec, program] = &*JOB;
    let (profile, arguments) = (program.with_extension(function), [function, &ROUNDS.to_string()]);
    let mut job = Command::new(mpiexec);
    job.env_remove("LD_LIBRARY_PATH").args(["-n", "1"]).arg(program).args(arguments);
    job.args([":", "-n", "1", "valgrind", "--tool=callgrind", "--toggle-collect=counted"]);
    job.args(["--collect-systime=yes", "--compress-strings=no"]);
    run(job.arg(format!("--callgrind-out-file={}", profile.display())).arg(program).args(arguments)).succeeded();
    let text = fs::read_to_string(&profile).unwrap();
    let row = |label| text.lines().find_map(|line| line.strip_prefix(label)).unwrap().split_whitespace();
    // The row of totals leaves out the zeros at its end.
    let total = |event| {
        let column = row("events:").position(|name| name == event).unwrap();
        row("totals:").nth(column).map_or(0, |count| count.parse::<u64>().unwrap())
    };
    // A call is three rows: the function, how often it was called, and the instructions, which are 0 outside `counted`.
    let allocations = text.split("\ncfn=").filter_map(|call| {
        let [name, count, cost] = *Vec::from_iter(call.lines().take(3)) else { return None };
        let is_counted = ALLOCATOR.contains(&name) && cost.split(' ').nth(1).is_some_and(|count| count != "0");
        count.strip_prefix("calls=").filter(|_| is_counted)?.split(' ').next()?.parse::<u64>().ok()
    });
    let (instructions, allocations) = (total("Ir") / ROUNDS, allocations.sum::<u64>().div_ceil(ROUNDS));
    Cost { instructions, system_calls: total("sysCount"), allocations, profile }
}

/// Makes a test of each row: a function of `counted.c`, and the most instructions that it may take on x86-64.
macro_rules! budgets {
    ($($function:ident: $budget:literal;)*) => {
        $(#[test]
        fn $function() {
            within(stringify!($function), $budget);
        })*
    };
}

// Each is about a tenth above what was measured, which leaves room for another compiler.
budgets! {
    blocking_send: 245;
    blocking_receive: 335;
    nonblocking_send: 340;
    nonblocking_receive: 1010;
    persistent_send: 580;
    persistent_receive: 1010;
    sendrecv: 880;
    wait_all: 1350;
    wait_any: 1750;
    barrier: 250;
    bcast: 280;
    reduce: 540;
    allreduce: 550;
    reduce_scatter: 980;
    gather: 540;
    gatherv: 600;
    scatter: 360;
    scatterv: 370;
    allgather: 560;
    allgatherv: 620;
    alltoall: 810;
    alltoallv: 1030;
    neighbor_alltoall: 1830;
    empty_allreduce: 850;
    lock_put_unlock: 420;
}

fn within(function: &str, budget: u64) {
    if !has_tool("valgrind") {
        return;
    }
    let Cost { instructions, system_calls, allocations, profile } = cost(function);
    println!("{function}: {instructions} instructions; see {}", profile.display());
    assert!(instructions > 0, "nothing was counted");
    assert!(instructions <= budget || !cfg!(target_arch = "x86_64"), "the budget is {budget}");
    assert_eq!(system_calls, 0, "{function} makes system calls");
    assert_eq!(allocations, 0, "{function} allocates");
}

#[test]
fn an_allocation_and_a_system_call_would_be_seen() {
    if has_tool("valgrind") {
        let cost = cost("wasteful");
        assert_eq!((cost.allocations, cost.system_calls), (1, ROUNDS));
    }
}
