//! The launcher and the compiler wrappers, driven from a shell. Ranks are shell commands or the `member` program.

use std::process::Command;

use tutti_tests::{command, has_tool, run};

/// Shell functions for the scripts, which wait for a command to succeed, ask whether processes have ended, and
/// run a job on pretend hosts.
const PRELUDE: &str = r#"
set -o pipefail
await() { until "$@"; do sleep 0.02; done; }
gone() { for pid; do grep -qs '^State:.[^Z]' /proc/$pid/status && return 1; done; return 0; }
pretend() { mpiexec -launcher fork "$@"; }
export -f await gone
"#;

/// Runs a bash script, which must end with `status` and print just `expected`, output first and errors after.
fn check(tools: &[&str], script: &str, status: i32, expected: &str) {
    if tools.iter().all(|tool| has_tool(tool)) {
        check_with(command("bash"), script, status, expected);
    }
}

/// The same, given the command that starts bash.
fn check_with(mut bash: Command, script: &str, status: i32, expected: &str) {
    bash.env("member", env!("CARGO_BIN_EXE_member")).env("prefix", tutti_tests::prefix()).env("LC_ALL", "C");
    bash.env("project", xtask::root().join("tests/project"));
    let outcome = run(bash.arg("-c").arg([PRELUDE, script].concat()));
    // Places in the source come with process ids, so they count only in the tests that are about them.
    let is_place = |line: &&str| {
        ["at ", "in process ", "missing from ", "the communicator was ", "with the same "]
            .iter()
            .any(|start| line.starts_with(&format!("    {start}")))
    };
    let printed = outcome.stdout + &outcome.stderr;
    let is_kept = |line: &&str| expected.contains("    at ") || !is_place(line);
    assert_eq!(
        (outcome.status, &*String::from_iter(printed.split_inclusive('\n').filter(is_kept))),
        (status, expected)
    );
}

/// Makes a test of each row: `name [tools that it needs]: script => status, text;`.
macro_rules! scripts {
    ($($name:ident $([$($tool:literal),*])?: $script:literal => $status:literal, $expected:expr;)*) => {
        $(#[test]
        fn $name() {
            crate::check(&[$($($tool),*)?], $script, $status, $expected);
        })*
    };
}

mod builders;
mod checking;
mod cluster;
mod debuggers;
mod endings;
mod exits;
mod extensions;
mod fine;
mod flags;
mod foreign;
mod hosts;
mod job_scripts;
mod joining;
mod placement;
mod places;
mod rust;
mod sanitizers;
mod spawning;
mod streams;
mod surroundings;
mod trouble;
mod wrappers;
