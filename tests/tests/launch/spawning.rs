//! Spawned jobs and published names: under our launcher, under Hydra, and from a job of one.

const TWO_PROGRAMS: &str = "0 of 3, app Some(0), universe None\n1 of 3, app Some(0), universe None\n\
                            2 of 3, app Some(1), universe None\n";
const NAME_LIFE: &str = "found: false\npublished: true\npublished: false\nfound: true\nunpublished: true\n\
                         unpublished: false\nfound: false\n";

scripts! {
    children_form_a_world: r#"child="$member child ring report finalize"
        for launcher in 'mpiexec -n 2' 'pretend -hosts a,b' env; do
            $launcher $member "0:spawn=2 $child : 1 $child" finalize | sort
        done"# => 0, &TWO_PROGRAMS.repeat(3);
    children_under_hydra ["mpiexec.hydra"]: r#"child="$member child ring report finalize"
        mpiexec.hydra -iface lo -hosts 127.0.0.1 $member "spawn=2 $child : 1 $child" finalize | sort"#
        => 0, TWO_PROGRAMS;
    info_keys: r#"mkdir bin work; cp $member bin/child; echo inside >work/file
        pretend -hosts a,b $member '0:spawn=1 wdir=work path=bin host=c child sh=cat~file;echo~$PMI_HOSTNAME finalize' \
            finalize
        mpiexec $member 'spawn=1 host=elsewhere true' finalize"# => 0, "inside\nc\n\
        refused: this job runs on one machine; to spawn on 'elsewhere', give that host to mpiexec -hosts\n";
    arguments_of_any_kind_and_length: r#"long=$(printf '%%%.0s' {1..100000})
        mpiexec $member "spawn=1 $member sh=echo~'a=b"$'\n'"$long' finalize" finalize | cmp - <(echo a=b; echo $long)"#
        => 0, "";
    grandchildren_are_tagged: r#"mpiexec -l $member "spawn=1 $member spawn=1~$member~sh=echo~finalize finalize" finalize"#
        => 0, "[2.0] \n";
    missing_program_is_the_parents_matter: r#"for launcher in mpiexec 'pretend -n 1 -hosts a,b,c' env; do
            $launcher $member 'spawn=1 sleep 600 : 1 ./absent' "spawn=1 $member finalize" finalize || exit
        done"# => 0, "\
        refused: cannot run './absent': No such file or directory (os error 2)\n\
        refused: on host c: cannot run './absent': No such file or directory (os error 2)\n\
        refused: cannot run './absent': No such file or directory (os error 2)\n";
    unreachable_host_is_the_parents_matter: "mpiexec -launcher-exec false -n 1 -hosts localhost,b \
        $member 'spawn=1 true' finalize" => 0, "refused: cannot reach host b: the connection closed\n";
    death_of_a_child_ends_the_job: r#"mpiexec $member "spawn=2 $member 1:exit=3 fence" 'sh=sleep 600'"#
        => 3, "mpiexec: rank 1 of spawned job 1 exited with status 3\n";
    child_that_never_joins_ends_the_job: "mpiexec $member 'spawn=1 true' 'sh=sleep 600'"
        => 1, "mpiexec: rank 0 of spawned job 1 exited while the others wait for it to call MPI_Init\n";
    death_of_a_child_ends_a_job_of_one: r#"{ $member "spawn=1 $member exit=3" 'sh=sleep 600' 2>errors; } 2>&-
        echo $?; cat errors"# => 0, "143\nmpiexec: rank 0 of spawned job 1 exited with status 3\n";
    children_end_with_a_job_of_one: r#"$member "spawn=1 $member sh=echo~\$PPID>pid;sleep~600" \
            'sh=until [ -s pid ]; do sleep 0.02; done' exit=0 2>errors
        await gone $(<pid); await test -s errors; cat errors"#
        => 0, "mpiexec: rank 0 exited without calling MPI_Finalize\n";
    a_thousand_spawns_leak_no_descriptor: r#"ulimit -n 200; steps=()
        for _ in {1..1000}; do steps+=("spawn=1 $member child report finalize"); done
        mpiexec $member "${steps[@]}" finalize | uniq -c"# => 0, "   1000 0 of 1, app Some(0), universe None\n";

    names: "for launcher in mpiexec env; do
            $launcher $member {lookup,publish,publish,lookup,unpublish,unpublish,lookup}='a b' finalize
        done" => 0, &NAME_LIFE.repeat(2);
    names_under_hydra ["mpiexec.hydra"]: "mpiexec.hydra -iface lo -hosts 127.0.0.1 \
        $member {lookup,publish,publish,lookup,unpublish,unpublish,lookup}='a b' finalize" => 0, NAME_LIFE;
    names_reach_other_worlds: r#"pretend -n 1 -hosts a,b $member publish=x "spawn=1 $member lookup=x finalize" finalize | sort"#
        => 0, "found: true\npublished: true\n";
}
