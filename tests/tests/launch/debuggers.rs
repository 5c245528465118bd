//! Ranks under gdb, and `mpiexec` under a debugger that knows MPIR.

scripts! {
    a_fatal_error_stops_in_gdb ["gdb"]: r#"mpicc -g $project/../clients/faulty.c
        printf 'run\nbacktrace\nkill\n' | mpiexec -n 2 --gdb 1 ./a.out error 2>&1 | grep -oE 'SIGTRAP|faulty.c:31'"#
        => 1, "SIGTRAP\nfaulty.c:31\n";
    ctrl_c_reaches_gdb_and_a_deadlock_there_is_left_alone ["gdb"]: r#"mpicc -g $project/../clients/faulty.c; mkfifo keys
        mpiexec -n 1 gdb -q --args ./a.out deadlock : -n 1 ./a.out deadlock <keys >log 2>&1 &
        exec 3>keys; echo run >&3
        stalled() { tutti status $! 2>&1 | grep -q 'a debugger is attached'; }; await stalled; sleep 2
        kill -INT $!; await grep -q SIGINT log; echo backtrace >&3; await grep -q faulty.c:40 log
        echo kill >&3; exec 3>&-; wait; grep -c 'mpiexec: deadlock' log"#
        => 1, "0\n";
    a_debugger_finds_the_ranks_by_mpir ["gdb"]: r#"cat >commands <<'END'
starti
set var MPIR_being_debugged = 1
break MPIR_Breakpoint
continue
printf "%d ranks, state %d, the last on %s\n", MPIR_proctable_size, MPIR_debug_state, MPIR_proctable[2].host_name
eval "shell grep -ao 'PMI_RANK=.' /proc/%d/environ; readlink /proc/%d/exe | grep -cx %s", MPIR_proctable[1].pid, MPIR_proctable[1].pid, MPIR_proctable[1].executable_name
kill
END
        mpicc $project/../clients/faulty.c
        gdb -q -batch -iex 'set language c' -x commands --args mpiexec -launcher fork -hosts a:2,b $PWD/a.out deadlock 2>&1 | grep -A2 ' ranks, '"#
        => 0, "3 ranks, state 1, the last on b\nPMI_RANK=1\n1\n";
}
