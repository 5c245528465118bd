# Starts a Slurm cluster with its controller here and two CPUs and two pretend GPUs on every host.

mkdir /run/munge /run/slurm "${hosts[@]/#//run/slurm/}"
mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed 2>/run/munge/errors

export SLURM_CONF=/run/slurm/slurm.conf
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=front
StateSaveLocation=/run/slurm/state
SlurmctldLogFile=/run/slurm/front.log
SlurmdSpoolDir=/run/slurm/%h
SlurmdLogFile=/run/slurm/%h.log
SlurmdPidFile=/run/slurm/%h.pid
TmpFS=/run/slurm/%h
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
MessageTimeout=60
GresTypes=gpu
NodeName=one,two,three CPUs=2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END

# Nothing here uses control groups, and the plugin for version 1 starts without any.
echo CgroupPlugin=cgroup/v1 >/run/slurm/cgroup.conf

for number in 0 1; do mknod "/run/slurm/gpu$number" c 1 3; done
echo 'Name=gpu File=/run/slurm/gpu[0-1]' >/run/slurm/gres.conf

slurmctld
for host in "${hosts[@]}"; do
    on "$host" slurmd
done
all_idle() {
    [ "$(sinfo --noheader --format '%T %D')" = 'idle 3' ]
}
await all_idle
