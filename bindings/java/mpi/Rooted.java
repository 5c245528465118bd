package mpi;

import static mpi.Data.Use.READ;
import static mpi.Data.Use.WRITE;

import java.nio.Buffer;
import mpi.Data.Use;

/**
 * The part of {@link Comm} that moves data to or from a root. A buffer is looked at only where it has a meaning. The
 * overloads with one buffer are the root's {@code MPI_IN_PLACE}, and the others' own block.
 */
abstract class Rooted extends PointToPoint {
    private Shape shape;

    Rooted(long handle) {
        super(handle);
    }

    final Shape shape() throws MPIException {
        Shape known = shape;
        return known != null ? known : (shape = Shape.of(this));
    }

    /** This process's own block. */
    private Data own(Use use, Object buf, int count, Datatype type, int root) throws MPIException {
        return shape().isMember(root) ? Data.blocks(use, buf, count, type, 1) : Data.unused(0, MPI.DATATYPE_NULL);
    }

    private Data ownOrInPlace(Use use, Object buf, int count, Datatype type, int root) throws MPIException {
        return shape().isRoot(root) ? Data.inPlace() : own(use, buf, count, type, root);
    }

    /** The root's blocks. */
    private Data all(Use use, Object buf, int count, Datatype type, int root) throws MPIException {
        if (!shape().isRoot(root)) return Data.unused(0, MPI.DATATYPE_NULL);
        return Data.blocks(use, buf, count, type, shape().peers());
    }

    private Data all(Use use, Object buf, int[] counts, int[] displs, Datatype type, int root) throws MPIException {
        return shape().isRoot(root) ? Data.blocks(use, buf, counts, displs, type, shape().peers()) : noBlocks();
    }

    private static Data noBlocks() {
        return Data.unused(null, null, MPI.DATATYPE_NULL);
    }

    private Data broadcast(Object buf, int count, Datatype type, int root) throws MPIException {
        return shape().isRoot(root) ? Data.read(buf, count, type) : own(WRITE, buf, count, type, root);
    }

    /** {@code MPI_Bcast}. */
    public void bcast(Object buf, int count, Datatype type, int root) throws MPIException {
        Call.of("MPI_Bcast", broadcast(buf, count, type, root), root, this).run();
    }

    /** {@code MPI_Ibcast}. */
    public Request iBcast(Buffer buf, int count, Datatype type, int root) throws MPIException {
        return Call.of("MPI_Ibcast", broadcast(buf, count, type, root), root, this).start();
    }

    /** {@code MPI_Gather}. */
    public void gather(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int recvcount,
            Datatype recvtype, int root) throws MPIException {
        Call.of("MPI_Gather", own(READ, sendbuf, sendcount, sendtype, root),
                all(WRITE, recvbuf, recvcount, recvtype, root), root, this).run();
    }

    /** {@code MPI_Igather}. */
    public Request iGather(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int recvcount,
            Datatype recvtype, int root) throws MPIException {
        return Call.of("MPI_Igather", own(READ, sendbuf, sendcount, sendtype, root),
                all(WRITE, recvbuf, recvcount, recvtype, root), root, this).start();
    }

    public void gather(Object buf, int count, Datatype type, int root) throws MPIException {
        Call.of("MPI_Gather", ownOrInPlace(READ, buf, count, type, root), all(WRITE, buf, count, type, root), root,
                this).run();
    }

    public Request iGather(Buffer buf, int count, Datatype type, int root) throws MPIException {
        return Call.of("MPI_Igather", ownOrInPlace(READ, buf, count, type, root), all(WRITE, buf, count, type, root),
                root, this).start();
    }

    /** {@code MPI_Gatherv}. */
    public void gatherv(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int[] recvcount, int[] displs,
            Datatype recvtype, int root) throws MPIException {
        Call.of("MPI_Gatherv", own(READ, sendbuf, sendcount, sendtype, root),
                all(WRITE, recvbuf, recvcount, displs, recvtype, root), root, this).run();
    }

    /** {@code MPI_Igatherv}. */
    public Request iGatherv(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int[] recvcount,
            int[] displs, Datatype recvtype, int root) throws MPIException {
        return Call.of("MPI_Igatherv", own(READ, sendbuf, sendcount, sendtype, root),
                all(WRITE, recvbuf, recvcount, displs, recvtype, root), root, this).start();
    }

