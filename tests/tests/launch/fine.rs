//! Fine-grain ranks. The C tests run with them too.

use tutti_tests::{command, has_tool};

/// `build FILE FLAGS...` compiles a file of the repository into `./program`.
fn check(script: &str, status: i32, expected: &str) {
    let build = "build() { mpicc -Wall -Wextra -Werror -O1 -I $root/tests/c $root/\"$@\" -o program -lm; }\n";
    let mut bash = command("bash");
    bash.env("root", xtask::root());
    crate::check_with(bash, &[build, script].concat(), status, expected);
}

#[test]
fn each_rank_has_its_own_variables_arguments_and_exit() {
    let script = "for flags in '' '-no-pie -fno-pie' '-Wl,-z,now'; do
        build tests/fine/globals.c $flags && mpiexec -n 2 -nfg 2 ./program -x word | sort | xargs
    done
    mpiexec --check -n 1 -nfg 4 ./program -x word | sort | xargs";
    let line =
        "0 has gone 1 has gone 2 has gone 3 has gone goodbye from 0 goodbye from 1 goodbye from 2 goodbye from 3\n";
    check(script, 0, &line.repeat(4));
}

#[test]
fn cxx_ranks_have_their_own_objects_and_exceptions() {
    if has_tool("c++") {
        let script =
            "mpicxx -Wall -Wextra -Werror $root/tests/fine/objects.cpp && mpiexec -n 1 -nfg 4 ./a.out | sort | xargs";
        check(script, 0, "born:0=0 born:1=1 born:2=2 born:3=3\n");
    }
}

#[test]
fn fortran_ranks_have_their_own_variables_and_units() {
    if has_tool("gfortran") {
        let script = "mpifort -Wall -Wextra -Werror $root/tests/fine/units.f90 -o program
        mpiexec -n 2 -nfg 3 ./program | sort | xargs
        TUTTI_STACK_SIZE=1048576 mpiexec -n 1 -nfg 4 ./program deep 2>&1 | grep '^tutti'";
        let full = "tutti: rank 3: its stack of 1048576 bytes is full: raise TUTTI_STACK_SIZE\n";
        check(script, 139, &format!("done 0 done 1 done 2 done 3 done 4 done 5\n{full}"));
    }
}

/// Runs `./program` as six processes and as fine-grain ranks, and compares each rank's output and log. They have `lines`.
fn check_like_processes(build: &str, lines: usize) {
    let script = "
    echo shared >common
    outcome() {
        rm -f log*
        echo typed | mpiexec \"$@\" ./program 2>errors | sort -snk1,1 && sort errors && find . -name 'log*' | sort | xargs -r grep -H .
    }
    outcome -n 6 >coarse && wc -l <coarse && outcome -n 1 -nfg 6 | diff coarse - && outcome -n 2 -nfg 3 | diff coarse -";
    check(&[build, script].concat(), 0, &format!("{lines}\n"));
}

#[test]
fn ranks_have_their_own_state_in_the_c_library() {
    check_like_processes("build tests/fine/runtime.c", 211);
    check_like_processes("build tests/fine/runtime.c -fPIC -D_FILE_OFFSET_BITS=64", 211);
}

#[test]
fn ranks_have_their_own_cxx_streams_and_locale() {
    if has_tool("c++") {
        check_like_processes("mpicxx -Wall -Wextra -Werror $root/tests/fine/streams.cpp -o program", 15);
    }
}

#[test]
fn ranks_have_their_own_fortran_runtime() {
    if has_tool("gfortran") {
        check_like_processes("mpifort -Wall -Wextra -Werror $root/tests/fine/runtime.f90 -o program", 47);
        // Each copy of the library makes thread-specific keys, of which a process has only 1,024.
        let script = "mpifort -static-libgfortran $root/tests/fine/units.f90 && mpiexec -n 1 -nfg 600 ./a.out | wc -l";
        check(script, 0, "600\n");
    }
}

#[test]
fn ranks_have_their_own_variables_in_a_shared_library() {
    let build = "build tests/fine/library.c -DLIBRARY -shared -fPIC && mv program libown.so
    build tests/fine/library.c $PWD/libown.so";
    check_like_processes(build, 6);
}

#[test]
fn ranks_have_their_own_signals_and_alarms() {
    let script = "build tests/fine/signals.c && mpiexec -n 1 -nfg 4 ./program && mpiexec -n 1 -nfg 4 ./program die";
    check(script, 138, "mpiexec: the process of ranks 0-3 was killed by signal 10 (User defined signal 1)\n");
}

#[test]
fn a_program_for_fg_mpi_maps_ranks_to_functions() {
    let script =
        "build tests/fine/mapped.c && mpiexec -n 2 -nfg 50 ./program 50 && mpiexec -n 3 ./program 1 && ./program 1";
    check(script, 0, "100 ranks add up to 4950\n3 ranks add up to 3\n1 ranks add up to 0\n");
}

