package mpi;

import static mpi.Abi.*;

import java.nio.Buffer;
import java.util.Arrays;

/** A communicator of one group. */
public class Intracomm extends Comm {
    /** The value of C's {@code MPI_UNWEIGHTED}, which is a variable in this ABI. */
    private static final class Weights {
        static final long NONE = Native.view(Native.symbol("MPI_UNWEIGHTED"), 8).getLong();
    }

    Intracomm(int handle) {
        super(handle);
    }

    @Override
    Intracomm sibling(int duplicate) {
        return new Intracomm(duplicate);
    }

    @Override
    public Intracomm clone() {
        return (Intracomm) super.clone();
    }

    @Override
    public Intracomm dup() throws MPIException {
        return (Intracomm) super.dup();
    }

    @Override
    public Intracomm iDup() throws MPIException {
        return (Intracomm) super.iDup();
    }

    @Override
    public Intracomm dupWithInfo(Info info) throws MPIException {
        return (Intracomm) super.dupWithInfo(info);
    }

    /** {@code MPI_Comm_split}. */
    public final Intracomm split(int colour, int key) throws MPIException {
        return new Intracomm(Call.of("MPI_Comm_split", this, colour, key).integer());
    }

    /** {@code MPI_Comm_split_type}. */
    public final Intracomm splitType(int splitType, int key, Info info) throws MPIException {
        return new Intracomm(Call.of("MPI_Comm_split_type", this, splitType, key, info).integer());
    }

    /** {@code MPI_Comm_create}. */
    public final Intracomm create(Group group) throws MPIException {
        return new Intracomm(Call.of("MPI_Comm_create", this, group).integer());
    }

    /** {@code MPI_Comm_create_group}. */
    public final Intracomm createGroup(Group group, int tag) throws MPIException {
        return new Intracomm(Call.of("MPI_Comm_create_group", this, group, tag).integer());
    }

    /** {@code MPI_Cart_create}. */
    public final CartComm createCart(int[] dims, boolean[] periods, boolean reorder) throws MPIException {
        int[] flags = Call.first(dims.length, periods, "periods");
        return new CartComm(Call.of("MPI_Cart_create", this, dims.length, dims, flags, reorder).integer());
    }

    /** {@code MPI_Graph_create}. */
    public final GraphComm createGraph(int[] index, int[] edges, boolean reorder) throws MPIException {
        int[] listed = GraphComm.edgesOf(index, edges);
        return new GraphComm(Call.of("MPI_Graph_create", this, index.length, index, listed, reorder).integer());
    }

    /** {@code MPI_Dist_graph_create}. With null for the weights, there are none. */
    public final GraphComm createDistGraph(int[] sources, int[] degrees, int[] destinations, int[] weights, Info info,
            boolean reorder) throws MPIException {
        int[] counts = Call.first(sources.length, degrees, "degrees");
        int edges = Datatype.narrow(Arrays.stream(counts).asLongStream().filter(count -> count > 0).sum());
        return new GraphComm(Call.of("MPI_Dist_graph_create", this, sources.length, sources, counts,
                Call.first(edges, destinations, "destinations"), weights(edges, weights), info, reorder).integer());
    }

    public final GraphComm createDistGraph(int[] sources, int[] degrees, int[] destinations, Info info, boolean reorder)
            throws MPIException {
        return createDistGraph(sources, degrees, destinations, null, info, reorder);
    }

    /** {@code MPI_Dist_graph_create_adjacent}. */
    public final GraphComm createDistGraphAdjacent(int[] sources, int[] sourceWeights, int[] destinations,
            int[] destWeights, Info info, boolean reorder) throws MPIException {
        return new GraphComm(Call.of("MPI_Dist_graph_create_adjacent", this, sources.length, sources,
                weights(sources.length, sourceWeights), destinations.length, destinations,
                weights(destinations.length, destWeights), info, reorder).integer());
    }

    public final GraphComm createDistGraphAdjacent(int[] sources, int[] destinations, Info info, boolean reorder)
            throws MPIException {
        return createDistGraphAdjacent(sources, null, destinations, null, info, reorder);
    }

    private static Object weights(int edges, int[] weights) throws MPIException {
        return weights == null ? Weights.NONE : Call.first(edges, weights, "the array of weights");
    }

    /** {@code MPI_Scan}. */
    public final void scan(Object sendbuf, Object recvbuf, int count, Datatype type, Op op) throws MPIException {
        reducing("MPI_Scan", sendbuf, recvbuf, count, type, op).run();
    }

    /** {@code MPI_Iscan}. */
    public final Request iScan(Buffer sendbuf, Buffer recvbuf, int count, Datatype type, Op op) throws MPIException {
        return reducing("MPI_Iscan", sendbuf, recvbuf, count, type, op).start();
    }

    public final void scan(Object buf, int count, Datatype type, Op op) throws MPIException {
        reducing("MPI_Scan", buf, count, type, op).run();
    }

    public final Request iScan(Buffer buf, int count, Datatype type, Op op) throws MPIException {
        return reducing("MPI_Iscan", buf, count, type, op).start();
    }

