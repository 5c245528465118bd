package mpi;

import static mpi.Abi.*;
import static mpi.Data.Use.READ;
import static mpi.Data.Use.WRITE;

import java.nio.Buffer;

/** The part of {@link Comm} that combines data. The overloads with one buffer are {@code MPI_IN_PLACE}. */
abstract class Reductions extends Exchanges {
    Reductions(long handle) {
        super(handle);
    }

    /** C refuses one buffer for both input and result. An array is staged twice, so there it sees two. */
    private static boolean isInPlace(Object sendbuf, Object recvbuf) {
        return sendbuf == recvbuf && recvbuf instanceof Buffer buffer && buffer.isDirect();
    }

    /** A reduction that gives every process {@code count} elements. */
    final Call reducing(String procedure, Object sendbuf, Object recvbuf, int count, Datatype type, Op op)
            throws MPIException {
        if (isInPlace(sendbuf, recvbuf)) return reducing(procedure, recvbuf, count, type, op);
        return Call.of(procedure, Data.address(READ, sendbuf, count, type), Data.address(WRITE, recvbuf, count, type),
                count, new Reduction(type, op), this);
    }

    final Call reducing(String procedure, Object buf, int count, Datatype type, Op op) throws MPIException {
        return Call.of(procedure, MPI_IN_PLACE, Data.address(WRITE, buf, count, type), count, new Reduction(type, op),
                this);
    }

    private Call reducingTo(String procedure, Object sendbuf, Object recvbuf, int count, Datatype type, Op op, int root)
            throws MPIException {
        if (isInPlace(sendbuf, recvbuf)) return reducingTo(procedure, recvbuf, count, type, op, root);
        Data send = shape().isMember(root) ? Data.address(READ, sendbuf, count, type) : null;
        Data receive = shape().isRoot(root) ? Data.address(WRITE, recvbuf, count, type) : null;
        return Call.of(procedure, send, receive, count, new Reduction(type, op), root, this);
    }

    private Call reducingTo(String procedure, Object buf, int count, Datatype type, Op op, int root)
            throws MPIException {
        if (!shape().isRoot(root)) return reducingTo(procedure, buf, null, count, type, op, root);
        return Call.of(procedure, MPI_IN_PLACE, Data.address(WRITE, buf, count, type), count, new Reduction(type, op),
                root, this);
    }

    /** How the result of a reduction is dealt out: C's argument for it, all the elements, and this process's. */
    private record Shares(Object counts, long total, int own) {}

    private Shares shares(int count) throws MPIException {
        return new Shares(count, (long) count * shape().size(), count);
    }

    private Shares shares(int[] counts) throws MPIException {
        int[] each = Call.first(shape().size(), counts, "the array of counts");
        long total = 0;
        for (int count : each) total += Math.max(count, 0);
        return new Shares(each, total, each[shape().rank()]);
    }

    private Call scattering(String procedure, Object sendbuf, Object recvbuf, Shares shares, Datatype type, Op op)
            throws MPIException {
        return Call.of(procedure, Data.address(READ, sendbuf, shares.total(), type),
                Data.address(WRITE, recvbuf, shares.own(), type), shares.counts(), new Reduction(type, op), this);
    }

    private Call scattering(String procedure, Object buf, Shares shares, Datatype type, Op op) throws MPIException {
        return Call.of(procedure, MPI_IN_PLACE, Data.address(WRITE, buf, shares.total(), type), shares.counts(),
                new Reduction(type, op), this);
    }

    /** {@code MPI_Reduce}. */
    public void reduce(Object sendbuf, Object recvbuf, int count, Datatype type, Op op, int root) throws MPIException {
        reducingTo("MPI_Reduce", sendbuf, recvbuf, count, type, op, root).run();
    }

    /** {@code MPI_Ireduce}. */
    public Request iReduce(Buffer sendbuf, Buffer recvbuf, int count, Datatype type, Op op, int root)
            throws MPIException {
        return reducingTo("MPI_Ireduce", sendbuf, recvbuf, count, type, op, root).start();
    }

    public void reduce(Object buf, int count, Datatype type, Op op, int root) throws MPIException {
        reducingTo("MPI_Reduce", buf, count, type, op, root).run();
    }

    public Request iReduce(Buffer buf, int count, Datatype type, Op op, int root) throws MPIException {
        return reducingTo("MPI_Ireduce", buf, count, type, op, root).start();
    }

    /** {@code MPI_Allreduce}. */
    public void allReduce(Object sendbuf, Object recvbuf, int count, Datatype type, Op op) throws MPIException {
        reducing("MPI_Allreduce", sendbuf, recvbuf, count, type, op).run();
    }

    /** {@code MPI_Iallreduce}. */
    public Request iAllReduce(Buffer sendbuf, Buffer recvbuf, int count, Datatype type, Op op) throws MPIException {
        return reducing("MPI_Iallreduce", sendbuf, recvbuf, count, type, op).start();
    }

    public void allReduce(Object buf, int count, Datatype type, Op op) throws MPIException {
        reducing("MPI_Allreduce", buf, count, type, op).run();
    }

    public Request iAllReduce(Buffer buf, int count, Datatype type, Op op) throws MPIException {
        return reducing("MPI_Iallreduce", buf, count, type, op).start();
    }

    /** {@code MPI_Reduce_scatter}. */
    public void reduceScatter(Object sendbuf, Object recvbuf, int[] counts, Datatype type, Op op) throws MPIException {
        scattering("MPI_Reduce_scatter", sendbuf, recvbuf, shares(counts), type, op).run();
    }

    /** {@code MPI_Ireduce_scatter}. */
    public Request iReduceScatter(Buffer sendbuf, Buffer recvbuf, int[] counts, Datatype type, Op op)
            throws MPIException {
        return scattering("MPI_Ireduce_scatter", sendbuf, recvbuf, shares(counts), type, op).start();
    }

    public void reduceScatter(Object buf, int[] counts, Datatype type, Op op) throws MPIException {
        scattering("MPI_Reduce_scatter", buf, shares(counts), type, op).run();
    }

    public Request iReduceScatter(Buffer buf, int[] counts, Datatype type, Op op) throws MPIException {
        return scattering("MPI_Ireduce_scatter", buf, shares(counts), type, op).start();
    }

    /** {@code MPI_Reduce_scatter_block}. */
    public void reduceScatterBlock(Object sendbuf, Object recvbuf, int count, Datatype type, Op op)
            throws MPIException {
        scattering("MPI_Reduce_scatter_block", sendbuf, recvbuf, shares(count), type, op).run();
    }

    /** {@code MPI_Ireduce_scatter_block}. */
    public Request iReduceScatterBlock(Buffer sendbuf, Buffer recvbuf, int count, Datatype type, Op op)
            throws MPIException {
        return scattering("MPI_Ireduce_scatter_block", sendbuf, recvbuf, shares(count), type, op).start();
    }

    public void reduceScatterBlock(Object buf, int count, Datatype type, Op op) throws MPIException {
        scattering("MPI_Reduce_scatter_block", buf, shares(count), type, op).run();
    }

    public Request iReduceScatterBlock(Buffer buf, int count, Datatype type, Op op) throws MPIException {
        return scattering("MPI_Ireduce_scatter_block", buf, shares(count), type, op).start();
    }
}
