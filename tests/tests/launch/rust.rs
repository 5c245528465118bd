//! Programs of `tutti-mpi` as processes: alone, beside ranks in C, and failing. The crate's own tests use threads.

use std::path::PathBuf;
use std::sync::LazyLock;

use tutti_tests::{command, compile, run};

pub const RUST: &str = env!("CARGO_BIN_EXE_rust_rank");
pub static C: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/clients/beside_rust.c")));

#[test]
fn rust_and_c_make_one_job() {
    let script = "set -e; $rust; rm ranks
        mpiexec -n 2 $rust : -n 2 $c
        mpiexec -n 1 $c : -n 3 $rust
        mpiexec --check -n 2 $rust : -n 2 $c
        pretend -hosts one:2,two:3 -n 1 $rust : -n 2 $c : -n 2 $rust";
    let mut bash = command("bash");
    bash.env("rust", RUST).env("c", &*C);
    crate::check_with(bash, script, 0, "");
}

#[test]
fn spawning_sessions_checks_and_a_deadlock_among_tasks() {
    let script = "set -e; mpiexec -n 1 $rust spawn | sort; mpiexec -n 3 $rust sessions
        mpiexec --check -n 1 $rust types; mpiexec -n 1 $rust mistyped
        ! mpiexec --check -n 1 $rust mistyped 2>said; grep -o 'sent MPI_DOUBLE' said
        ! mpiexec -n 2 $rust stuck 2>said; grep -o 'deadlock' said | uniq
        ! mpiexec -n 1 $rust abort 2>said; grep -m1 '^    at' said | grep -o rust_rank.rs";
    let mut bash = command("bash");
    bash.env("rust", RUST);
    crate::check_with(bash, script, 0, "1\n1\n2\n3\n3\n3\nsent MPI_DOUBLE\ndeadlock\nrust_rank.rs\n");
}

#[test]
fn a_rank_that_fails_ends_the_job() {
    for (way, status, message) in [
        ("panic", 101, "panicked, which ends the job"),
        ("error", 1, "send: dest is 99, but the communicator has 3 ranks"),
        ("abort", 7, "aborted the job with status 7"),
    ] {
        let outcome = run(command("mpiexec").args(["-n", "1"]).arg(&*C).args([":", "-n", "2", RUST, way]));
        assert!(
            outcome.status == status && outcome.stderr.contains(&format!("tutti: rank 2: {message}\n")),
            "{outcome}"
        );
    }
}

#[test]
fn the_heat_example_gives_the_answer_of_the_one_in_c() {
    xtask::run(xtask::cargo("build").args(["--quiet", "--package", "tutti-mpi", "--example", "heat"])).unwrap();
    // The other tests of the examples compile it in its usual place, at any time.
    let (rust, folder) = (xtask::target().join("debug/examples/heat"), tempfile::tempdir().unwrap());
    let c = folder.path().join("heat");
    run(command("mpicc").arg(xtask::root().join("examples/heat.c")).args(["-lm", "-o"]).arg(&c)).succeeded();
    for points in ["1", "50"] {
        // C pads an exponent to two digits.
        let expected = run(command(&c).arg(points)).succeeded().stdout.replace("e-0", "e-");
        assert!(expected.ends_with(": ok\n"), "{expected}");
        for ranks in ["1", "2", "4", "6"] {
            assert_eq!(run(command("mpiexec").args(["-n", ranks]).arg(&rust).arg(points)).succeeded().stdout, expected);
        }
    }
}
