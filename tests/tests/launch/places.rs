//! What a report says of where in the program a rank has crashed, aborted or stalled.

/// `said FLAGS...` prints the report on rank 1 of `./a.out`, on host `north`, with no folders, addresses or process ids.
const SAID: &str = r#"said() {
        pretend -hosts south,north "$@" 2>&1 | sed -E 's|\(/[^:]*/|(|; s/\+0x[0-9a-f]+/+N/; s/process [0-9]+/process N/'
    }
    faulty=$project/../clients/faulty.c
"#;

fn check(tools: &[&str], script: &str, expected: &str) {
    crate::check(tools, &format!("{SAID}{script}; true"), 0, expected);
}

const KILLED: &str = "mpiexec: rank 1 was killed by signal 11 (Segmentation fault)\n";
const PROCESS: &str = "    in process N on north\n";

#[test]
fn a_crash_has_its_stack_with_or_without_debug_information() {
    let script = "for flags in '-g -O2' -O0 -s; do mpicc $flags $faulty; said ./a.out crash | head -3; done";
    let stacks = [
        "update (faulty.c:10)\n    at main (faulty.c:29)",
        "update (a.out+N)\n    at main (a.out+N)",
        "a function (a.out+N)\n    at a function (a.out+N)",
    ];
    check(&[], script, &String::from_iter(stacks.map(|stack| format!("{KILLED}    at {stack}\n"))));
}

#[test]
fn a_stack_that_overflows_is_shown_in_short() {
    let script = "mpicc -g $faulty; ulimit -s 1024; said ./a.out recurse | sed 's/c:1[0-9]/c/' | uniq -c | tr -s ' '";
    check(&[], script, &format!(" 1 {KILLED} 10 at recurse (faulty.c)\n 1 in process N on north\n"));
}

#[test]
fn an_error_in_a_shared_library_names_its_line() {
    let script =
        "mpicc -g -fPIC -shared $faulty -o libfaulty.so; cc -L. -lfaulty -Wl,-rpath,$PWD; said ./a.out error | tail -2";
    check(&[], script, &format!("    at main (faulty.c:31)\n{PROCESS}"));
}

#[test]
fn a_handler_of_the_program_keeps_its_signal() {
    check(&[], "mpicc -g $faulty; said ./a.out handle", "mpiexec: rank 1 exited with status 7\n");
}

#[test]
fn ranks_that_wait_on_different_lines_are_told_apart() {
    let script = "mpicc -g $faulty; said ./a.out deadlock | grep '^    at'";
    let lines = "    at main (faulty.c:40); rank 0 is process N on south\n    at main (faulty.c:32); rank 1 is process N on north\n";
    check(&[], script, lines);
}

#[test]
fn fortran_names_its_line() {
    let script = r"printf 'use mpi_f08\ncall MPI_Init()\ncall MPI_Abort(MPI_COMM_WORLD, 3)\nend\n' >a.f90
        mpifort -g a.f90; said -n 1 ./a.out | grep -o '(a.f90.*'";
    check(&["gfortran"], script, "(a.f90:3)\n");
}

#[test]
fn only_a_thread_that_can_wake_is_an_excuse() {
    let script = "mpicc -g $faulty; for pool in idle timed; do said --timeout 5 ./a.out $pool | head -1; done";
    check(
        &[],
        script,
        "mpiexec: deadlock: every rank waits, and none can go on\nmpiexec: the job timed out after 5 s\n",
    );
}

#[test]
fn a_crash_can_be_left_alone_and_is_a_signal_either_way() {
    let script = "mpicc -g $faulty; TUTTI_CRASH_STACK=off said ./a.out crash
        mpiexec -n 2 sh -c './a.out crash; echo status $?; kill $PPID' 2>&1 | grep -m1 status";
    check(&[], script, &format!("{KILLED}status 139\n"));
}

#[test]
fn a_deadlock_names_the_missing_ranks_and_where_the_communicator_was_made() {
    let script = "mpicc -g $faulty; said -n 4 ./a.out grid | grep -A3 'rank 1: in'";
    let expected = "  rank 1: in MPI_Barrier, waiting for the other ranks to join collective number 1 on the communicator of ranks 1, 3
    at main (faulty.c:38); rank 1 is process N on north
    missing from the collective: rank 3
    the communicator was made at main (faulty.c:37)\n";
    check(&[], script, expected);
}

#[test]
fn a_rank_outside_mpi_shows_its_stack_when_asked_and_at_the_timeout() {
    let script = r#"mpicc -g -O2 $faulty; pretend -hosts south,north sh -c './a.out spin; true' 2>log &
        await test -e spinning; launcher=$(cat /proc/$!/task/$!/children)
        tutti status --stacks $launcher | grep -o 'at [a-z]* (.*faulty.c:[0-9]*' | sed 's|(.*/|(|' | sort; kill $launcher; wait
        said --timeout 3 ./a.out spin | grep -A2 'rank 1: '"#;
    let expected = "at main (faulty.c:33\nat main (faulty.c:40\nat spin (faulty.c:22
  rank 1: running, or only just begun to wait\n    at spin (faulty.c:22); rank 1 is process N on north\n    at main (faulty.c:33)\n";
    check(&[], script, expected);
}
