//! Jobs on several hosts, which are pretend ones or are reached by a script in place of `ssh`.

scripts! {
    placement: r#"where() { pretend -l "$@" sh -c 'echo $PMI_HOSTNAME' | sort -V | cut -d' ' -f2 | xargs; }
        printf '# two racks\r\na:2\r\n\r\nb\tslots=1 # old\r\n' >file
        where -hosts a:3,b:1,c:2; where -hosts a,b -n 5; where -f file -n 4; where --hostfile file -ppn 3
        where -H a:3,b,c:2 --map-by node; where -host a,a,b --map-by ppr:2:node
        where -host a,b -n 1 printenv PMI_HOSTNAME : -host c:2 printenv PMI_HOSTNAME : -n 1
        SLURM_JOB_NODELIST=n[9-11] SLURM_TASKS_PER_NODE='2,1(x2)' where"# => 0, "\
        a a a b c c\na b a b a\na a b a\na a a b b b\na b c a c a\na a b b\na c c b\nn9 n9 n10 n11\n";
    ranks_know_their_nodes: "pretend -hosts a:3,b:1,c:2 -n 7 $member ring 6:nodes finalize
        pretend -hosts a,b -n 3 sh -c 'echo $PMI_RANK $MPI_LOCALRANKID $MPI_LOCALNRANKS' | sort"
        => 0, "[0, 0, 0, 1, 2, 2, 0] on one machine\n0 0 2\n1 0 1\n2 1 2\n";
    placement_too_long_for_a_mapping: "pretend -hosts $(printf 'a,b,a,c,%.0s' {1..160})d $member 0:nodes finalize"
        => 0, &format!("[{}3] on one machine\n", "0, 1, 0, 2, ".repeat(160));
    agents_form_a_tree: r#"pretend -hosts $(seq -s, 40) sh -c '$member ring finalize; cut -d" " -f4 /proc/$PPID/stat' |
        sort -u | wc -l"# => 0, "14\n";
    interface_is_passed_on: "pretend -hosts a -iface lo printenv TUTTI_IFACE" => 0, "lo\n";
    words_arrive_exactly_through_a_shell: r#"mkdir 'my bin' $'d\xff'; cp $prefix/bin/mpiexec 'my bin'; cd $'d\xff'
        echo 'echo Welcome; cd /; exec env -i sh -c "$2"' >ssh; export V=$'a "b"\n$c\xff'
        '../my bin/mpiexec' -launcher-exec 'sh ssh' -hosts a sh -c 'ls; printf "<%s>" "$V" "$@"' - "it's" '' '$(x) *' |
            tr '\377' !"# => 0, "ssh\n<a \"b\"\n$c!><it's><><$(x) *>";

    input_reaches_another_host: "head -c 10000000 /dev/urandom >sent
        cat sent | pretend -hosts a,b sh -c 'sleep 0.2; cat' | cmp - sent && yes | pretend -hosts a head -1; true"
        => 0, "y\n";
    lines_stay_whole_for_a_slow_reader: r#"lines='seq -f "$PMI_RANK %060.0f" 20000'
        pretend -hosts a:2,b:2 sh -c "$lines" | { sleep 0.5; cat; } >all
        for PMI_RANK in 0 1 2 3; do grep "^$PMI_RANK " all | cmp - <(eval "$lines"); done; wc -l <all"#
        => 0, "80000\n";
    reader_leaves: "pretend -hosts a,b yes | head -1" => 141, "y\n";
    stalled_reader_does_not_stop_the_timeout: "mkfifo stalled; exec 3<>stalled
        pretend -hosts a,b --timeout 0.5 yes >stalled" => 124, "mpiexec: the job timed out after 0.5 s\n";

    death_ends_every_host: "pretend -hosts a,b -n 1 sh -c 'echo $$ >pid; exec sleep 600' \
            : -n 1 bash -c 'await test -s pid; echo last words; kill -KILL $$'
        echo $?; gone $(<pid)" => 0, "last words\n137\nmpiexec: rank 1 was killed by signal 9 (Killed)\n";
    signals_reach_every_host: r#"mpiexec -launcher fork -hosts a,b \
            bash -c 'trap "echo cleaned up; exit" TERM; : >$PMI_RANK; sleep 600 & wait' &
        await test -e 0 -a -e 1; kill $!; wait $!"#
        => 143, "cleaned up\ncleaned up\nmpiexec: the job was ended by signal 15 (Terminated)\n";
    nothing_outlives_a_killed_launcher: "mpiexec -launcher fork -hosts a,b \
            sh -c 'sleep 600 & echo $$ $! $PPID >$PMI_RANK; wait' & disown
        await test -s 0 -a -s 1; kill -KILL $!; await gone $(cat 0 1)" => 0, "";
    suspension_is_no_silence: "set -m; mpiexec -launcher fork -hosts a --host-timeout 3 \
            bash -c 'touch ready; await test -e go' & set +m
        await test -e ready; { kill -TSTP $!; sleep 4; touch go; kill -CONT $!; await gone $!; wait $!; } 2>&-" => 0, "";
    missing_program: "pretend -hosts a,b sleep 600 : -host b ./absent"
        => 127, "mpiexec: on host b: cannot run './absent': No such file or directory (os error 2)\n";
    host_refuses: "echo 'echo no route to $1 >&2' >ssh; mpiexec -launcher-exec 'sh ssh' -hosts localhost,b sleep 600"
        => 1, "mpiexec: cannot reach host b: the connection closed\n  no route to b\n";
    host_never_answers: "echo 'sleep 600' >ssh; mpiexec -launcher-exec 'sh ssh' --host-timeout 1 -hosts a true"
        => 1, "mpiexec: cannot reach host a: no answer for 1 s\n";
    agent_dies: "pretend -hosts a,b -n 1 sleep 600 : -n 1 sh -c 'sleep 0.2; kill -KILL $PPID; sleep 600'"
        => 1, "mpiexec: lost host b: the connection closed\n";
}
