//! Programs whose errors end the job or leave the library as an exception.

use tempfile::TempDir;
use tutti_tests::{command, compile, has_tool, run};

#[test]
fn a_fatal_error_names_the_rank_the_call_and_the_cause() {
    let program = compile(&xtask::root().join("tests/clients/mistakes.c"));
    for (mistake, status, line) in [
        ("early", 1, "tutti: MPI_Comm_rank: called before MPI_Init"),
        ("late", 1, "MPI_Barrier: called after MPI_Finalize"),
        ("dest", 1, "tutti: rank 1: MPI_Send: dest is 5"),
        ("abort", 42, "tutti: rank 1: MPI_Abort was called with error code 42"),
    ] {
        let outcome = run(command("mpiexec").args(["-n", "2"]).arg(&program).arg(mistake));
        assert!(outcome.status == status && outcome.stderr.contains(line), "{mistake}: {outcome}");
        assert!(!line.contains("rank 1") || outcome.stdout == "last words\n", "{mistake}: {outcome}");
    }
}

#[test]
fn an_exception_passes_through_the_library_and_a_profiler() {
    if !has_tool("c++") {
        return;
    }
    let (tests, folder) = (xtask::root().join("tests"), TempDir::new().unwrap());
    let program = folder.path().join("throwing");
    let mut mpicxx = command("mpicxx");
    mpicxx.args(["-Wall", "-Wextra", "-Werror", "-I"]).arg(tests.join("c"));
    run(mpicxx.arg(tests.join("clients/throwing.cpp")).arg("-o").arg(&program)).succeeded();
    run(&mut command(program)).succeeded();
}

#[test]
fn sessions_end_cleanly_under_hydra() {
    if !has_tool("mpiexec.hydra") {
        return;
    }
    let program = compile(&xtask::root().join("tests/c/sessions.c"));
    for world in [None, Some(("WITH_WORLD", "1")), Some(("WORLD_FIRST", "1"))] {
        let mut hydra = command("mpiexec.hydra");
        hydra.args(["-iface", "lo", "-hosts", "127.0.0.1", "-n", "3"]).envs(world);
        assert_eq!(run(hydra.arg(&program)).succeeded().stdout, "");
    }
}
