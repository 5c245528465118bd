package mpi;

/** A persistent request, which keeps its buffer until it is freed. */
public final class Prequest extends Request {
    Prequest(long handle, Call call) {
        super(handle, call);
    }

    /** {@code MPI_Start}. */
    public void start() throws MPIException {
        Call.of("MPI_Start", new int[] {(int) handle}).run();
    }

    /** {@code MPI_Startall}. */
    public static void startAll(Prequest[] requests) throws MPIException {
        Call.of("MPI_Startall", requests.length, requests).run();
    }
}
