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

#[test]
fn each_mistake_is_found_and_the_nearest_correct_program_passes() {
    let program = compile(&xtask::root().join("tests/clients/near_misses.c"));
    for (how, words) in [
        ("bcast-type", "gives MPI_"),
        ("reduce-type", "gives MPI_"),
        ("gather-type", "rank 2 gives MPI_FLOAT, where rank 0 has MPI_INT"),
        ("scatterv-type", "rank 0 gives MPI_INT, where rank 2 has MPI_FLOAT"),
        ("allgather-type", "rank 2 gives MPI_FLOAT, where rank"),
        ("alltoall-type", "gives MPI_"),
        ("neighbor-type", "rank 2 gives MPI_FLOAT, where rank 1 has MPI_INT"),
        ("v-form", "calls MPI_Alltoallv"),
        ("logical-op", "op is MPI_LOR, which the standard does not define for MPI_FLOAT"),
        ("sum-of-text", "op is MPI_SUM, which the standard does not define for MPI_CHAR"),
        ("touched-early", "MPI_Wait: a buffer of a nonblocking collective was changed"),
        ("touched-late", "MPI_Wait: a buffer of a nonblocking collective was changed"),
        ("bsend-type", "rank 0 sent MPI_FLOAT with tag 0, but the receive is of MPI_INT"),
        ("mrecv-type", "rank 0 sent MPI_FLOAT with tag 0, but the receive is of MPI_INT"),
        ("win-type", "MPI_Get: the origin is made of MPI_FLOAT, but the target of MPI_INT"),
        ("win-op", "MPI_Accumulate: op is MPI_LAND, which the standard does not define for MPI_FLOAT"),
        ("win-touched", "MPI_Win_fence: a buffer of an operation on rank 0 was changed"),
        ("win-request", "MPI_Win_unlock: a buffer of an operation on rank 0 was changed"),
        ("win-two-origins", "rank 0 puts and rank 1 puts byte 12 of the window of rank 0"),
        ("win-put-and-sum", "rank 0 puts and rank 1 accumulates byte 0"),
        ("win-one-origin", "MPI_Win_unlock: rank 1 gets and rank 1 puts byte 8"),
        ("win-lock", "MPI_Win_lock: operations have been issued since the last fence"),
        ("win-free", "MPI_Win_free: operations have been issued since the last fence"),
        ("win-noprecede", "assert has MPI_MODE_NOPRECEDE, but this rank has issued operations"),
        ("win-nosucceed", "assert has MPI_MODE_NOSUCCEED on some ranks"),
        ("win-noput", "the last fence had MPI_MODE_NOPUT, but rank 1 has since written"),
    ] {
        let job = |hosts, fault: &[&str]| {
            run(command("mpiexec")
                .args(["--check", "-launcher", "fork", "-hosts", hosts])
                .arg(&program)
                .arg(how)
                .args(fault))
        };
        let wrong = job("a:3", &["wrong"]);
        assert!(wrong.status == 1 && wrong.stderr.contains(words), "{how}: {wrong}");
        for right in ["a:3", "a:17,b:2"].map(|hosts| job(hosts, &[])) {
            assert!(right.status == 0 && right.stderr.is_empty(), "{how}: {right}");
        }
    }
}
