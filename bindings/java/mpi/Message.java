package mpi;

import static mpi.Abi.*;

import java.nio.Buffer;

/** A message that a probe has matched, and that no other receive can take. */
public final class Message extends Handle {
    /** A null message. */
    public Message() {
        super(MPI_MESSAGE_NULL);
    }

    public boolean isNull() {
        return handle == MPI_MESSAGE_NULL;
    }

    /** Whether this came from probing {@link MPI#PROC_NULL}. */
    public boolean isNoProc() {
        return handle == MPI_MESSAGE_NO_PROC;
    }

    /** {@code MPI_Mprobe}. */
    public Status mProbe(int source, int tag, Comm comm) throws MPIException {
        return Call.of("MPI_Mprobe", source, tag, comm, new Cell()).status();
    }

    /** {@code MPI_Improbe}: null if there is no such message. */
    public Status imProbe(int source, int tag, Comm comm) throws MPIException {
        int[] flag = new int[1];
        Status status = Call.of("MPI_Improbe", source, tag, comm, new Call.Out(flag), new Cell()).status();
        return flag[0] != 0 ? status : null;
    }

    /** {@code MPI_Mrecv}. */
    public Status mRecv(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_Mrecv", Data.receive(buf, count, type), new Cell()).status();
    }

    /** {@code MPI_Imrecv}. */
    public Request imRecv(Buffer buf, int count, Datatype type) throws MPIException {
        Request request = Call.of("MPI_Imrecv", Data.receive(buf, count, type), new int[] {(int) handle}).start();
        handle = MPI_MESSAGE_NULL;
        return request;
    }

    /** The handle as an argument that a blocking call changes, even if it fails. */
    private final class Cell extends Call.Argument {
        private final int[] value = {(int) handle};

        @Override
        void pass(Call call) throws MPIException {
            call.pass(new Call.Out(value));
        }

        @Override
        void finish(Status status) {
            handle = value[0];
        }
    }
}
