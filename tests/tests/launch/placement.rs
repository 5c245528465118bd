//! Placement from the command line to the ranks. The table of other launchers' lines is a unit test of `mpiexec`.

scripts! {
    binding_when_asked: r#"cpus() { mpiexec "$@" grep Cpus_allowed: /proc/self/status; }
        [ "$(cpus --bind-to none)" = "$(grep Cpus_allowed: /proc/self/status)" ] || echo none binds
        mpiexec -bind-to hwthread nproc
        for unit in core socket numa; do cpus -n 3 --bind-to $unit | wc -l; done
        [ $(cpus -n $((2 * $(nproc))) -bind-to hwthread | sort -u | wc -l) = $(nproc) ]"# => 0, "1\n3\n3\n3\n";
    binding_on_a_pretend_machine: r#"TUTTI_MACHINE=2x4x1 mpiexec -n 2 --cpus-per-rank 3 sh -c 'echo $TUTTI_MACHINE $(nproc)' |
        sed "s/ $(nproc)$/ all/" | sort"# => 0, "2x4x1:0-2 all\n2x4x1:4-6 all\n";
    binding_unasked: r#"all=$(nproc)
        mpiexec -n $all nproc | sort -u
        [ $(mpiexec -n $((all + 1)) nproc | sort -u) = $all ] && [ $(mpiexec nproc) = $all ]"# => 0, "1\n";
    each_way_to_turn_it_off: r#"all=$(nproc)
        for variable in I_MPI_PIN=off MV2_ENABLE_AFFINITY=0 HYDRA_BINDING=none OMPI_MCA_hwloc_base_binding_policy=none; do
            env $variable mpiexec -n $all nproc
        done | sort -u | sed "s/^$all$/all/""# => 0, "all\n";
    each_host_reports_its_own: r#"printf 'a:2\nb binding=socket\n' >hosts
        TUTTI_MACHINE=2x2x1 pretend -f hosts -bind-to core --report-bindings true 2>&1 | sort"# => 0, "\
        mpiexec: rank 0 on a: CPUs 0 [B/.][./.]\n\
        mpiexec: rank 1 on a: CPUs 1 [./B][./.]\n\
        mpiexec: rank 2 on b: CPUs 0-1 [B/B][./.]\n";
    a_dry_run_starts_nothing: "mkdir d; mpiexec --dry-run -hosts a,b -bind-to none -genv A 'x y' touch made : -n 1 -wdir d true; ls"
        => 0, "\
        program 0: A='x y' touch made\n\
        program 1, in d: A='x y' true\n\
        rank 0 on a: not bound, program 0\n\
        rank 1 on b: not bound, program 0\n\
        rank 2 on a: not bound, program 1\n\
        d\n";
    hosts_in_turn: r#"export TUTTI_MACHINE=2x2x1
        for flags in '--map-by node' '--rank-by node' '--map-by node --rank-by slot' '--map-by socket:SPAN' \
            '--map-by ppr:1:socket' '-perhost 1' '--map-by slot:PE=2' '--map-by seq'; do
            mpiexec --dry-run -hosts a:4,b:4 -n 6 $flags --oversubscribe true | awk '/^rank/ { printf "%c", $4 } END { print "" }'
        done"# => 0, "ababab\nababaa\naaabbb\naabbaa\naabbaa\nababab\naabbaa\nababab\n";
    too_few_cores: "TUTTI_MACHINE=1x4x1 mpiexec -n 2 --cpus-per-rank 3 echo started" => 1,
        "mpiexec: cannot bind: there is no room for 2 x 3 cores on a host with 4; --oversubscribe lets ranks share them\n";
}
