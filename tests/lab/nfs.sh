# Inside the emulated machine: serves one folder by NFS 4.1, and mounts it at /run/nfs/a and /run/nfs/b. Each mount has
# its own cache, as two hosts would. $guest is the folder that `fetch` has filled.

mkdir -p /run/nfs/{served,a,b} /var/lib/nfs/v4recovery
touch /var/lib/nfs/{etab,rmtab}
mount -t tmpfs served /run/nfs/served
mount -t nfsd nfsd /proc/fs/nfsd
echo 10 >/proc/fs/nfsd/nfsv4gracetime
(
    PATH=$guest/nfs/usr/sbin:$guest/nfs/sbin:$PATH
    export LD_LIBRARY_PATH=$guest/nfs/usr/lib/x86_64-linux-gnu
    exportfs -i -o rw,no_root_squash,no_subtree_check,insecure,fsid=0 127.0.0.1:/run/nfs/served
    rpc.mountd -N 3
    rpc.nfsd -N 3 -H 127.0.0.1 2
)
# If it is too late for this, the grace period is over.
echo Y >/proc/fs/nfsd/v4_end_grace || true
for host in a b; do
    mount -i -t nfs4 -o vers=4.1,nosharecache,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ "/run/nfs/$host"
done

# delegations 0|1: the server sees one client, so it recalls none from one mount for a change through the other.
# With none, the mounts behave as two hosts do.
delegations() {
    echo "$1" >/proc/sys/fs/leases-enable
}

# on_two_hosts RANKS_ON_B PROGRAM...: rank 0 is on host a.
on_two_hosts() {
    mpiexec -launcher fork -iface lo -hosts "a:1,b:$1" \
        -n 1 -env TMPDIR /run/nfs/a "${@:2}" : -n "$1" -env TMPDIR /run/nfs/b "${@:2}"
}
