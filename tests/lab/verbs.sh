# Inside the emulated machine: makes a Soft-RoCE card, on an interface with nothing behind it. `on_verbs` is mpiexec over it.

ip link add roce up type dummy
ip address add 192.0.2.1/24 dev roce
rdma link add card type rxe netdev roce
ulimit -l unlimited

# Soft-RoCE's completion queues are short, and libfabric sizes them by the universe.
on_verbs() {
    TUTTI_TRANSPORT=ofi FI_PROVIDER=verbs FI_UNIVERSE_SIZE=16 mpiexec "$@"
}
