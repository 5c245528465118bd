import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.IntStream;
import mpi.*;

/** What the test programs share. A failed check ends its process, and so the job. */
abstract class Check {
    interface Action {
        void run() throws Exception;
    }

    static final Intracomm WORLD = MPI.COMM_WORLD;
    static final Datatype INT = MPI.INT;
    static int rank, size;

    static void runAll(Action... tests) throws Exception {
        equal(MPI.InitThread(new String[0], MPI.THREAD_MULTIPLE), MPI.THREAD_MULTIPLE);
        WORLD.setErrhandler(MPI.ERRORS_RETURN);
        rank = WORLD.getRank();
        size = WORLD.getSize();
        for (Action test : tests) {
            test.run();
            WORLD.barrier();
        }
        MPI.Finalize();
        if (rank == 0) System.out.println("ok");
    }

    static void check(boolean holds) {
        equal(holds, true);
    }

    static void equal(Object actual, Object expected) {
        if (Objects.deepEquals(actual, expected)) return;
        throw new AssertionError("[actual, expected] is " + Arrays.deepToString(new Object[] {actual, expected}));
    }

    static void holds(Object buffer, int... expected) {
        if (buffer instanceof IntBuffer ints) buffer = IntStream.range(0, ints.capacity()).map(ints::get).toArray();
        equal(buffer, expected);
    }

    static <T extends Exception> T raises(Class<T> kind, Action action) {
        try {
            action.run();
        } catch (Exception thrown) {
            if (kind.isInstance(thrown)) return kind.cast(thrown);
            throw new AssertionError(thrown);
        }
        throw new AssertionError("no " + kind.getName());
    }

    static void fails(int errorClass, Action action) {
        equal(raises(MPIException.class, action).getErrorClass(), errorClass);
    }

    static int[] ints(int... values) {
        return values;
    }

    static IntBuffer direct(int... values) {
        return MPI.newIntBuffer(values.length).put(0, values);
    }

    static Datatype committed(Datatype type) throws MPIException {
        type.commit();
        return type;
    }
}
