//! What the common calls cost with little data in the release build, by counts that do not depend on the clock.
//!
//! `callgrind_annotate` shows where a count has gone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tutti_tests::{has_tool, open_mpi, run, skip};

/// Enough for rings to wrap, and for credit to run out and come back.
const ROUNDS: u64 = 5000;
const ALLOCATOR: [&str; 5] = ["malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc"];

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = xtask::target().join("release/tutti");
    xtask::install(&prefix, xtask::Profile::Release, xtask::Scope::Whole).expect("Tutti installs");
    prefix
});

/// The program that is counted.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build(Command::new(PREFIX.join("bin/mpicc")), "counted"));

fn build(mut mpicc: Command, name: &str) -> PathBuf {
    let (tests, program) = (xtask::root().join("tests"), PREFIX.with_file_name(name));
    mpicc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"]).arg(tests.join("c"));
    run(mpicc.arg(tests.join("clients/counted.c")).arg("-o").arg(&program)).succeeded();
    program
}

struct Cost {
    /// For one call.
    instructions: u64,
    allocations: u64,
    /// For all calls together.
    system_calls: u64,
    profile: PathBuf,
}

/// What a function of `counted.c` costs.
fn cost(program: &Path, function: &str) -> Cost {
    let (profile, arguments) = (program.with_extension(function), [function, &ROUNDS.to_string()]);
    let mut job = Command::new(PREFIX.join("bin/mpiexec"));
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
    let Cost { instructions, system_calls, allocations, profile } = cost(&PROGRAM, function);
    println!("{function}: {instructions} instructions; see {}", profile.display());
    assert!(instructions > 0, "nothing was counted");
    assert!(instructions <= budget || !cfg!(target_arch = "x86_64"), "the budget is {budget}");
    assert_eq!(system_calls, 0, "{function} makes system calls");
    assert_eq!(allocations, 0, "{function} allocates");
}

#[test]
fn an_allocation_and_a_system_call_would_be_seen() {
    if has_tool("valgrind") {
        let cost = cost(&PROGRAM, "wasteful");
        // Callgrind counts the calls of the warm-up too, in any code that is later collected.
        assert_eq!((cost.allocations, cost.system_calls), (2, 2 * ROUNDS));
    }
}

#[test]
fn the_handles_of_open_mpi_add_less_than_a_tenth() {
    let Some(mpicc) = open_mpi::mpicc(5, &PREFIX.join("lib/open_mpi")) else { return skip(open_mpi::NEEDED) };
    if has_tool("valgrind") {
        let programs = [PROGRAM.with_file_name("counted_again"), build(mpicc, "counted_for_open_mpi")];
        // Other tests write the profiles of the first at the same time.
        fs::copy(&*PROGRAM, &programs[0]).unwrap();
        for function in ["blocking_send", "blocking_receive", "nonblocking_send", "nonblocking_receive", "allreduce"] {
            let [usual, translated] = programs.each_ref().map(|program| cost(program, function).instructions);
            println!("{function}: {translated} instructions for {usual}");
            assert!(translated * 10 <= usual * 11, "{function} takes {translated} instructions for {usual}");
        }
    }
}