    /** The first process gets no result from an exclusive scan, so it needs no buffer for one. */
    private Call exclusive(String procedure, Object sendbuf, Object recvbuf, int count, Datatype type, Op op)
            throws MPIException {
        if (shape().rank() > 0) return reducing(procedure, sendbuf, recvbuf, count, type, op);
        return Call.of(procedure, Data.address(Data.Use.READ, sendbuf, count, type), null, count,
                new Reduction(type, op), this);
    }

    /** {@code MPI_Exscan}. */
    public final void exScan(Object sendbuf, Object recvbuf, int count, Datatype type, Op op) throws MPIException {
        exclusive("MPI_Exscan", sendbuf, recvbuf, count, type, op).run();
    }

    /** {@code MPI_Iexscan}. */
    public final Request iExScan(Buffer sendbuf, Buffer recvbuf, int count, Datatype type, Op op) throws MPIException {
        return exclusive("MPI_Iexscan", sendbuf, recvbuf, count, type, op).start();
    }

    public final void exScan(Object buf, int count, Datatype type, Op op) throws MPIException {
        reducing("MPI_Exscan", buf, count, type, op).run();
    }

    public final Request iExScan(Buffer buf, int count, Datatype type, Op op) throws MPIException {
        return reducing("MPI_Iexscan", buf, count, type, op).start();
    }

    /** {@code MPI_Open_port}. */
    public static String openPort(Info info) throws MPIException {
        return Call.of("MPI_Open_port", info).text(MPI_MAX_PORT_NAME);
    }

    public static String openPort() throws MPIException {
        return openPort(MPI.INFO_NULL);
    }

    /** {@code MPI_Close_port}. */
    public static void closePort(String name) throws MPIException {
        Call.of("MPI_Close_port", name).run();
    }

    /** {@code MPI_Comm_accept}. */
    public final Intercomm accept(String port, Info info, int root) throws MPIException {
        return new Intercomm(Call.of("MPI_Comm_accept", port, info, root, this).integer());
    }

    public final Intercomm accept(String port, int root) throws MPIException {
        return accept(port, MPI.INFO_NULL, root);
    }

    /** {@code MPI_Comm_connect}. */
    public final Intercomm connect(String port, Info info, int root) throws MPIException {
        return new Intercomm(Call.of("MPI_Comm_connect", port, info, root, this).integer());
    }

    public final Intercomm connect(String port, int root) throws MPIException {
        return connect(port, MPI.INFO_NULL, root);
    }

    /** {@code MPI_Publish_name}. */
    public static void publishName(String service, Info info, String port) throws MPIException {
        Call.of("MPI_Publish_name", service, info, port).run();
    }

    public static void publishName(String service, String port) throws MPIException {
        publishName(service, MPI.INFO_NULL, port);
    }

    /** {@code MPI_Unpublish_name}. */
    public static void unpublishName(String service, Info info, String port) throws MPIException {
        Call.of("MPI_Unpublish_name", service, info, port).run();
    }

    public static void unpublishName(String service, String port) throws MPIException {
        unpublishName(service, MPI.INFO_NULL, port);
    }

    /** {@code MPI_Lookup_name}. */
    public static String lookupName(String service, Info info) throws MPIException {
        return Call.of("MPI_Lookup_name", service, info).text(MPI_MAX_PORT_NAME);
    }

    public static String lookupName(String service) throws MPIException {
        return lookupName(service, MPI.INFO_NULL);
    }

    /** {@code MPI_Comm_spawn}. {@code argv} and {@code errcodes} may be null. */
    public final Intercomm spawn(String command, String[] argv, int maxprocs, Info info, int root, int[] errcodes)
            throws MPIException {
        return spawned(errcodes, "MPI_Comm_spawn", command, argv, maxprocs, info, root, this);
    }

    /** {@code MPI_Comm_spawn_multiple}. {@code argv} and {@code errcodes} may be null. */
    public final Intercomm spawnMultiple(String[] commands, String[][] argv, int[] maxprocs, Info[] info, int root,
            int[] errcodes) throws MPIException {
        String procedure = "MPI_Comm_spawn_multiple";
        if (!shape().isRoot(root)) return spawned(errcodes, procedure, 0, null, null, null, null, root, this);
        int count = commands.length;
        return spawned(errcodes, procedure, count, commands, argv == null ? null : Call.first(count, argv, "argv"),
                Call.first(count, maxprocs, "maxprocs"), Call.first(count, info, "info"), root, this);
    }

    /** Only the root knows how many codes C would write, so they are filled in here, as far as there is room. */
    private static Intercomm spawned(int[] errcodes, String procedure, Object... arguments) throws MPIException {
        if (errcodes != null) Arrays.fill(errcodes, MPI_ERR_SPAWN);
        int[] handle = new int[1];
        Call.of(procedure, arguments).begin(new Call.Out(handle), MPI_ERRCODES_IGNORE);
        Intercomm children = new Intercomm(handle[0]);
        if (errcodes != null) {
            Arrays.fill(errcodes, 0, Math.min(errcodes.length, children.getRemoteSize()), MPI_SUCCESS);
        }
        return children;
    }
}
