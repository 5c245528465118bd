package mpi;

import static mpi.Abi.*;
import static mpi.Data.Use.READ;
import static mpi.Data.Use.WRITE;

/**
 * A communicator.
 *
 * <p>A blocking call takes an array of primitives, a buffer over such an array, or a direct buffer. A call that gives a
 * {@link Request} takes only direct buffers. Any call throws {@link MPIException} if a buffer is too short.
 */
public class Comm extends Reductions implements Freeable, Cloneable {
    /** For {@link Intracomm#splitType}: the processes that can share memory. */
    public static final int TYPE_SHARED = MPI_COMM_TYPE_SHARED;

    private Request request;

    Comm(int handle) {
        super(handle);
    }

    /** An object of this one's class, for a duplicate. */
    Comm sibling(int duplicate) {
        return new Comm(duplicate);
    }

    /** {@link #dup}, with an unchecked exception. */
    @Override
    public Comm clone() {
        return Unchecked.get(this::dup);
    }

    /** {@code MPI_Comm_dup}. */
    public Comm dup() throws MPIException {
        return sibling(Call.of("MPI_Comm_dup", this).integer());
    }

    /** {@code MPI_Comm_idup}. The result may be used once its {@link #getRequest} is complete. */
    public Comm iDup() throws MPIException {
        int[] duplicate = new int[1];
        Request started = Call.of("MPI_Comm_idup", this, new Call.Out(duplicate)).start();
        Comm comm = sibling(duplicate[0]);
        comm.request = started;
        return comm;
    }

    /** {@code MPI_Comm_dup_with_info}. */
    public Comm dupWithInfo(Info info) throws MPIException {
        return sibling(Call.of("MPI_Comm_dup_with_info", this, info).integer());
    }

    /** The request of the {@link #iDup} that made this communicator, or null. */
    public final Request getRequest() {
        return request;
    }

    /** {@code MPI_Comm_size}. */
    public final int getSize() throws MPIException {
        return Call.of("MPI_Comm_size", this).integer();
    }

    /** {@code MPI_Comm_rank}. */
    public final int getRank() throws MPIException {
        return Call.of("MPI_Comm_rank", this).integer();
    }

    /** {@code MPI_Comm_compare}. */
    public static int compare(Comm comm1, Comm comm2) throws MPIException {
        return Call.of("MPI_Comm_compare", comm1, comm2).integer();
    }

    /** {@code MPI_Comm_free}. */
    @Override
    public final void free() throws MPIException {
        release("MPI_Comm_free");
    }

    /** {@code MPI_Comm_disconnect}. */
    public final void disconnect() throws MPIException {
        release("MPI_Comm_disconnect");
    }

    /** Whether this is {@code MPI_COMM_NULL}, which a process gets when a new communicator leaves it out. */
    public final boolean isNull() {
        return handle == MPI_COMM_NULL;
    }

    /** {@code MPI_Comm_test_inter}. */
    public final boolean isInter() throws MPIException {
        return Call.of("MPI_Comm_test_inter", this).flag();
    }

    /** {@code MPI_Intercomm_create}, with this as the communicator that the two leaders share. */
    public final Intercomm createIntercomm(Comm localComm, int localLeader, int remoteLeader, int tag)
            throws MPIException {
        return new Intercomm(
                Call.of("MPI_Intercomm_create", localComm, localLeader, this, remoteLeader, tag).integer());
    }

    /** {@code MPI_Topo_test}. */
    public final int getTopology() throws MPIException {
        return Call.of("MPI_Topo_test", this).integer();
    }

    /** {@code MPI_Abort}. */
    public final void abort(int errorcode) throws MPIException {
        Call.of("MPI_Abort", this, errorcode).run();
    }

    /** {@code MPI_Reduce_local}. */
    public static void reduceLocal(Object inBuf, Object inOutBuf, int count, Datatype type, Op op) throws MPIException {
        Call.of("MPI_Reduce_local", Data.address(READ, inBuf, count, type), Data.address(WRITE, inOutBuf, count, type),
                count, new Reduction(type, op)).run();
    }

    /** {@code MPI_Comm_group}. */
    public Group getGroup() throws MPIException {
        return new Group(Call.of("MPI_Comm_group", this).integer());
    }

    /** {@code MPI_Comm_set_info}. */
    public void setInfo(Info info) throws MPIException {
        Call.of("MPI_Comm_set_info", this, info).run();
    }

    /** {@code MPI_Comm_get_info}. */
    public Info getInfo() throws MPIException {
        return new Info(Call.of("MPI_Comm_get_info", this).integer());
    }

    /** {@code MPI_Comm_set_errhandler}. */
    public void setErrhandler(Errhandler errhandler) throws MPIException {
        Call.of("MPI_Comm_set_errhandler", this, errhandler).run();
    }

    /** {@code MPI_Comm_get_errhandler}. */
    public Errhandler getErrhandler() throws MPIException {
        return Errhandler.of("MPI_Comm_get_errhandler", this);
    }

    /** {@code MPI_Comm_call_errhandler}. */
    public void callErrhandler(int errorCode) throws MPIException {
        Call.of("MPI_Comm_call_errhandler", this, errorCode).run();
    }

    /** {@code MPI_Comm_set_name}. */
    public void setName(String name) throws MPIException {
        Call.of("MPI_Comm_set_name", this, name).run();
    }

    /** {@code MPI_Comm_get_name}. */
    public String getName() throws MPIException {
        return Call.of("MPI_Comm_get_name", this).text(MPI_MAX_OBJECT_NAME);
    }

    /** {@code MPI_Comm_create_keyval}. A duplicate of a communicator shares the values of its attributes. */
    public static int createKeyval() throws MPIException {
        return Attributes.OF_COMM.createKey();
    }

    public static void freeKeyval(int keyval) throws MPIException {
        Attributes.OF_COMM.freeKey(keyval);
    }

    public void setAttr(int keyval, Object value) throws MPIException {
        Attributes.OF_COMM.set(this, keyval, value);
    }

    /**
     * The value, or null if there is none. A predefined attribute is an Integer. The world always has a
     * {@link MPI#UNIVERSE_SIZE}, which is its own size unless the launcher gave another.
     */
    public Object getAttr(int keyval) throws MPIException {
        Object value = Attributes.OF_COMM.get(this, keyval);
        if (value == null && keyval == MPI_UNIVERSE_SIZE && handle == MPI_COMM_WORLD) return getSize();
        return value;
    }

    public void deleteAttr(int keyval) throws MPIException {
        Attributes.OF_COMM.delete(this, keyval);
    }
}
