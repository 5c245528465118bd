package mpi;

import static mpi.Abi.*;

import java.util.Arrays;

/**
 * A nonblocking operation. Its buffers stay reachable until it is complete.
 *
 * <p>The methods whose names end in {@code Status} give statuses where their namesakes give a flag or indices.
 */
public class Request extends Handle implements Freeable {
    /** Neighbours among the {@link Pending} requests. */
    Request previous, next;
    /** The call that made this request, which holds its buffers. */
    private Call call;

    /** A null request. */
    Request() {
        super(MPI_REQUEST_NULL);
    }

    Request(long handle, Call call) {
        super(handle);
        this.call = call;
        Pending.add(this);
    }

    /** {@code MPI_Request_free}. The operation goes on. A null request, such as a completed one, stays as it is. */
    @Override
    public void free() throws MPIException {
        if (isNull() || discardIfComplete()) return;
        Request heir = new Request(handle, call);
        Pending.remove(this);
        handle = MPI_REQUEST_NULL;
        call = null;
        Pending.abandon(heir);
    }

    final boolean discardIfComplete() throws MPIException {
        if (getStatus() == null) return false;
        release("MPI_Request_free");
        settle();
        return true;
    }

    /** Lets go of the buffers if the library has let go of the request. */
    private void settle() throws MPIException {
        if (call == null || !isNull()) return;
        Call ended = call;
        call = null;
        Pending.remove(this);
        ended.finish(null);
    }

    /** {@code MPI_Cancel}. */
    public final void cancel() throws MPIException {
        Call.of("MPI_Cancel", new int[] {(int) handle}).run();
    }

    /** Whether this is {@code MPI_REQUEST_NULL}, as a request is once it has been completed or freed. */
    public final boolean isNull() {
        return handle == MPI_REQUEST_NULL;
    }

    /** {@code MPI_Request_get_status}: null if the operation is not complete. */
    public final Status getStatus() throws MPIException {
        return Call.of("MPI_Request_get_status", this).statusIfFlag();
    }

    /** {@code MPI_Wait}. */
    public final Status waitStatus() throws MPIException {
        return Call.of("MPI_Wait", new Handles(this)).status();
    }

    public final void waitFor() throws MPIException {
        Call.of("MPI_Wait", new Handles(this), MPI_STATUS_IGNORE).run();
    }

    /** {@code MPI_Test}: null if the operation is not complete. */
    public final Status testStatus() throws MPIException {
        return Call.of("MPI_Test", new Handles(this)).statusIfFlag();
    }

    public final boolean test() throws MPIException {
        return testStatus() != null;
    }

    /** {@code MPI_Waitany}. The status has the index. */
    public static Status waitAnyStatus(Request[] requests) throws MPIException {
        int[] index = new int[1];
        return Call.of("MPI_Waitany", requests.length, new Handles(requests), new Call.Out(index))
                .status().at(index[0]);
    }

    public static int waitAny(Request[] requests) throws MPIException {
        return waitAnyStatus(requests).getIndex();
    }

    /** {@code MPI_Testany}: null if some requests are active and none is complete. */
    public static Status testAnyStatus(Request[] requests) throws MPIException {
        int[] index = new int[1];
        Status status = Call.of("MPI_Testany", requests.length, new Handles(requests), new Call.Out(index))
                .statusIfFlag();
        return status == null ? null : status.at(index[0]);
    }

    /** The index of a request that was completed, or {@link MPI#UNDEFINED}. */
    public static int testAny(Request[] requests) throws MPIException {
        Status status = testAnyStatus(requests);
        return status == null ? MPI_UNDEFINED : status.getIndex();
    }

    /** {@code MPI_Waitall}. */
    public static Status[] waitAllStatus(Request[] requests) throws MPIException {
        int[] words = new int[requests.length * Status.WORDS];
        Call.of("MPI_Waitall", requests.length, new Handles(requests), new Call.Out(words)).run();
        return Status.split(words, requests.length);
    }

    public static void waitAll(Request[] requests) throws MPIException {
        Call.of("MPI_Waitall", requests.length, new Handles(requests), MPI_STATUSES_IGNORE).run();
    }

    /** {@code MPI_Testall}: null unless all are complete. */
    public static Status[] testAllStatus(Request[] requests) throws MPIException {
        int[] flag = new int[1];
        int[] words = new int[requests.length * Status.WORDS];
        Call.of("MPI_Testall", requests.length, new Handles(requests), new Call.Out(flag), new Call.Out(words)).run();
        return flag[0] != 0 ? Status.split(words, requests.length) : null;
    }

    public static boolean testAll(Request[] requests) throws MPIException {
        return testAllStatus(requests) != null;
    }

    /** {@code MPI_Waitsome}: null if no request is active. Each status has its index. */
    public static Status[] waitSomeStatus(Request[] requests) throws MPIException {
        return some("MPI_Waitsome", requests);
    }

    public static int[] waitSome(Request[] requests) throws MPIException {
        return indices(waitSomeStatus(requests));
    }

    /** {@code MPI_Testsome}: null if no request is active. Each status has its index. */
    public static Status[] testSomeStatus(Request[] requests) throws MPIException {
        return some("MPI_Testsome", requests);
    }

    public static int[] testSome(Request[] requests) throws MPIException {
        return indices(testSomeStatus(requests));
    }

    private static Status[] some(String procedure, Request[] requests) throws MPIException {
        int[] count = new int[1];
        int[] indices = new int[requests.length];
        int[] words = new int[requests.length * Status.WORDS];
        Call.of(procedure, requests.length, new Handles(requests), new Call.Out(count), new Call.Out(indices),
                new Call.Out(words)).run();
        if (count[0] == MPI_UNDEFINED) return null;
        Status[] statuses = Status.split(words, count[0]);
        for (int i = 0; i < statuses.length; i++) statuses[i].at(indices[i]);
        return statuses;
    }

    private static int[] indices(Status[] statuses) {
        return statuses == null ? null : Arrays.stream(statuses).mapToInt(Status::getIndex).toArray();
    }

    /** Requests as an array of handles that the call may set to null, even if it fails. */
    private static final class Handles extends Call.Argument {
        private final Request[] requests;
        private final int[] handles;
        private final Call.Out out;

        Handles(Request... requests) {
            this.requests = requests;
            handles = new int[requests.length];
            for (int i = 0; i < handles.length; i++) handles[i] = (int) requests[i].handle;
            out = new Call.Out(handles);
        }

        @Override
        void pass(Call call) throws MPIException {
            call.pass(out);
        }

        @Override
        void finish(Status status) throws MPIException {
            for (int i = 0; i < handles.length; i++) requests[i].handle = handles[i];
            settleFrom(0);
        }

        /** A user's function may have thrown in one request, which must not keep the others pending. */
        private void settleFrom(int first) throws MPIException {
            int next = first;
            try {
                while (next < requests.length) requests[next++].settle();
            } finally {
                if (next < requests.length) settleFrom(next);
            }
        }
    }
}
