package mpi;

import static mpi.Abi.*;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A datatype and an operation as arguments, for the time of one reduction.
 *
 * <p>C gives a user's function no context but the datatype. So a reduction with a Java function runs on a duplicate of
 * its datatype, by which the one C function that serves them all finds it.
 */
final class Reduction extends Call.Argument {
    private static final Map<Integer, Reduction> UNDER_WAY = new ConcurrentHashMap<>();

    private final Datatype type;
    private final Op op;
    private Datatype carrier;
    private volatile Throwable thrown;

    Reduction(Datatype type, Op op) {
        this.type = type;
        this.op = op;
    }

    static Reduction carriedBy(int handle) {
        return UNDER_WAY.get(handle);
    }

    @Override
    void pass(Call call) throws MPIException {
        long operation = op.operation();
        if (op.function != null) {
            if (type.committedLayout().trueLb() < 0 || type.committedLayout().extent() < 0) {
                throw new MPIException(MPI_ERR_TYPE, "a UserFunction cannot reach data before the start of a buffer");
            }
            carrier = type.dup();
            UNDER_WAY.put((int) carrier.handle, this);
        }
        call.passWord(carrier == null ? type.handle : carrier.handle);
        call.passWord(operation);
    }

    /** Runs the user's function. What it throws waits for the end of the reduction, which the others take part in. */
    void apply(long in, long inOut, int count) {
        try {
            Layout layout = carrier.committedLayout();
            if (count == 0 || layout.size() == 0) return;
            Piece piece = new Piece(0, count, (int) carrier.handle, layout);
            int bytes = Math.toIntExact(Math.max(piece.high(), count * layout.extent()));
            if (bytes == piece.bytes()) {
                call(in, inOut, bytes, count);
                return;
            }
            // The function may use its buffers from end to end, but the library lends only the data itself.
            try (Block left = Block.take(bytes); Block right = Block.take(bytes)) {
                Memory result = new Memory(null, inOut, bytes);
                piece.copyIn(new Memory(null, in, bytes), left.address);
                piece.copyIn(result, right.address);
                call(left.address, right.address, bytes, count);
                piece.copyOut(right.address, result);
            }
        } catch (Throwable failure) {
            if (thrown == null) thrown = failure;
        }
    }

    private void call(long in, long inOut, int bytes, int count) throws MPIException {
        op.function.call(Native.view(in, bytes), Native.view(inOut, bytes), count, type.isNull() ? carrier : type);
    }

    @Override
    void finish(Status status) throws MPIException {
        if (carrier == null) return;
        UNDER_WAY.remove((int) carrier.handle);
        carrier.free();
        carrier = null;
        if (thrown instanceof MPIException failure) throw failure;
        if (thrown instanceof RuntimeException failure) throw failure;
        if (thrown instanceof Error failure) throw failure;
        if (thrown != null) throw new MPIException(thrown);
    }
}
