//! Jobs on three hosts made of network namespaces, under a real `sshd` and a real Slurm. See `tests/cluster`.

use std::path::PathBuf;
use std::sync::LazyLock;

use tutti_tests::{command, compile, has_tool, run, skip};

const NAMESPACES: [&str; 7] = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"];
const SSHD: Service = Service { script: "sshd.sh", tools: &["sshd", "ssh", "ssh-keygen"] };
const SLURM: Service = Service { script: "slurm.sh", tools: &["munged", "slurmctld", "slurmd", "srun"] };

/// An MPI program that checks its own results and prints nothing.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/c/collectives.c")));

struct Service {
    script: &'static str,
    tools: &'static [&'static str],
}

/// Runs a script on the front host, which must succeed and print just `expected`.
fn check(service: &Service, script: &str, expected: &str) {
    if !["unshare", "ip"].iter().chain(service.tools).all(|tool| has_tool(tool)) {
        return;
    }
    if run(command("unshare").args(NAMESPACES).args(["ip", "link", "add", "type", "veth"])).status != 0 {
        return skip("root, to make namespaces");
    }
    let mut unshare = command("unshare");
    unshare.args(NAMESPACES).env("cluster", xtask::root().join("tests/cluster")).env("program", &*PROGRAM).arg("bash");
    let script = format!(r#"set -e; . "$cluster/network.sh"; . "$cluster/{}"; {script}"#, service.script);
    crate::check_with(unshare, &script, 0, expected);
}

#[test]
fn ssh_starts_a_job() {
    let script =
        "echo typed | mpiexec -l -hosts one:2,two,three $member ring 0:nodes 'sh=hostname; cat' finalize | sort
        mpiexec -hosts one:2,two,three $program";
    check(&SSHD, script, "[0] [0, 0, 1, 2] on several machines\n[0] one\n[0] typed\n[1] one\n[2] two\n[3] three\n");
}

#[test]
fn hydra_starts_a_job() {
    if has_tool("mpiexec.hydra") {
        let script = "hydra() { mpiexec.hydra -launcher-exec /run/ssh/ssh -hosts one:2,two,three -n 5 \"$@\"; }
            hydra $member 0:nodes finalize; hydra $program";
        check(&SSHD, script, "[0, 0, 1, 2, 0] on several machines\n");
    }
}

#[test]
fn a_cut_link_ends_the_job_on_both_sides() {
    let script = "mpiexec -hosts one,two,three --host-timeout 10 sh -c 'echo $$ >$(hostname); exec sleep 600' &
        await test -s one -a -s two -a -s three; cut_off two
        wait $! || echo $?; await gone $(cat one two three)";
    check(&SSHD, script, "1\nmpiexec: lost host two: no answer for 10 s\n");
}

#[test]
fn an_allocation_gives_the_hosts() {
    let script = "head -c 3000000 /dev/urandom >sent
        salloc --quiet -n 6 mpiexec $member ring sh=hostname finalize | sort | xargs
        salloc --quiet -n 6 mpiexec $program
        salloc --quiet -n 6 mpiexec cat <sent | cmp - sent";
    check(&SLURM, script, "one one three three two two\n");
}

#[test]
fn one_step_gives_each_host_its_gpus() {
    let script = r#"cat >job <<'END'
#!/bin/sh
mpiexec sh -c 'echo $(hostname)=$SLURMD_NODENAME/$SLURM_STEP_ID/$CUDA_VISIBLE_DEVICES' | sort -u | xargs
mpiexec "$@"
END
        batch() { sbatch --quiet --wait --output=out "$@" || true; cat out; }
        for flags in '-N3 -n6 --gpus=6' '--ntasks-per-gpu=1 --gres=gpu:2 -N3' '-N3 -n6 --gpus-per-task=1'; do
            SLURM_EXACT=1 batch $flags job $program
        done
        batch -N3 -n6 --gpus=6 job -n 3 -genv CUDA_VISIBLE_DEVICES 7 printenv CUDA_VISIBLE_DEVICES | tail -3 | xargs
        batch -N3 -n6 --gpus=5 job true | grep -c 'hosts differ in their GPUs'
        sbatch --quiet -w two -n1 --gres=gpu:1 --wrap 'touch held; sleep 100'; await test -e held
        batch -N2 -w one,two -n2 --gres=gpu:1 job true"#;
    let whole = "one=one/0/0,1 three=three/0/0,1 two=two/0/0,1\n".repeat(3);
    check(&SLURM, script, &(whole + "7 7 7\n2\none=one/0/0 two=two/0/1\n"));
}

#[test]
fn a_step_that_cannot_start_is_named() {
    let script = "salloc --quiet -N1 -w one mpiexec -hosts one,two true 2>&1 | head -1 || true";
    check(&SLURM, script, "mpiexec: cannot reach host one: srun has ended\n");
}

#[test]
fn srun_starts_a_job() {
    let script = "for kind in pmi2 pmix; do
            srun -Q --mpi=$kind -n 6 -m cyclic $member ring 0:nodes finalize
            srun -Q --mpi=$kind -n 5 $program
        done
        srun -Q --mpi=pmi2 $member {publish,publish,lookup,unpublish,unpublish}=name finalize | xargs";
    let names = "published: true published: false found: true unpublished: true unpublished: false\n";
    check(&SLURM, script, &("[0, 1, 2, 0, 1, 2] on several machines\n".repeat(2) + names));
}

#[test]
fn srun_starts_and_ends_a_job_of_rust_and_c() {
    let script = format!(
        "printf '0,3-4 %s\n1-2 %s\n' {rust:?} {c:?} >programs
        for kind in pmi2 pmix; do
            srun -Q --mpi=$kind -n 5 --multi-prog programs
            if srun -Q --mpi=$kind -n 5 {rust:?} panic 2>errors; then exit 1; fi
            grep '^tutti: rank 4' errors
        done",
        rust = crate::rust::RUST,
        c = *crate::rust::C,
    );
    check(&SLURM, &script, &"tutti: rank 4: panicked, which ends the job\n".repeat(2));
}
