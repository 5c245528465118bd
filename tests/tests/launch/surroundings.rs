//! What a job finds in place when it starts: limits on resources, the buffering of its output, and error handlers.

scripts! {
    small_files_and_address_spaces_are_enough: r#"mpicc -I "$project/../c" "$project/../clients/frugal.c" -o frugal
        (ulimit -f 0; ./frugal 4096 && mpiexec -n 3 ./frugal 4096) 2>&1 | cat
        (ulimit -f 1024 -v 1048576; mpiexec -n 128 ./frugal 16); echo $?"# => 0, "0\n";
    a_limit_that_is_too_low_is_named: r#"mpicc -I "$project/../c" "$project/../clients/frugal.c" -o frugal
        for files in unlimited 1024; do
            (ulimit -f $files -v 262144; mpiexec ./frugal 262144 2>errors); grep -o 'limited to 268435456 (ulimit -v)' errors
        done | uniq -c"# => 0, "      2 limited to 268435456 (ulimit -v)\n";
    chosen_buffering_is_kept ["stdbuf"]: r#"mpicc "$project/../clients/buffered.c" -o buffered
        for how in usual none full own; do echo "$how=$(mpiexec ./buffered $how | xargs)"; done
        for size in 0 4096; do echo "$size=$(mpiexec stdbuf -o$size ./buffered usual | xargs)"; done"#
        => 0, "usual=ab\nnone=ab c\nfull=\nown=\n0=ab c\n4096=\n";
    objects_use_the_handlers_that_they_report: r#"mpicc "$project/../clients/mistakes.c" -o mistakes
        for object in window copy; do mpiexec ./mistakes $object 2>errors; echo $? $(grep -om1 'MPI_[A-Z][a-z][a-z_]*' errors); done"#
        => 0, "1 MPI_Win_lock\n1 MPI_Send\n";
}
