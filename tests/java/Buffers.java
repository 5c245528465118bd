import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.nio.IntBuffer;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import mpi.*;

/** Staging, bounds and the life of buffers. */
final class Buffers extends Check {
    static Status echo(Object from, int count, Datatype type, Object to, int room, Datatype toType)
            throws MPIException {
        return WORLD.sendRecv(from, count, type, rank, 0, to, room, toType, rank, 0);
    }

    static void everyPrimitive() throws MPIException {
        Map<Datatype, Object> arrays = Map.of(MPI.BYTE, new byte[] {1, -2}, MPI.CHAR, new char[] {'a', '\uffff'},
                MPI.SHORT, new short[] {1, -2}, MPI.BOOLEAN, new boolean[] {false, true}, INT, ints(1, -2),
                MPI.LONG, new long[] {1, -2L << 40}, MPI.FLOAT, new float[] {1, .5f}, MPI.DOUBLE, new double[] {1, .1});
        for (var entry : arrays.entrySet()) {
            Object copy = Array.newInstance(entry.getValue().getClass().getComponentType(), 2);
            echo(entry.getValue(), 2, entry.getKey(), copy, 2, entry.getKey());
            equal(copy, entry.getValue());
        }
    }

    static void offsetsAndGaps() throws MPIException {
        int[] to = {-1, -1, -1, -1, -1};
        echo(MPI.slice(ints(1, 2, 3), 1), 2, INT, MPI.slice(to, 1), 4, INT);
        holds(to, -1, 2, 3, -1, -1);
        Datatype sparse = committed(Datatype.createVector(3, 1, 50, INT));
        int[] from = IntStream.range(0, 102).toArray(), target = new int[102], expected = new int[102];
        echo(MPI.slice(from, 1), 1, sparse, target, 1, sparse);
        for (int i = 0; i < 3; i++) expected[50 * i] = 50 * i + 1;
        holds(target, expected);
        // A short message fills the first blocks of the type, which here are the last of the array.
        echo(ints(7), 1, INT, to, 1, committed(Datatype.createIndexed(ints(1, 1), ints(4, 3), INT)));
        holds(to, -1, 2, 3, -1, 7);
        fails(MPI.ERR_TRUNCATE, () -> echo(ints(8, 9), 2, INT, to, 1, INT));
        holds(to, 8, 2, 3, -1, 7);
        int[] large = IntStream.range(0, 1 << 20).toArray(), copy = new int[large.length];
        echo(large, large.length, INT, copy, copy.length, INT);
        holds(copy, large);
    }

    /** While a receive waits, the collector runs and another thread writes to a gap. */
    static void waitingPinsNothing() throws Exception {
        int[] array = new int[3];
        Datatype ends = committed(Datatype.createVector(2, 1, 2, INT));
        Thread waiter = new Thread(() -> {
            try {
                WORLD.sendRecv(null, 0, INT, rank, 1, array, 1, ends, rank, 2);
            } catch (MPIException failure) {
                throw new AssertionError(failure);
            }
        });
        waiter.start();
        WORLD.recv(null, 0, INT, rank, 1);
        WeakReference<Object> garbage = new WeakReference<>(new Object());
        System.gc();
        equal(garbage.get(), null);
        array[1] = 5;
        WORLD.send(ints(4, 6), 2, INT, rank, 2);
        waiter.join();
        holds(array, 4, 5, 6);
    }

    static void mistakes() throws MPIException {
        Datatype backwards = committed(Datatype.createVector(2, 1, -2, INT));
        Datatype spread = committed(Datatype.createVector(2, 1, 2, INT));
        for (Object two : List.of(new int[2], direct(0, 0), MPI.slice(new int[3], 1), MPI.newByteBuffer(11))) {
            fails(MPI.ERR_BUFFER, () -> WORLD.send(two, 3, INT, rank, 0));
            fails(MPI.ERR_BUFFER, () -> WORLD.recv(two, 1, spread, rank, 0));
            fails(MPI.ERR_BUFFER, () -> WORLD.send(two, 1, backwards, rank, 0));
            fails(MPI.ERR_BUFFER, () -> WORLD.allGather(two, 2, INT));
            fails(MPI.ERR_BUFFER, () -> WORLD.allGatherv(two, ints(1, 1), ints(0, 2), INT));
            fails(MPI.ERR_ARG, () -> WORLD.allGatherv(two, ints(1), ints(0, 1), INT));
            fails(MPI.ERR_COUNT, () -> WORLD.send(two, -1, INT, rank, 0));
            fails(MPI.ERR_TYPE, () -> WORLD.send(two, 1, Datatype.createContiguous(1, INT), rank, 0));
            fails(MPI.ERR_RANK, () -> WORLD.send(two, 1, INT, size, 0));
        }
        fails(MPI.ERR_BUFFER, () -> WORLD.iRecv(direct(0), 2, INT, rank, 0));
        fails(MPI.ERR_BUFFER, () -> WORLD.recv(direct(0).asReadOnlyBuffer(), 1, INT, rank, 0));
        fails(MPI.ERR_BUFFER, () -> WORLD.send(new int[1][1], 1, INT, rank, 0));
        fails(MPI.ERR_BUFFER, () -> WORLD.send(null, 1, INT, rank, 0));
        raises(IllegalArgumentException.class, () -> WORLD.iSend(IntBuffer.allocate(1), 1, INT, rank, 0));
    }

    static WeakReference<IntBuffer> receiveAndForget(boolean frees) throws MPIException {
        IntBuffer buffer = direct(0);
        Request request = WORLD.iRecv(buffer, 1, INT, rank, 3);
        if (frees) request.free();
        return new WeakReference<>(buffer);
    }

    static void pendingBuffersStay() throws MPIException {
        var buffers = List.of(receiveAndForget(false), receiveAndForget(true));
        System.gc();
        for (var buffer : buffers) {
            WORLD.sSend(ints(9), 1, INT, rank, 3);
            holds(buffer.get(), 9);
        }
        for (int i = 0; i < 40; i++) {
            receiveAndForget(true);
            WORLD.sSend(ints(9), 1, INT, rank, 3);
        }
        System.gc();
        equal(buffers.get(1).get(), null);
    }

    public static void main(String[] args) throws Exception {
        runAll(Buffers::everyPrimitive, Buffers::offsetsAndGaps, Buffers::waitingPinsNothing, Buffers::mistakes,
                Buffers::pendingBuffersStay);
    }
}
