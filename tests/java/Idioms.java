import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.List;
import mpi.*;

/** What programs that were written for Open MPI's binding count on, on two ranks. */
final class Idioms extends Check {
    static void freeingWhatIsNull() throws MPIException {
        IntBuffer total = direct(0);
        Request[] requests = {WORLD.iAllReduce(direct(1), total, 1, INT, MPI.SUM), WORLD.iBarrier(),
            WORLD.recvInit(total, 1, INT, rank, 0), WORLD.iSend(total, 1, INT, MPI.PROC_NULL, 0), MPI.REQUEST_NULL};
        Request.waitAll(requests);
        Datatype pair = Datatype.createContiguous(2, INT);
        for (int round = 0; round < 2; round++) {
            for (Request request : requests) {
                request.free();
                check(request.isNull() && request.test());
            }
            pair.free();
            MPI.DATATYPE_NULL.free();
            check(pair.isNull());
        }
        holds(total, size);
    }

    static void reachingBackFromASlice() throws MPIException {
        Datatype backwards = committed(Datatype.createVector(3, 1, -1, INT));
        int[] array = new int[4];
        IntBuffer buffer = direct(0, 0, 0, 0);
        IntBuffer cutTwice = MPI.slice(MPI.slice(direct(1, 2, 3, 4), 1), 1);
        for (IntBuffer from : List.of(MPI.slice(ints(1, 2, 3, 4), 2), cutTwice)) {
            int[] got = new int[3];
            WORLD.send(from, 1, backwards, rank, 0);
            WORLD.recv(got, 3, INT, rank, 0);
            holds(got, 3, 2, 1);
        }
        for (IntBuffer whole : List.of(IntBuffer.wrap(array), buffer)) {
            WORLD.send(ints(5, 6, 7), 3, INT, rank, 0);
            fails(MPI.ERR_BUFFER, () -> WORLD.recv(MPI.slice(whole, 1), 1, backwards, rank, 0));
            WORLD.recv(MPI.slice(whole, 3), 1, backwards, rank, 0);
            holds(whole, 0, 7, 6, 5);
            WORLD.allGatherv(ints(rank + 1), 1, INT, MPI.slice(whole, 2), ints(1, 1), ints(-2, 0), INT);
            holds(whole, 1, 7, 2, 5);
        }
    }

    static void buffersWithNoMeaning() throws MPIException {
        for (Object none : new Object[] {null, new int[0], direct()}) {
            WORLD.send(none, 4, INT, MPI.PROC_NULL, 0);
            equal(WORLD.recv(none, 4, INT, MPI.PROC_NULL, 0).getSource(), MPI.PROC_NULL);
            int[] got = {-1};
            // A shift to the right, in which the ends lack one buffer each.
            WORLD.sendRecv(rank == 0 ? ints(8) : none, 1, INT, rank == 0 ? 1 : MPI.PROC_NULL, 0,
                    rank == 0 ? none : got, 1, INT, rank == 0 ? MPI.PROC_NULL : 0, 0);
            holds(got, rank == 0 ? -1 : 8);
            WORLD.exScan(ints(3), rank == 0 ? none : got, 1, INT, MPI.SUM);
            holds(got, rank == 0 ? -1 : 3);
            WORLD.reduce(ints(2), rank == 0 ? got : none, 1, INT, MPI.SUM, 0);
            holds(got, rank == 0 ? 4 : 3);
        }
        IntBuffer sum = direct(0);
        WORLD.iExScan(direct(5), rank == 0 ? null : sum, 1, INT, MPI.SUM).waitFor();
        holds(sum, 5 * rank);
    }

    static void oneBufferTwice() throws MPIException {
        for (Object both : List.of(ints(1, 2), direct(1, 2))) {
            WORLD.allReduce(both, both, 2, INT, MPI.SUM);
            holds(both, 2, 4);
            WORLD.reduce(both, both, 1, INT, MPI.SUM, 1);
            holds(both, 2 + 2 * rank, 4);
            WORLD.scan(both, both, 2, INT, MPI.SUM);
            holds(both, 2 + 4 * rank, 4 + 4 * rank);
        }
    }

    static void windowsWithoutABuffer() throws MPIException {
        int peer = 1 - rank;
        for (Win win : List.of(new Win(3, 1, MPI.INFO_NULL, WORLD, direct(0), Win.FLAVOR_PRIVATE),
                new Win(3, 1, MPI.INFO_NULL, WORLD, direct(new int[3 * rank]), Win.FLAVOR_SHARED),
                new Win(direct(), 3, 1, MPI.INFO_NULL, WORLD))) {
            IntBuffer got = direct(0, 0);
            System.gc();
            win.fence(0);
            win.put(direct(4, rank), 2, INT, peer, 1, 2, INT);
            win.fence(0);
            win.get(got, 2, INT, rank, 1, 2, INT);
            win.fence(0);
            holds(got, 4, peer);
            equal(win.getAttr(MPI.WIN_SIZE), 12);
            win.free();
        }
    }

    static void codesAreClasses() throws MPIException {
        equal(raises(MPIException.class, () -> WORLD.getAttr(MPI.KEYVAL_INVALID)).getErrorCode(), MPI.ERR_KEYVAL);
        equal(raises(MPIException.class, () -> WORLD.probe(size, 0)).getErrorCode(), MPI.ERR_RANK);
    }

    static void theUniverseHasASize() throws MPIException {
        equal(WORLD.getAttr(MPI.UNIVERSE_SIZE), size);
    }

    static final class Sample extends Struct {
        final int value = addInt();

        @Override
        protected Fields newData() {
            return new Fields();
        }

        final class Fields extends Struct.Data {
            int value() {
                return getInt(value);
            }
        }
    }

    static void outlivingWhatWasFreed() throws MPIException {
        Comm comm = WORLD.dup();
        int key = Comm.createKeyval();
        comm.setAttr(key, "kept");
        Comm.freeKeyval(key);
        equal(comm.getAttr(key), "kept");
        comm.free();

        Sample sample = new Sample();
        ByteBuffer records = MPI.newByteBuffer(8).putInt(4, 9);
        sample.getType().free();
        equal(sample.<Sample.Fields>getData(records, 1).value(), 9);
    }

    public static void main(String[] args) throws Exception {
        runAll(Idioms::freeingWhatIsNull, Idioms::reachingBackFromASlice, Idioms::buffersWithNoMeaning,
                Idioms::oneBufferTwice, Idioms::windowsWithoutABuffer, Idioms::codesAreClasses,
                Idioms::theUniverseHasASize, Idioms::outlivingWhatWasFreed);
    }
}
