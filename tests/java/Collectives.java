import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.IntStream;
import mpi.*;

/** Every collective on three ranks, blocking with arrays and nonblocking with direct buffers; Op and UserFunction. */
final class Collectives extends Check {
    /** An argument that is a buffer, and what it must hold afterwards. */
    record Buf(int[] before, int[] after) {}

    static final int[] ONES = {1, 1, 1}, BACKWARDS = {4, 2, 0};

    static Buf in(int... values) {
        return new Buf(values, values);
    }

    static Buf out(int... after) {
        return new Buf(IntStream.of(after).map(value -> -1).toArray(), after);
    }

    static Buf atRoot(Buf buffer) {
        return rank == 1 ? buffer : null;
    }

    static void both(Comm comm, String name, Object... arguments) throws Exception {
        for (boolean blocks : new boolean[] {true, false}) {
            Object[] actual = arguments.clone();
            for (int i = 0; i < actual.length; i++) {
                if (actual[i] instanceof Buf buf) actual[i] = blocks ? buf.before.clone() : direct(buf.before);
            }
            var method = Arrays.stream(comm.getClass().getMethods())
                    .filter(each -> each.getName().equalsIgnoreCase(blocks ? name : "i" + name))
                    .filter(each -> each.getParameterCount() == actual.length).findAny().orElseThrow();
            if (method.invoke(comm, actual) instanceof Request request) request.waitFor();
            for (int i = 0; i < actual.length; i++) {
                if (arguments[i] instanceof Buf buf) holds(actual[i], buf.after);
            }
        }
    }

    static void rooted() throws Exception {
        both(WORLD, "barrier");
        both(WORLD, "bcast", rank == 1 ? in(5, 6) : out(5, 6), 2, INT, 1);
        both(WORLD, "gather", in(rank), 1, INT, atRoot(out(0, 1, 2)), 1, INT, 1);
        both(WORLD, "gather", rank == 1 ? new Buf(ints(9, 1, 9), ints(0, 1, 2)) : in(rank), 1, INT, 1);
        both(WORLD, "gatherv", in(rank), 1, INT, atRoot(out(2, -1, 1, -1, 0)), ONES, BACKWARDS, INT, 1);
        if (rank == 1) both(WORLD, "gatherv", out(2, -1, -1, -1, 0), ONES, BACKWARDS, INT, 1);
        else both(WORLD, "gatherv", in(rank), 1, INT, 1);
        both(WORLD, "scatter", atRoot(in(0, 1, 2)), 1, INT, out(rank), 1, INT, 1);
        both(WORLD, "scatter", rank == 1 ? in(0, 1, 2) : out(rank), 1, INT, 1);
        both(WORLD, "scatterv", atRoot(in(2, 9, 1, 9, 0)), ONES, BACKWARDS, INT, out(rank), 1, INT, 1);
        if (rank == 1) both(WORLD, "scatterv", in(2, 9, 1, 9, 0), ONES, BACKWARDS, INT, 1);
        else both(WORLD, "scatterv", out(rank), 1, INT, 1);
    }

    static void exchanges() throws Exception {
        both(WORLD, "allGather", in(rank), 1, INT, out(0, 1, 2), 1, INT);
        both(WORLD, "allGather", new Buf(ints(rank, rank, rank), ints(0, 1, 2)), 1, INT);
        both(WORLD, "allGatherv", in(rank), 1, INT, out(2, -1, 1, -1, 0), ONES, BACKWARDS, INT);
        both(WORLD, "allGatherv", new Buf(ints(rank, 9, rank, 9, rank), ints(2, 9, 1, 9, 0)), ONES, BACKWARDS, INT);
        Buf sent = in(10 * rank, 10 * rank + 1, 10 * rank + 2), spread = out(20 + rank, -1, 10 + rank, -1, rank);
        both(WORLD, "allToAll", sent, 1, INT, out(rank, 10 + rank, 20 + rank), 1, INT);
        both(WORLD, "allToAllv", sent, ONES, ints(0, 1, 2), INT, spread, ONES, BACKWARDS, INT);
        Datatype[] types = {INT, INT, INT};
        both(WORLD, "allToAllw", sent, ONES, ints(0, 4, 8), types, spread, ONES, ints(16, 8, 0), types);

        Comm line = WORLD.createCart(ints(3), new boolean[1], false);
        int left = rank - 1, right = rank == 2 ? -1 : rank + 1;
        both(line, "neighborAllGather", in(rank), 1, INT, out(left, right), 1, INT);
        both(line, "neighborAllGatherv", in(rank), 1, INT, out(right, -1, left), ONES, ints(2, 0), INT);
        both(line, "neighborAllToAll", in(rank, rank), 1, INT, out(left, right), 1, INT);
        both(line, "neighborAllToAllv", in(rank), ONES, ints(0, 0), INT, out(right, left), ONES, ints(1, 0), INT);

        Comm inter = WORLD.createIntercomm(WORLD.split(rank == 1 ? 1 : 0, 0), 0, rank == 1 ? 0 : 1, 0);
        both(inter, "gather", rank == 1 ? null : in(rank), 1, INT, atRoot(out(0, 2)), 1, INT, rank == 1 ? MPI.ROOT : 0);
        both(inter, "bcast", rank == 0 ? in(7) : atRoot(out(7)), 1, INT, ints(MPI.ROOT, 0, MPI.PROC_NULL)[rank]);
    }

