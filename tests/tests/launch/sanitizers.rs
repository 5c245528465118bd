//! Tools that watch a program's memory find its faults, and nothing else.

scripts! {
    memcheck_sees_that_messages_define_their_bytes ["valgrind"]: "mpicc -g -I$project/../c $project/../clients/watched.c
        mpiexec -n 2 valgrind -q --error-exitcode=9 ./a.out fresh" => 0, "";
    the_address_sanitizer_sees_a_reduction_overrun: "mpicc -g -fsanitize=address -I$project/../c $project/../clients/watched.c
        mpiexec -n 2 setarch -R ./a.out threads
        mpiexec -n 2 setarch -R ./a.out overrun 2>&1 | grep -oE 'heap-buffer-overflow on|watched.c:36' | sort -u"
        => 1, "heap-buffer-overflow on\nwatched.c:36\n";
    the_thread_sanitizer_is_quiet: "mpicc -g -fsanitize=thread -I$project/../c $project/../clients/watched.c
        mpiexec -n 2 setarch -R ./a.out threads" => 0, "";
}
