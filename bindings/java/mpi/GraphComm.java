package mpi;

import java.util.Arrays;

/** A communicator whose processes form a graph, which may be a distributed one. */
public final class GraphComm extends Intracomm {
    GraphComm(int handle) {
        super(handle);
    }

    @Override
    GraphComm sibling(int duplicate) {
        return new GraphComm(duplicate);
    }

    @Override
    public GraphComm clone() {
        return (GraphComm) super.clone();
    }

    @Override
    public GraphComm dup() throws MPIException {
        return (GraphComm) super.dup();
    }

    @Override
    public GraphComm iDup() throws MPIException {
        return (GraphComm) super.iDup();
    }

    @Override
    public GraphComm dupWithInfo(Info info) throws MPIException {
        return (GraphComm) super.dupWithInfo(info);
    }

    /** As many edges as {@code index} speaks of. */
    static int[] edgesOf(int[] index, int[] edges) throws MPIException {
        return Call.first(Arrays.stream(index).max().orElse(0), edges, "edges");
    }

    /** {@code MPI_Graph_get}. */
    public GraphParms getDims() throws MPIException {
        long[] counts = Call.of("MPI_Graphdims_get", this).numbers(2);
        int[] index = new int[(int) counts[0]], edges = new int[(int) counts[1]];
        Call.of("MPI_Graph_get", this, index.length, edges.length, new Call.Out(index), new Call.Out(edges)).run();
        return new GraphParms(index, edges);
    }

    /** {@code MPI_Graph_neighbors}. */
    public int[] getNeighbors(int rank) throws MPIException {
        int[] neighbors = new int[Call.of("MPI_Graph_neighbors_count", this, rank).integer()];
        Call.of("MPI_Graph_neighbors", this, rank, neighbors.length, new Call.Out(neighbors)).run();
        return neighbors;
    }

    /** {@code MPI_Dist_graph_neighbors}. */
    public DistGraphNeighbors getDistGraphNeighbors() throws MPIException {
        long[] counts = Call.of("MPI_Dist_graph_neighbors_count", this).numbers(3);
        int in = (int) counts[0], out = (int) counts[1];
        int[] sources = new int[in], sourceWeights = new int[in];
        int[] destinations = new int[out], destinationWeights = new int[out];
        Call.of("MPI_Dist_graph_neighbors", this, in, new Call.Out(sources), new Call.Out(sourceWeights), out,
                new Call.Out(destinations), new Call.Out(destinationWeights)).run();
        return new DistGraphNeighbors(sources, sourceWeights, destinations, destinationWeights, counts[2] != 0);
    }

    /** {@code MPI_Graph_map}. */
    public int map(int[] index, int[] edges) throws MPIException {
        return Call.of("MPI_Graph_map", this, index.length, index, edgesOf(index, edges)).integer();
    }
}
