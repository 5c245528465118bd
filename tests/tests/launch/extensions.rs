//! Exact sums and the waits for event loops, from C.

scripts! {
    on_every_transport: "set -e; mpicc -Wall -Wextra -Werror -I$project/../c $project/../clients/extensions.c -lm
        for n in 1 2 3 17; do mpiexec -n $n ./a.out; done
        mpiexec -n 4 --reproducible ./a.out reproducible
        mpiexec -n 3 --reproducible --check ./a.out reproducible
        TUTTI_TRANSPORT=tcp mpiexec -n 3 ./a.out
        pretend -hosts a:3,b:1,c:2 --reproducible ./a.out reproducible
        mpiexec -n 2 -nfg 3 ./a.out" => 0, "";
    a_wait_with_a_limit_is_no_deadlock: "mpicc -I$project/../c $project/../clients/extensions.c -lm
        mpiexec -n 2 ./a.out patient" => 0, "";
    the_solver_prints_the_same_bits_on_any_layout: "set -e; mpicc -O2 $project/../../examples/conjugate_gradient.c -lm
        { for n in 1 2 3 7 17; do mpiexec -n $n ./a.out; done
          pretend -hosts a:3,b:1,c:2 ./a.out
          mpiexec -n 1 -nfg 500 ./a.out; } | uniq -c | grep -o '^ *7 \\|ok$' | xargs" => 0, "7 ok\n";
}