#[test]
fn thousands_of_ranks_work_on_one_host_or_two() {
    let script = "build bench/fine.c
    for hosts in a:3 a:2,b:1; do pretend -hosts $hosts -nfg 2000 ./program | cut -d: -f1; done";
    check(script, 0, "6000 ranks\n6000 ranks\n");
}

#[test]
fn heat_gives_the_answer_of_as_many_processes() {
    let script = "build examples/heat.c
    mpiexec -n 12 ./program | tee coarse | wc -l && mpiexec -n 2 -nfg 6 ./program | diff - coarse";
    check(script, 0, "1\n");
}

#[test]
fn each_rank_is_in_the_trace() {
    let script = "build bench/fine.c && mpiexec --trace t.json -n 2 -nfg 3 ./program >/dev/null 2>&1
    tutti report t.json | awk '$NF == \"MPI_Comm_split\" { print $1 }'";
    check(script, 0, "6\n");
}

const PROCESS: &str = "mpiexec: the process of ranks 4-7";

fn check_trouble(trouble: &str, status: i32, expected: &str) {
    let run = "TUTTI_STACK_SIZE=262144 mpiexec -n 2 -nfg 4 ./program";
    check(&format!("build tests/fine/trouble.c && {run} {trouble} 2>&1"), status, expected);
}

#[test]
fn a_full_stack_is_reported_with_its_rank() {
    let full = "tutti: rank 5: its stack of 262144 bytes is full: raise TUTTI_STACK_SIZE";
    check_trouble("overflow", 139, &format!("{full}\n{PROCESS} was killed by signal 11 (Segmentation fault)\n"));
    check_trouble("array", 139, &format!("{full}\n{PROCESS} was killed by signal 11 (Segmentation fault)\n"));
}

#[test]
fn a_rank_that_fails_is_named() {
    let lines = |why, code| format!("tutti: rank 5: {why}\n{PROCESS} aborted the job with code {code}\n");
    check_trouble("exit", 3, &lines("exited with status 3 without calling MPI_Finalize", 3));
    check_trouble("abort", 4, &lines("MPI_Abort was called with error code 4", 4));
    check_trouble("status", 6, &format!("{PROCESS} exited with status 6\n"));
}

#[test]
fn a_deadlock_shows_each_rank() {
    let lines = [
        "mpiexec: deadlock: every rank waits, and none can go on",
        "  rank 5: in MPI_Recv, waiting for a message from rank 2 with tag 9 on MPI_COMM_WORLD",
        "  ranks 0-4, 6-7: in MPI_Barrier, waiting for the other ranks to join collective number 1 on MPI_COMM_WORLD\n",
    ];
    check_trouble("receive", 1, &lines.join("\n"));
}

#[test]
fn what_cannot_work_is_refused_with_a_remedy() {
    let threads = "a fine-grain rank cannot wait while its threads run: join them first, or leave out -nfg";
    check_trouble("thread", 1, &format!("tutti: rank 5: {threads}\n{PROCESS} aborted the job with code 1\n"));
    let exec = "a fine-grain rank cannot replace the process that it shares: fork first, or leave out -nfg";
    check_trouble("exec", 1, &format!("tutti: rank 5: {exec}\n{PROCESS} aborted the job with code 1\n"));
    let script = "build tests/fine/trouble.c
    mpiexec -n 1 -nfg 6 ./program spawn 2>&1 | grep -o 'fine-grain.*-nfg'
    TUTTI_NFG=2 ./program 2>&1 | grep -o 'build it with.*-nfg'
    echo 'int MPI_Finalize(void), state[99]; int end(void) { return MPI_Finalize(); }' | mpicc -shared -fPIC -xc - -o libown.so
    build tests/fine/trouble.c -Wl,--no-as-needed $PWD/libown.so
    mpiexec -n 1 -nfg 2 ./program 2>&1 | grep -o 'libown.so.*'
    echo 'void *__libc_malloc(unsigned long); void *malloc(unsigned long n) { return __libc_malloc(n); }' |
        mpicc -c -xc - -o own.o
    build tests/fine/trouble.c $PWD/own.o
    mpiexec -n 1 -nfg 2 ./program 2>&1 | grep -o 'it has its own.*'";
    let refusals = "fine-grain ranks cannot spawn or meet other jobs: leave out -nfg
build it with mpicc or mpifort, or leave out -nfg
libown.so calls MPI and has variables, which all the ranks of a process would share; link that library statically, \
or leave out -nfg
it has its own malloc, whose state all must share; link that as a shared library\n";
    check(script, 1, refusals);
}
