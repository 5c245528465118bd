//! Runs the seeded random program of `tests/random` on several layouts. `MIX_SEED` gives them all another seed.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use tutti_tests::{command, compile, run};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/random")));

fn check(flags: &str, seed: u64, rounds: u32, threads: u32) {
    let seed = env::var("MIX_SEED").map_or(seed, |text| text.parse().expect("MIX_SEED is a number"));
    let arguments = [seed, rounds.into(), threads.into()].map(|number| number.to_string());
    println!("mpiexec {flags} {} {}", PROGRAM.display(), arguments.join(" "));
    let outcome = run(command("mpiexec").args(flags.split(' ')).arg(&*PROGRAM).args(arguments)).succeeded();
    assert_eq!(outcome.stdout, format!("seed {seed}: ok\n"));
}

/// Makes a test of each row: the flags of `mpiexec`, the seed, and how many rounds and threads to run.
macro_rules! layouts {
    ($($name:ident: $flags:literal, $seed:literal, $rounds:literal, $threads:literal;)*) => {
        $(#[test]
        fn $name() {
            check($flags, $seed, $rounds, $threads);
        })*
    };
}

layouts! {
    two_ranks: "-n 2", 1, 100, 1;
    five_ranks: "-n 5", 2, 60, 1;
    a_full_host: "-n 19", 3, 16, 1;
    pretend_hosts: "-n 6 -launcher fork -hosts a:3,b:1,c:2", 4, 40, 1;
    a_full_host_and_another: "-n 20 -launcher fork -hosts a:17,b:3", 5, 12, 1;
    two_pretend_sockets: "-n 18 -genv TUTTI_MACHINE 2x5x2", 6, 10, 1;
    threads: "-n 3", 7, 20, 3;
    fine_grain_ranks: "-n 2 -nfg 3", 8, 20, 1;
    spawned_ranks: "-n 2 -genv MIX_SPAWN 3", 9, 30, 1;
}
