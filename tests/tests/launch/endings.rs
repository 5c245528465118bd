//! Each way for a job to end.

scripts! {
    rank_is_killed: "mpiexec -n 2 sleep 600 : sh -c 'echo last words; kill -KILL $$'"
        => 137, "last words\nmpiexec: rank 2 was killed by signal 9 (Killed)\n";
    rank_exits: "mpiexec -n 3 $member fence 1:exit=3 fence" => 3, "mpiexec: rank 1 exited with status 3\n";
    rank_skips_finalize: "mpiexec -n 3 $member fence 1:exit=0 fence"
        => 1, "mpiexec: rank 1 exited without calling MPI_Finalize\n";
    rank_never_joins: "mpiexec -n 2 $member fence : true"
        => 1, "mpiexec: rank 2 exited while the others wait for it to call MPI_Init\n";
    rank_aborts: "mpiexec -n 3 $member 2:abort=7 fence" => 7, "mpiexec: rank 2 aborted the job with code 7\n";
    abort_code_never_wraps_to_success: "mpiexec $member abort=256"
        => 1, "mpiexec: rank 0 aborted the job with code 256\n";
    rank_sends_junk: "mpiexec bash -c 'echo hello >&$PMI_FD; sleep 600'"
        => 1, "mpiexec: rank 0 sent a PMI request that is not supported: \"hello\"\n";
    rank_sends_an_endless_line: "mpiexec bash -c 'cat /dev/zero >&$PMI_FD 2>&-; sleep 600'"
        => 1, "mpiexec: rank 0 sent a PMI request that is not supported: \"(an endless line)\"\n";
    failure_after_finalize_spares_the_others: "mpiexec -n 2 $member fence finalize 1:exit=5 'sh=sleep 1; echo done'"
        => 5, "done\nmpiexec: rank 1 exited with status 5\n";
    status_is_never_lost: "for _ in {1..200}; do mpiexec -n 2 $member exit=3 2>/dev/null; echo $?; done | uniq"
        => 0, "3\n";
    deaf_rank_is_killed: r#"mpiexec sh -c 'trap "" TERM; touch deaf; sleep 600' : bash -c 'await test -e deaf; exit 4'"#
        => 4, "mpiexec: rank 1 exited with status 4\n";

    signals_are_passed_on: r#"cat >rank <<'END'
        trap 'touch heard' USR1
        trap 'echo cleaned up; exit' TERM
        touch ready; while :; do sleep 600 & wait; done 2>/dev/null
END
        mpiexec bash rank & await test -e ready
        kill -USR1 $!; await test -e heard
        kill -TERM $!; wait $!"# => 143, "cleaned up\nmpiexec: the job was ended by signal 15 (Terminated)\n";
    interrupt_leaves_no_process: "mpiexec sh -c 'echo $$ >pid; exec sleep 600' & await test -s pid
        kill -INT $!; wait $!; echo $?; gone $(<pid)" => 0, "130\nmpiexec: the job was ended by signal 2 (Interrupt)\n";
    nohup_is_respected: "nohup mpiexec bash -c 'touch ready; await test -e go' & await test -e ready
        kill -HUP $!; touch go; wait $!" => 0, "";
    suspending_reaches_the_ranks: "set -m; mpiexec --timeout 100 sh -c 'echo $$ >pid; exec sleep 600' 2>&- & set +m
        await test -s pid; in_state() { grep -q State:.$1 /proc/$(<pid)/status && grep -q State:.$1 /proc/$!/status; }
        { kill -TSTP $!; await in_state T; kill -CONT $!; await in_state S; kill $!; await gone $!; } 2>&-" => 0, "";
    nothing_outlives_a_killed_launcher: "mpiexec sh -c 'sleep 600 & echo $$ $! >0; wait' \
            : setsid sh -c 'echo $$ >1; exec sleep 600' & disown
        await test -s 0 -a -s 1; kill -KILL $!; await gone $(cat 0 1)" => 0, "";
    stray_child_does_not_hold_the_job: "mpiexec sh -c 'sleep 600 & echo $! >pid; printf end' && await gone $(<pid)"
        => 0, "end";
}
