package mpi;

import static mpi.Abi.*;

/** Who takes part in the collective calls of a communicator. {@code peers} counts the remote group if there is one. */
record Shape(int rank, int size, int peers, boolean isInter) {
    /** How many neighbours a process receives from and sends to. */
    record Degrees(int in, int out) {}

    static Shape of(Handle comm) throws MPIException {
        int size = Call.of("PMPI_Comm_size", comm).integer();
        boolean isInter = Call.of("PMPI_Comm_test_inter", comm).flag();
        int peers = isInter ? Call.of("PMPI_Comm_remote_size", comm).integer() : size;
        return new Shape(Call.of("PMPI_Comm_rank", comm).integer(), size, peers, isInter);
    }

    /** Whether this process has the root's buffer. */
    boolean isRoot(int root) {
        return root == (isInter ? MPI_ROOT : rank);
    }

    /** Whether it has a block of its own to give to the root or to get from it. */
    boolean isMember(int root) {
        return !isInter || root != MPI_ROOT && root != MPI_PROC_NULL;
    }

    /** Without a topology there are none, and the collective itself reports the mistake. */
    Degrees degrees(Handle comm) throws MPIException {
        int topology = Call.of("PMPI_Topo_test", comm).integer();
        if (topology == MPI_DIST_GRAPH) {
            long[] counts = Call.of("PMPI_Dist_graph_neighbors_count", comm).numbers(3);
            return new Degrees((int) counts[0], (int) counts[1]);
        }
        int both = switch (topology) {
            case MPI_CART -> 2 * Call.of("PMPI_Cartdim_get", comm).integer();
            case MPI_GRAPH -> Call.of("PMPI_Graph_neighbors_count", comm, rank).integer();
            default -> 0;
        };
        return new Degrees(both, both);
    }
}
