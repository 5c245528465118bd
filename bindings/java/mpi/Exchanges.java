package mpi;

import static mpi.Data.Use.READ;
import static mpi.Data.Use.WRITE;

import java.nio.Buffer;

/**
 * The part of {@link Comm} in which every process gets a block from each of its peers or neighbours. The overloads with
 * one buffer are {@code MPI_IN_PLACE}.
 */
abstract class Exchanges extends Rooted {
    private Shape.Degrees degrees;

    Exchanges(long handle) {
        super(handle);
    }

    private int peers() throws MPIException {
        return shape().peers();
    }

    private Shape.Degrees degrees() throws MPIException {
        Shape.Degrees known = degrees;
        return known != null ? known : (degrees = shape().degrees(this));
    }

    /** {@code MPI_Barrier}. */
    public void barrier() throws MPIException {
        Call.of("MPI_Barrier", this).run();
    }

    /** {@code MPI_Ibarrier}. */
    public Request iBarrier() throws MPIException {
        return Call.of("MPI_Ibarrier", this).start();
    }

    /** {@code MPI_Allgather}. */
    public void allGather(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        Call.of("MPI_Allgather", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, peers()), this).run();
    }

    /** {@code MPI_Iallgather}. */
    public Request iAllGather(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        return Call.of("MPI_Iallgather", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, peers()), this).start();
    }

    public void allGather(Object buf, int count, Datatype type) throws MPIException {
        Call.of("MPI_Allgather", Data.inPlace(), Data.blocks(WRITE, buf, count, type, peers()), this).run();
    }

    public Request iAllGather(Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_Iallgather", Data.inPlace(), Data.blocks(WRITE, buf, count, type, peers()), this).start();
    }

    /** {@code MPI_Allgatherv}. */
    public void allGatherv(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int[] recvcount,
            int[] displs, Datatype recvtype) throws MPIException {
        Call.of("MPI_Allgatherv", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, displs, recvtype, peers()), this).run();
    }

    /** {@code MPI_Iallgatherv}. */
    public Request iAllGatherv(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int[] recvcount,
            int[] displs, Datatype recvtype) throws MPIException {
        return Call.of("MPI_Iallgatherv", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, displs, recvtype, peers()), this).start();
    }

    public void allGatherv(Object recvbuf, int[] recvcount, int[] displs, Datatype recvtype) throws MPIException {
        Call.of("MPI_Allgatherv", Data.inPlace(), Data.blocks(WRITE, recvbuf, recvcount, displs, recvtype, peers()),
                this).run();
    }

    public Request iAllGatherv(Buffer recvbuf, int[] recvcount, int[] displs, Datatype recvtype) throws MPIException {
        return Call.of("MPI_Iallgatherv", Data.inPlace(),
                Data.blocks(WRITE, recvbuf, recvcount, displs, recvtype, peers()), this).start();
    }

    /** {@code MPI_Alltoall}. */
    public void allToAll(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        Call.of("MPI_Alltoall", Data.blocks(READ, sendbuf, sendcount, sendtype, peers()),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, peers()), this).run();
    }

    /** {@code MPI_Ialltoall}. */
    public Request iAllToAll(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        return Call.of("MPI_Ialltoall", Data.blocks(READ, sendbuf, sendcount, sendtype, peers()),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, peers()), this).start();
    }

    /** {@code MPI_Alltoallv}. */
    public void allToAllv(Object sendbuf, int[] sendcount, int[] sdispls, Datatype sendtype, Object recvbuf,
            int[] recvcount, int[] rdispls, Datatype recvtype) throws MPIException {
        Call.of("MPI_Alltoallv", Data.blocks(READ, sendbuf, sendcount, sdispls, sendtype, peers()),
                Data.blocks(WRITE, recvbuf, recvcount, rdispls, recvtype, peers()), this).run();
    }

    /** {@code MPI_Ialltoallv}. */
    public Request iAllToAllv(Buffer sendbuf, int[] sendcount, int[] sdispls, Datatype sendtype, Buffer recvbuf,
            int[] recvcount, int[] rdispls, Datatype recvtype) throws MPIException {
        return Call.of("MPI_Ialltoallv", Data.blocks(READ, sendbuf, sendcount, sdispls, sendtype, peers()),
                Data.blocks(WRITE, recvbuf, recvcount, rdispls, recvtype, peers()), this).start();
    }

    /** {@code MPI_Alltoallw}. */
    public void allToAllw(Object sendbuf, int[] sendcount, int[] sdispls, Datatype[] sendtypes, Object recvbuf,
            int[] recvcount, int[] rdispls, Datatype[] recvtypes) throws MPIException {
        Call.of("MPI_Alltoallw", Data.blocks(READ, sendbuf, sendcount, sdispls, sendtypes, peers()),
                Data.blocks(WRITE, recvbuf, recvcount, rdispls, recvtypes, peers()), this).run();
    }

    /** {@code MPI_Ialltoallw}. */
    public Request iAllToAllw(Buffer sendbuf, int[] sendcount, int[] sdispls, Datatype[] sendtypes, Buffer recvbuf,
            int[] recvcount, int[] rdispls, Datatype[] recvtypes) throws MPIException {
        return Call.of("MPI_Ialltoallw", Data.blocks(READ, sendbuf, sendcount, sdispls, sendtypes, peers()),
                Data.blocks(WRITE, recvbuf, recvcount, rdispls, recvtypes, peers()), this).start();
    }

    /** {@code MPI_Neighbor_allgather}. */
    public void neighborAllGather(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        Call.of("MPI_Neighbor_allgather", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, degrees().in()), this).run();
    }

    /** {@code MPI_Ineighbor_allgather}. */
    public Request iNeighborAllGather(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        return Call.of("MPI_Ineighbor_allgather", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, degrees().in()), this).start();
    }

    /** {@code MPI_Neighbor_allgatherv}. */
    public void neighborAllGatherv(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int[] recvcount,
            int[] displs, Datatype recvtype) throws MPIException {
        Call.of("MPI_Neighbor_allgatherv", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, displs, recvtype, degrees().in()), this).run();
    }

    /** {@code MPI_Ineighbor_allgatherv}. */
    public Request iNeighborAllGatherv(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf,
            int[] recvcount, int[] displs, Datatype recvtype) throws MPIException {
        return Call.of("MPI_Ineighbor_allgatherv", Data.read(sendbuf, sendcount, sendtype),
                Data.blocks(WRITE, recvbuf, recvcount, displs, recvtype, degrees().in()), this).start();
    }

    /** {@code MPI_Neighbor_alltoall}. */
    public void neighborAllToAll(Object sendbuf, int sendcount, Datatype sendtype, Object recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        Call.of("MPI_Neighbor_alltoall", Data.blocks(READ, sendbuf, sendcount, sendtype, degrees().out()),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, degrees().in()), this).run();
    }

    /** {@code MPI_Ineighbor_alltoall}. */
    public Request iNeighborAllToAll(Buffer sendbuf, int sendcount, Datatype sendtype, Buffer recvbuf, int recvcount,
            Datatype recvtype) throws MPIException {
        return Call.of("MPI_Ineighbor_alltoall", Data.blocks(READ, sendbuf, sendcount, sendtype, degrees().out()),
                Data.blocks(WRITE, recvbuf, recvcount, recvtype, degrees().in()), this).start();
    }

    /** {@code MPI_Neighbor_alltoallv}. */
    public void neighborAllToAllv(Object sendbuf, int[] sendcount, int[] sdispls, Datatype sendtype, Object recvbuf,
            int[] recvcount, int[] rdispls, Datatype recvtype) throws MPIException {
        Call.of("MPI_Neighbor_alltoallv", Data.blocks(READ, sendbuf, sendcount, sdispls, sendtype, degrees().out()),
                Data.blocks(WRITE, recvbuf, recvcount, rdispls, recvtype, degrees().in()), this).run();
    }

    /** {@code MPI_Ineighbor_alltoallv}. */
    public Request iNeighborAllToAllv(Buffer sendbuf, int[] sendcount, int[] sdispls, Datatype sendtype, Buffer recvbuf,
            int[] recvcount, int[] rdispls, Datatype recvtype) throws MPIException {
        return Call.of("MPI_Ineighbor_alltoallv",
                Data.blocks(READ, sendbuf, sendcount, sdispls, sendtype, degrees().out()),
                Data.blocks(WRITE, recvbuf, recvcount, rdispls, recvtype, degrees().in()), this).start();
    }
}
