//! Each flag, and bad command lines.

scripts! {
    counts: "mpiexec echo a; mpirun -np 2 echo b; mpiexec --n=3 echo c" => 0, "a\nb\nb\nc\nc\nc\n";
    several_programs: "mpiexec -l -n 2 echo a : echo b -n 5 | sort" => 0, "[0] a\n[1] a\n[2] b -n 5\n";
    arguments_arrive_exactly: r#"mpiexec -- printf '<%s>' 'a b' '' '$x"' a:b $'\xff' | tr '\377' '!'"#
        => 0, r#"<a b><><$x"><a:b><!>"#;
    variables: r#"export C=outer; show='echo $A $B $C'
        mpiexec --tag-output -genv A 1 -x B=2=2 -x C sh -c "$show" : -env A=3 -env C '4 5' sh -c "$show" | sort"#
        => 0, "[0] 1 2=2 outer\n[1] 3 2=2 4 5\n";
    variables_left_out: r#"export A=1 B=2
        for flags in -genvnone -envnone '-genvlist A' '-envlist B,Z' '-genvnone -x B' -genvall; do
            mpiexec $flags sh -c 'echo "$A/$B"'
        done"# => 0, "/\n/\n1/\n/2\n/2\n1/2\n";
    working_folder: "mkdir d; echo inside >d/f; cp /bin/cat here; cp /bin/cat d/there
        mpiexec -wdir d ./here f : -wdir d ./there f : -wd d there f" => 0, "inside\ninside\ninside\n";
    search_path: "mkdir d; cp /bin/echo d/say; mpiexec -path d say a; mpiexec -env PATH $PWD/d say b" => 0, "a\nb\n";
    ranks_in_each_process: "mpiexec -l printenv TUTTI_NFG : --nfg 01 printenv TUTTI_NFG | sort" => 0, "[0] 1\n[1] 1\n";
    this_host: "mpiexec -host localhost:2 echo a; mpiexec -H localhost -ppn 2 echo b" => 0, "a\na\nb\nb\n";
    flags_of_open_mpi: "mpiexec --oversubscribe --allow-run-as-root --use-hwthread-cpus --mca btl self echo a"
        => 0, "a\n";
    help_and_version: "mpiexec --help | grep -c -e '^  -bind-to '; mpiexec --version | cut -d' ' -f1" => 0, "1\nTutti\n";
    the_man_page_has_every_word_of_the_help ["man"]: r#"words() { tr -s ' \n' '\n' | sort -u; }
        MANWIDTH=999 man --warnings -M "$prefix/share/man" mpirun | words >page
        mpiexec --help | grep -v ':$' | words | comm -23 - page; grep -c -e '^-bind-to$' page"# => 0, "1\n";
    mistyped_flags: r#"for flag in --hostfiel -bindto=core --time -z; do mpiexec $flag true; done 2>&1 |
        sed 's/^mpiexec: unknown flag //; s/ (see mpiexec --help)$//'"# => 2, "\
        '--hostfiel'; did you mean --hostfile?\n\
        '-bindto'; did you mean -bind-to?\n\
        '--time'; did you mean --timeout?\n\
        '-z'\n";
    a_mistyped_setting_is_named_once: r#"mpicc "$project/name.c"; export TUTTI_HOME=. TUTTI_CC=cc TUTTI_REDUCE=auto
        TUTTI_TRANSPROT=tcp mpiexec -n 3 ./a.out; TUTTI_eager=1 ./a.out"# => 0, "Tutti 3\nTutti 1\n\
        tutti: TUTTI_TRANSPROT is not a setting; did you mean TUTTI_TRANSPORT?\n\
        tutti: TUTTI_eager is not a setting; did you mean TUTTI_EAGER_LIMIT?\n";

    timeout_flag: "mpiexec --timeout 0.1 -n 2 sleep 600" => 124, "mpiexec: the job timed out after 0.1 s\n";
    timeout_variable: "MPIEXEC_TIMEOUT=0.2 mpiexec sleep 600" => 124, "mpiexec: the job timed out after 0.2 s\n";
    timeout_of_zero_is_none: "MPIEXEC_TIMEOUT=0.01 mpiexec --timeout 0 sleep 0.1" => 0, "";

    bad_command_lines: r#"for line in '' '-n 2' 'true :' '--frob true' -n '-n 0 true' '-n two true' '-env =1 true' \
            '-l=1 true' '-bind-to rack true' '--timeout -1 true' '-host a/b true' '-nfg 0 true'; do
            mpiexec $line 2>&1 | sed 's/^mpiexec: //; s/ (see mpiexec --help)$//'; [ $? = 2 ] || exit
        done"# => 0, "\
        no program to run\n\
        no program to run\n\
        no program to run\n\
        unknown flag '--frob'\n\
        -n N: a value is missing\n\
        -n N: '0' is not a number from 1 to 2147483647\n\
        -n N: 'two' is not a number from 1 to 2147483647\n\
        -env NAME VALUE: the name is empty\n\
        -l takes no value\n\
        -bind-to UNIT[:N]: 'rack' is not none, hwthread, core, l1cache, l2cache, l3cache, numa, socket, rr or user:LIST\n\
        --timeout SECONDS: '-1' is not a number of seconds\n\
        -host HOST[:N],...: \"a/b\" is not a host's name\n\
        -nfg F: '0' is not a number from 1 to 2147483647\n";
    missing_program_starts_nothing: "mpiexec echo started : -n 8 ./absent"
        => 127, "mpiexec: cannot run './absent': No such file or directory (os error 2)\n";
    program_without_permission: "touch f; mpiexec -n 8 ./f"
        => 126, "mpiexec: cannot run './f': Permission denied (os error 13)\n";
    program_of_unknown_format: r"printf 'junk\0' >f; chmod +x f; mpiexec sleep 600 : -n 8 ./f"
        => 126, "mpiexec: cannot run './f': Exec format error (os error 8)\n";
    missing_folder: "mpiexec -wdir absent true"
        => 1, "mpiexec: cannot work in 'absent': No such file or directory (os error 2)\n";
    too_many_ranks: "ulimit -n 256; mpiexec -n 1000000 true"
        => 1, "mpiexec: 1000000 ranks need 3000024 open files, but the limit (ulimit -Hn) is 256\n";
}