    public void gatherv(Object recvbuf, int[] recvcount, int[] displs, Datatype recvtype, int root)
            throws MPIException {
        Call.of("MPI_Gatherv", Data.inPlace(), all(WRITE, recvbuf, recvcount, displs, recvtype, root), root,
                this).run();
    }

    public Request iGatherv(Buffer recvbuf, int[] recvcount, int[] displs, Datatype recvtype, int root)
            throws MPIException {
        return Call.of("MPI_Igatherv", Data.inPlace(), all(WRITE, recvbuf, recvcount, displs, recvtype, root), root,
                this).start();
    }

    public void gatherv(Object sendbuf, int sendcount, Datatype sendtype, int root) throws MPIException {
        Call.of("MPI_Gatherv", own(READ, sendbuf, sendcount, sendtype, root), noBlocks(), root, this).run();
    }

    public Request iGatherv(Buffer sendbuf, int sendcount, Datatype sendtype, int root) throws MPIException {
        return Call.of("MPI_Igatherv", own(READ, sendbuf, sendcount, sendtype, root), noBlocks(), root, this).start();
    }

    /** {@code MPI_Scatter}. */
    public void scatter(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int recvcount,
            Datatype recvtype, int root) throws MPIException {
        Call.of("MPI_Scatter", all(READ, sendbuf, sendcount, sendtype, root),
                own(WRITE, recvbuf, recvcount, recvtype, root), root, this).run();
    }

    /** {@code MPI_Iscatter}. */
    public Request iScatter(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int recvcount,
            Datatype recvtype, int root) throws MPIException {
        return Call.of("MPI_Iscatter", all(READ, sendbuf, sendcount, sendtype, root),
                own(WRITE, recvbuf, recvcount, recvtype, root), root, this).start();
    }

    public void scatter(Object buf, int count, Datatype type, int root) throws MPIException {
        Call.of("MPI_Scatter", all(READ, buf, count, type, root), ownOrInPlace(WRITE, buf, count, type, root), root,
                this).run();
    }

    public Request iScatter(Buffer buf, int count, Datatype type, int root) throws MPIException {
        return Call.of("MPI_Iscatter", all(READ, buf, count, type, root), ownOrInPlace(WRITE, buf, count, type, root),
                root, this).start();
    }

    /** {@code MPI_Scatterv}. */
    public void scatterv(Object sendbuf, int[] sendcount, int[] displs, Datatype sendtype, Object recvbuf,
            int recvcount, Datatype recvtype, int root) throws MPIException {
        Call.of("MPI_Scatterv", all(READ, sendbuf, sendcount, displs, sendtype, root),
                own(WRITE, recvbuf, recvcount, recvtype, root), root, this).run();
    }

    /** {@code MPI_Iscatterv}. */
    public Request iScatterv(Buffer sendbuf, int[] sendcount, int[] displs, Datatype sendtype, Buffer recvbuf,
            int recvcount, Datatype recvtype, int root) throws MPIException {
        return Call.of("MPI_Iscatterv", all(READ, sendbuf, sendcount, displs, sendtype, root),
                own(WRITE, recvbuf, recvcount, recvtype, root), root, this).start();
    }

    public void scatterv(Object sendbuf, int[] sendcount, int[] displs, Datatype sendtype, int root)
            throws MPIException {
        Call.of("MPI_Scatterv", all(READ, sendbuf, sendcount, displs, sendtype, root), Data.inPlace(), root,
                this).run();
    }

    public Request iScatterv(Buffer sendbuf, int[] sendcount, int[] displs, Datatype sendtype, int root)
            throws MPIException {
        return Call.of("MPI_Iscatterv", all(READ, sendbuf, sendcount, displs, sendtype, root), Data.inPlace(), root,
                this).start();
    }

    public void scatterv(Object recvbuf, int recvcount, Datatype recvtype, int root) throws MPIException {
        Call.of("MPI_Scatterv", noBlocks(), own(WRITE, recvbuf, recvcount, recvtype, root), root, this).run();
    }

    public Request iScatterv(Buffer recvbuf, int recvcount, Datatype recvtype, int root) throws MPIException {
        return Call.of("MPI_Iscatterv", noBlocks(), own(WRITE, recvbuf, recvcount, recvtype, root), root, this).start();
    }
}
