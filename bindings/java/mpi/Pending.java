package mpi;

import java.util.ArrayList;
import java.util.List;

/** Keeps the buffers of unfinished requests from the collector, even if the program drops or frees the requests. */
final class Pending {
    private static final int FIRST_SWEEP = 16;

    /** The requests form a ring through their {@code previous} and {@code next}, so joining costs no hashing. */
    private static final Request RING = new Request();
    /** Requests that the program has freed. The library still has them, so that their end can be seen. */
    private static List<Request> abandoned = new ArrayList<>();
    private static int nextSweep = FIRST_SWEEP;

    static {
        RING.previous = RING.next = RING;
    }

    private Pending() {}

    static synchronized void add(Request request) {
        request.previous = RING;
        request.next = RING.next;
        RING.next.previous = request;
        RING.next = request;
    }

    static synchronized void remove(Request request) {
        request.previous.next = request.next;
        request.next.previous = request.previous;
        request.previous = request.next = null;
    }

    /** Takes over a request that nobody will wait for, and now and then drops those that have ended. */
    static void abandon(Request request) throws MPIException {
        List<Request> due;
        synchronized (Pending.class) {
            abandoned.add(request);
            if (abandoned.size() < nextSweep) return;
            due = takeAbandoned();
        }
        List<Request> active = new ArrayList<>();
        for (Request each : due) {
            if (!each.discardIfComplete()) active.add(each);
        }
        synchronized (Pending.class) {
            abandoned.addAll(active);
            nextSweep = Math.max(FIRST_SWEEP, 2 * abandoned.size());
        }
    }

    /** Leaves the abandoned requests to the library, which is about to end. Their buffers are kept for good. */
    static void freeAbandoned() throws MPIException {
        for (Request request : takeAbandoned()) request.release("MPI_Request_free");
    }

    private static synchronized List<Request> takeAbandoned() {
        List<Request> taken = abandoned;
        abandoned = new ArrayList<>();
        return taken;
    }
}
