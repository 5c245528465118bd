//! What a small message costs in the release build, by counts that do not depend on the clock.
//!
//! `callgrind_annotate` shows where a count has gone.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tutti_tests::{has_tool, run};

/// Enough for rings to wrap, and for credit to run out and come back.
const ROUNDS: u64 = 5000;
const ALLOCATOR: [&str; 6] = ["malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc", "free"];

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
    /// For all calls together.
    system_calls: u64,
    allocates: bool,
    profile: PathBuf,
}

/// What a function of `counted.c` costs on each rank.
fn costs(function: &str) -> [Cost; 2] {
    let [mpiexec, program] = &*JOB;
    let profile = |rank: &str| program.with_extension(format!("{function}.{rank}"));
    let mut job = Command::new(mpiexec);
    job.env_remove("LD_LIBRARY_PATH").args(["-n", "2", "valgrind", "--tool=callgrind", "--toggle-collect=counted"]);
    job.args(["--collect-systime=yes", "--compress-strings=no"]);
    job.arg(format!("--callgrind-out-file={}", profile("%q{PMI_RANK}").display()));
    run(job.arg(program).args([function, &ROUNDS.to_string()])).succeeded();
    ["0", "1"].map(profile).map(|profile| {
        let text = fs::read_to_string(&profile).unwrap();
        let row = |label| text.lines().find_map(|line| line.strip_prefix(label)).unwrap().split_whitespace();
        // The row of totals leaves out the zeros at its end.
        let total = |event| {
            let column = row("events:").position(|name| name == event).unwrap();
            row("totals:").nth(column).map_or(0, |count| count.parse::<u64>().unwrap())
        };
        // Functions that ran outside `counted` are listed too, with no instructions in their rows.
        let was_counted = |row: &str| !row.contains('=') && row.split(' ').nth(1).is_some_and(|count| count != "0");
        let mut functions = text.split("\nfn=").filter_map(|part| part.split_once('\n'));
        let allocates = functions.any(|(name, rows)| {
            ALLOCATOR.contains(&name) && rows.lines().take_while(|row| !row.is_empty()).any(was_counted)
        });
        Cost { instructions: total("Ir") / ROUNDS, system_calls: total("sysCount"), allocates, profile }
    })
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
    nonblocking_receive: 1120;
}

fn within(function: &str, budget: u64) {
    if !has_tool("valgrind") {
        return;
    }
    for Cost { instructions, system_calls, allocates, profile } in costs(function) {
        println!("{function}: {instructions} instructions; see {}", profile.display());
        assert!(instructions > 0, "nothing was counted");
        assert!(instructions <= budget || !cfg!(target_arch = "x86_64"), "the budget is {budget}");
        assert_eq!(system_calls, 0, "{function} makes system calls");
        assert!(!allocates, "{function} allocates");
    }
}

#[test]
fn an_allocation_and_a_system_call_would_be_seen() {
    if has_tool("valgrind") {
        assert_eq!(costs("wasteful").map(|cost| (cost.allocates, cost.system_calls >= ROUNDS)), [(true, true); 2]);
    }
}
