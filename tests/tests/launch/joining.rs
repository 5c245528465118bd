//! The PMI client against our launcher, Hydra, others and none.

const ALONE: &str = "0 of 1, app None, universe None\n";

scripts! {
    ranks_know_their_place: "mpiexec -usize 9 -n 2 $member ring report finalize : $member ring report finalize | sort"
        => 0, "0 of 3, app Some(0), universe Some(9)\n1 of 3, app Some(0), universe Some(9)\n\
               2 of 3, app Some(1), universe Some(9)\n";
    no_launcher: "$member ring report finalize" => 0, ALONE;
    through_a_wrapper: "mpiexec -n 3 sh -c 'exec 3>f 4>f 5>f; timeout 100 $member ring finalize; true'" => 0, "";
    two_programs_in_turn: "mpiexec -n 3 sh -c '$member fence finalize && $member ring finalize'" => 0, "";
    child_of_a_rank_is_alone: "mpiexec -n 2 $member '1:sh=$member ring report finalize' ring finalize" => 0, ALONE;
    nested_launcher: "mpiexec -n 2 $member '1:sh=mpiexec -n 3 $member ring 2:report finalize' ring finalize"
        => 0, "2 of 3, app Some(0), universe None\n";
    ten_jobs_at_once: "for _ in {1..10}; do mpiexec -n 4 $member ring finalize && echo ok & done | grep -c ok"
        => 0, "10\n";
    few_descriptors: "ulimit -n 256; mpiexec -n 64 $member ring finalize" => 0, "";
    many_ranks: "ulimit -Sn 256; mpiexec -n 300 $member ring '7:sh=ulimit -n' finalize" => 0, "256\n";
    no_temporary_folder: "TMPDIR=/absent mpiexec -n 2 $member ring finalize" => 0, "";

    hydra ["mpiexec.hydra"]: "mpiexec.hydra -iface lo -hosts 127.0.0.1 -n 3 $member ring finalize" => 0, "";
    hydra_by_port ["mpiexec.hydra"]: "mpiexec.hydra -iface lo -hosts 127.0.0.1 -pmi-port -n 3 $member ring finalize" => 0, "";
    hydra_hears_an_abort ["mpiexec.hydra"]: "mpiexec.hydra -iface lo -hosts 127.0.0.1 -n 2 $member 1:abort=7 fence &>log" => 7, "";

    foreign_launchers_are_refused: "for sign in OMPI_COMM_WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=2 PMI_SIZE=2; do
            env $sign $member report 2>&1 | sed 's/.*started by //; s/, which.*;/:/'
        done" => 99, "\
        Open MPI's mpiexec: start it with Tutti's mpiexec instead\n\
        Slurm's srun: give srun the flag --mpi=pmi2 or --mpi=pmix\n\
        an unknown launcher (it sets PMI_SIZE): start it with Tutti's mpiexec instead\n";
    one_foreign_task_may_run: "SLURM_STEP_NUM_TASKS=1 $member report" => 0, ALONE;
    lost_descriptor_is_refused: "for redirection in '9>&-' '9>file'; do
            PMI_FD=9 PMI_RANK=1 PMI_SIZE=2 sh -c \"$member report $redirection\" 2>&1 | cut -d: -f1
        done | uniq; cat file" => 0, "the launcher's connection (PMI_FD=9) did not reach this process\n";
}
