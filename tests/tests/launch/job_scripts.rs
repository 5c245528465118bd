//! What job scripts for other MPIs count on: their files, variables, schedulers and wrappers.

scripts! {
    config_files_as_people_save_them: r#"
        printf -- '-genv A 1\n-n 2 sh -c "echo \\$A a"\n-n 1 \\\n  echo "b  c" d\n' >clean
        { printf '\xef\xbb\xbf# a job\n\n'; sed 's/^-n /\t-n\t/; 2s/$/ # two/' clean; } | sed 's/$/\r/' >saved
        for flags in '-configfile clean' '--app saved'; do mpiexec -l $flags | sort; done | sort | uniq -c"#
        => 0, "      2 [0] 1 a\n      2 [1] 1 a\n      2 [2] b  c d\n";
    rank_files_as_people_save_them: r#"export TUTTI_MACHINE=2x2x2
        printf '# ranks\r\n\r\nrank\t1 = +n0 slot=0:*\r\nrank 0=b  slot=1:1 # last\r\nrank 2=a slot=1-2' >ranks
        mpiexec --dry-run -hosts a,b --rankfile ranks true"# => 0, "\
        program 0: true\n\
        rank 0 on b: CPUs 6-7 [../..][../BB], program 0\n\
        rank 1 on a: CPUs 0-3 [BB/BB][../..], program 0\n\
        rank 2 on a: CPUs 2-5 [../BB][BB/..], program 0\n";
    bad_lines_are_named: r#"try() { printf -- "$2" >f; mpiexec $1 f true 2>&1 | sed 's/^mpiexec: //; s/ (see mpiexec --help)$//'; }
        try -configfile '# x\r\n\r\n-n x a\r\n'; try -configfile 'a\n"b\n'; try -configfile '\n'; try -configfile '--app f'
        try --rankfile 'rank 0=a slot=0\n\nrank 0=b slot=1'; try --rankfile 'rank 1=a slot=0'; try --rankfile '\n0 a'
        try -f 'a\nb binding=fast'; true"# => 0, "\
        -configfile FILE: 'f': line 3: -n N: 'x' is not a number from 1 to 2147483647\n\
        -configfile FILE: 'f': line 2: missing closing quote\n\
        -configfile FILE: 'f': it names no program\n\
        -configfile FILE: 'f': line 1: --app FILE: a config file cannot name another\n\
        'f': line 3: rank 0 has been placed already\n\
        'f': it has no line for rank 0\n\
        'f': line 2: it is not 'rank N=HOST slot=CPUS'\n\
        -f FILE: 'f': line 2: 'fast' is not none, hwthread, core, l1cache, l2cache, l3cache, numa, socket, rr or user:LIST\n";
    an_endless_file_is_refused: "mpiexec -f /dev/zero true"
        => 2, "mpiexec: -f FILE: '/dev/zero' is longer than 64 MiB (see mpiexec --help)\n";

    hosts_of_batch_systems: r#"printf 'a\na\nb\n' >nodes; printf 'a 2 q@a UNDEFINED\nb 1 q@b UNDEFINED\n' >queues
        for variable in PBS_NODEFILE=nodes HYDRA_HOST_FILE=nodes PE_HOSTFILE=queues 'LSB_MCPU_HOSTS=a 2 b 1' 'LSB_HOSTS=a a b'; do
            env "$variable" mpiexec -l -launcher fork printenv PMI_HOSTNAME | sort | xargs
        done | uniq -c; PBS_NODEFILE=nodes pretend -hosts c printenv PMI_HOSTNAME"# => 0, "      5 [0] a [1] a [2] b\nc\n";
    commands_of_batch_systems: r#"for name in rsh blaunch qrsh; do
            printf '#!/bin/bash\necho ${0##*/} "${@:1:$#-1}" >>calls; exec sh -c "${!#}"' >$name; chmod +x $name
        done
        for kind in rsh lsf sge; do PATH=$PWD:$PATH mpiexec -bootstrap $kind -hosts far true; done; cat calls"#
        => 0, "rsh far\nblaunch far\nqrsh -inherit far\n";
    launchers_that_offer_no_connection: "for name in PALS_RANKID ALPS_APP_PE; do env $name=0 $member 2>&1 | cut -d, -f1; done"
        => 99, "this program was started by HPE's PALS\nthis program was started by Cray's aprun\n";

    variables_of_other_launchers: r#"pretend -hosts a:2,b sh -c 'echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE \
        $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE $MV2_COMM_WORLD_LOCAL_RANK' | sort"#
        => 0, "0/3 0/2 0\n1/3 1/2 1\n2/3 0/1 0\n";
    variables_excluded: r#"export A1=1 A2=2 B=3; show='echo "$A1/$A2/$B"'
        mpiexec -genvexcl A1,B sh -c "$show"; mpiexec -genvnone -x 'A*' sh -c "$show"
        mpiexec --mca mca_base_env_list 'A1=4;B=5' sh -c "$show""# => 0, "/2/\n1/2/\n4/2/5\n";
    a_wrapper_may_close_the_connection: r#"pretend -hosts a:2,b bash -c 'exec {PMI_FD}>&-; $member ring report finalize' |
        cut -d, -f1 | sort"# => 0, "0 of 3\n1 of 3\n2 of 3\n";
    a_child_with_the_first_environment_is_alone: r#"echo 'exec {FIRST}>&-; PMI_FD=$FIRST $member report finalize' >child
        mpiexec -n 2 sh -c 'FIRST=$PMI_FD $member "sh=bash child" ring finalize' | cut -d, -f1"# => 0, "0 of 1\n0 of 1\n";
    a_script_needs_no_first_line: r#"echo 'echo $PMI_RANK "$1"' >job; chmod +x job; mpiexec -n 2 ./job 'a  b' | sort"#
        => 0, "0 a  b\n1 a  b\n";
    initial_error_handler: r#"mpicc "$project/../clients/handler.c" -o handler
        mpiexec ./handler; for name in abort return; do mpiexec -initial-errhandler mpi_errors_$name ./handler; done
        mpiexec ./handler mpi_errors_return"# => 0, "fatal\nabort\nreturn\nreturn\n";

    files_for_each_rank: r#"say='echo out$PMI_RANK; echo err$PMI_RANK >&2'; echo old >o.0.a
        pretend -hosts a,b -outfile-pattern o.%r.%h -errfile-pattern errors sh -c "$say"
        mpiexec -n 2 --output-filename d:nocopy sh -c "$say"; mpiexec --output file=f sh -c "$say" 2>&1 | sort
        grep -r . o.* d f.* | sort; sort errors"# => 0, "err0\nout0\n\
        d/1/rank.0/stderr:err0\nd/1/rank.0/stdout:out0\nd/1/rank.1/stderr:err1\nd/1/rank.1/stdout:out1\n\
        f.0.err:err0\nf.0.out:out0\no.0.a:out0\no.1.b:out1\nerr0\nerr1\n";
    a_job_that_cannot_start_keeps_older_output: "echo old >o; mpiexec -outfile o ./absent 2>/dev/null; cat o" => 0, "old\n";
    output_that_cannot_be_written: "mpiexec -outfile /dev/full echo a 2>&1 | grep -c 'No space left'" => 1, "1\n";
    labels_and_merged_streams: r#"pretend -hosts a -prepend-pattern '%h:%r%% ' --merge-stderr-to-stdout sh -c 'echo x >&2' 2>/dev/null
        mpiexec --timestamp-output -l echo y | tr 0-9 N"# => 0, "a:0% x\n[NNNN-NN-NNTNN:NN:NN.NNNZ] [N] y\n";
    another_reader: "for reader in 1 2 none; do echo in | pretend -l -hosts a:2,b --stdin $reader cat; done; true"
        => 0, "[1] in\n[2] in\n";
    every_status: "pretend -hosts a:2,b -print-all-exitcodes true" => 0, "mpiexec: Exit codes: [a] 0,0\nmpiexec: Exit codes: [b] 0\n";
    the_process_id_replaces_only_another: r#"echo 1 >pid; mpiexec --report-pid pid true & wait; [ $(<pid) = $! ] || exit
        echo text >program; mpiexec --report-pid program true; cat program"#
        => 0, "text\nmpiexec: cannot write the process id to 'program': it holds something else\n";
    soft_sizes: "mpiexec -n 8 -soft 2:10:4,1 printenv PMI_SIZE | uniq" => 0, "6\n";
    refused_flags_say_what_to_use: "mpiexec -membind local true"
        => 2, "mpiexec: -membind is not supported: start the program through numactl (see mpiexec --help)\n";

    time_to_save: r#"mpiexec bash -c 'trap "sleep 4; echo saved; exit" TERM; touch ready; sleep 600 & wait' &
        await test -e ready; kill $!; wait $!"# => 143, "saved\n\
        mpiexec: the ranks have 30 s to end (--grace); Ctrl-C twice ends them at once\n\
        mpiexec: the job was ended by signal 15 (Terminated)\n";
    that_time_has_an_end: r#"mpiexec --grace 0.1 sh -c 'trap "" TERM; touch ready; sleep 600' &
        await test -e ready; kill $!; wait $!"# => 143, "mpiexec: the job was ended by signal 15 (Terminated)\n";
    a_second_interrupt_ends_it: r#"env --default-signal=INT mpiexec --grace 600 bash -c \
            'trap "touch asked" INT; touch ready; while true; do sleep 0.02; done' 2>/dev/null &
        await test -e ready; kill -INT $!; await test -e asked; sleep 0.2; kill -INT $!; wait $!"# => 130, "";
}