    static void reductions() throws Exception {
        Buf own = in(rank + 1);
        int upTo = ints(1, 3, 6)[rank];
        both(WORLD, "reduce", own, atRoot(out(6)), 1, INT, MPI.SUM, 1);
        both(WORLD, "reduce", rank == 1 ? new Buf(own.before, ints(6)) : own, 1, INT, MPI.SUM, 1);
        both(WORLD, "allReduce", own, out(3), 1, INT, MPI.MAX);
        both(WORLD, "allReduce", new Buf(own.before, ints(6)), 1, INT, MPI.PROD);
        both(WORLD, "scan", own, out(upTo), 1, INT, MPI.SUM);
        both(WORLD, "scan", new Buf(own.before, ints(upTo)), 1, INT, MPI.SUM);
        both(WORLD, "exScan", own, out(ints(-1, 1, 3)[rank]), 1, INT, MPI.SUM);
        both(WORLD, "exScan", new Buf(own.before, ints(rank == 2 ? 3 : 1)), 1, INT, MPI.SUM);
        int[][] shares = {{3, 6}, {}, {9}};
        both(WORLD, "reduceScatter", in(1, 2, 3), out(shares[rank]), ints(2, 0, 1), INT, MPI.SUM);
        both(WORLD, "reduceScatterBlock", in(1, 2, 3), out(3 * rank + 3), 1, INT, MPI.SUM);
        int[] first = {1, 2, 3}, second = first.clone();
        WORLD.reduceScatter(first, ONES, INT, MPI.SUM);
        WORLD.reduceScatterBlock(second, 1, INT, MPI.SUM);
        check(first[0] == 3 * rank + 3 && second[0] == first[0]);
        byte[] signed = {(byte) (rank - 1)};
        WORLD.allReduce(signed, 1, MPI.BYTE, MPI.MAX);
        equal(signed, new byte[] {1});
    }

    static void usersFunctions() throws Exception {
        Op digits = new Op(new UserFunction() {
            @Override
            public void call(Object inVec, Object inOutVec, int count, Datatype type) {
                int[] in = (int[]) inVec, inOut = (int[]) inOutVec;
                for (int i = 0; i < in.length; i += type == INT ? 1 : 2) {
                    inOut[i] = Integer.parseInt("" + in[i] + inOut[i]);
                }
            }
        }, false);
        both(WORLD, "allReduce", in(rank + 1, 3 - rank), out(123, 321), 2, INT, digits);
        Datatype ends = committed(Datatype.createVector(2, 1, 2, INT));
        both(WORLD, "allReduce", in(rank + 1, 9, 3 - rank), out(123, -1, 321), 1, ends, digits);
        int[] local = {2};
        Comm.reduceLocal(ints(1), local, 1, INT, digits);
        holds(local, 12);
        digits.free();
        check(digits.isNull() && !digits.isCommutative() && MPI.SUM.isCommutative());
        fails(MPI.ERR_OP, () -> Comm.reduceLocal(ints(1), local, 1, INT, digits));
        Op throwing = new Op(new UserFunction() {
            @Override
            public void call(ByteBuffer in, ByteBuffer inOut, int count, Datatype type) throws MPIException {
                throw new MPIException("got " + in.getInt(0));
            }
        }, true);
        Action reduce = () -> Comm.reduceLocal(ints(4), local, 1, INT, throwing);
        equal(raises(MPIException.class, reduce).getMessage(), "got 4");
    }

    public static void main(String[] args) throws Exception {
        runAll(Collectives::rooted, Collectives::exchanges, Collectives::reductions, Collectives::usersFunctions);
    }
}
