//! `mpiexec --check`.

use std::path::PathBuf;
use std::sync::LazyLock;

use tutti_tests::{Outcome, command, compile, run};

static LUCKY: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/clients/lucky.c")));

fn checked(how: &str) -> Outcome {
    run(command("mpiexec").args(["--check", "-n", "2"]).arg(&*LUCKY).arg(how))
}

#[test]
fn each_kind_of_luck_is_found() {
    for (how, words) in [
        ("root", "calls MPI_Bcast, root 0, 4 bytes"),
        ("op", "calls MPI_Allreduce, MPI_MAX, 4 bytes"),
        ("type", "rank 1: MPI_Recv: rank 0 sent MPI_FLOAT with tag 0, but the receive is of MPI_INT"),
        ("buffering", "TUTTI_CHECK makes every send wait"),
        ("overlap", "rank 0: MPI_Irecv: the buffer overlaps that of a receive that is pending"),
        ("changed", "rank 0: MPI_Wait: the buffer of a send with tag 0 was changed before the send was complete"),
        ("request", "rank 0: MPI_Finalize: this rank still has 1 active request"),
        ("message", "rank 1: MPI_Finalize: this rank still has 1 unreceived message"),
    ] {
        let outcome = checked(how);
        assert!(outcome.status == 1 && outcome.stderr.contains(words), "{how}: {outcome}");
    }
}

#[test]
fn a_program_that_has_errors_returned_still_hears_of_unfinished_traffic() {
    assert_eq!(
        checked("request-returned").succeeded().stderr,
        "tutti: rank 0: warning: unfinished at MPI_Finalize: 1 active request\n"
    );
}

#[test]
fn a_right_program_hears_nothing_but_of_its_handles() {
    assert_eq!(checked("right").succeeded().stderr, "");
    assert_eq!(
        checked("handle").succeeded().stderr,
        "tutti: rank 0: warning: not freed at MPI_Finalize: 1 communicator\n"
    );
}
