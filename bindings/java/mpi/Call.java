package mpi;

import static mpi.Abi.*;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * One call of a C procedure. Its arguments are given in C's order, and become machine words here:
 *
 * <ul>
 * <li>a number, a boolean or a {@link Handle} is passed by value, and null as a null pointer;
 * <li>a string or an array is passed as the address of a copy, which the library does not keep;
 * <li>an {@link Argument} speaks for itself.
 * </ul>
 *
 * The method that makes the call says which results follow the arguments.
 */
final class Call {
    /** What stands for any number of C arguments, or has work to do afterwards. */
    abstract static class Argument {
        abstract void pass(Call call) throws MPIException;

        /** The operation is over, or was never begun. {@code status} is null unless it gave one. */
        abstract void finish(Status status) throws MPIException;
    }

    /** An array of bytes, ints or longs that the procedure may change. */
    static final class Out {
        private final Object array;
        private ByteBuffer memory;
        private int offset;
        private Out earlier;

        Out(Object array) {
            this.array = array;
        }
    }

    private static final Object[] NOTHING = {};

    private final String name;
    private final Object[] arguments;
    private final long[] words = new long[13];
    private int wordCount;
    private Arena arena;
    private Out lastOut;
    private boolean needsInit = true;

    private Call(String name, Object[] arguments) {
        this.name = name;
        this.arguments = arguments;
    }

    static Call of(String name, Object... arguments) {
        return new Call(name, arguments);
    }

    /** Allows the call before {@code MPI.Init} and after {@code MPI.Finalize}. */
    Call anytime() {
        needsInit = false;
        return this;
    }

    /** Throws the exception for an error code, unless it is success. */
    static void check(int code) throws MPIException {
        if (code == MPI_SUCCESS) return;
        throw new MPIException(classOf(code), of("MPI_Error_string", code).anytime().text(MPI_MAX_ERROR_STRING));
    }

    static int classOf(int code) throws MPIException {
        return of("MPI_Error_class", code).anytime().integer();
    }

    /** The text before the first NUL. */
    static String decode(byte[] bytes) {
        int length = 0;
        while (length < bytes.length && bytes[length] != 0) length++;
        return new String(bytes, 0, length, StandardCharsets.UTF_8);
    }

    /** A copy of the first {@code length} values, which C would read whether or not they were there. */
    static int[] first(int length, int[] values, String name) throws MPIException {
        requireLength(length, values == null ? 0 : values.length, name);
        return length == 0 ? new int[0] : Arrays.copyOf(values, length);
    }

    static <T> T[] first(int length, T[] values, String name) throws MPIException {
        requireLength(length, values.length, name);
        return Arrays.copyOf(values, length);
    }

    static int[] first(int length, boolean[] values, String name) throws MPIException {
        requireLength(length, values.length, name);
        int[] flags = new int[length];
        for (int i = 0; i < length; i++) flags[i] = values[i] ? 1 : 0;
        return flags;
    }

    private static void requireLength(int needed, int length, String name) throws MPIException {
        if (needed < 0) throw new MPIException(MPI_ERR_ARG, name + " cannot have " + needed + " entries");
        if (length < needed) throw new MPIException(MPI_ERR_ARG, name + " has " + length + " entries, not " + needed);
    }

    void run() throws MPIException {
        complete(null, NOTHING);
    }

    /** For a procedure that gives {@code count} numbers. Those that are {@code int}s in C need a cast. */
    long[] numbers(int count) throws MPIException {
        Object[] results = new Object[count];
        for (int i = 0; i < count; i++) results[i] = new Out(new long[1]);
        complete(null, results);
        long[] numbers = new long[count];
        for (int i = 0; i < count; i++) numbers[i] = ((long[]) ((Out) results[i]).array)[0];
        return numbers;
    }

    long wide() throws MPIException {
        return numbers(1)[0];
    }

    int integer() throws MPIException {
        return (int) wide();
    }

    boolean flag() throws MPIException {
        return integer() != 0;
    }

    /** For a procedure that gives a string, and perhaps its length. */
    String text(int capacity) throws MPIException {
        byte[] bytes = new byte[capacity + 1];
        complete(null, new Out(bytes), new int[1]);
        return decode(bytes);
    }

    Status status() throws MPIException {
        Status status = new Status();
        complete(status, new Out(status.words));
        return status;
    }

    /** For a procedure that gives a flag and a status. The result is null if the flag is not set. */
    Status statusIfFlag() throws MPIException {
        int[] flag = new int[1];
        Status status = new Status();
        complete(status, new Out(flag), new Out(status.words));
        return flag[0] != 0 ? status : null;
    }

    Request start() throws MPIException {
        return new Request(requestHandle(), this);
    }

    Prequest prepare() throws MPIException {
        return new Prequest(requestHandle(), this);
    }

    private int requestHandle() throws MPIException {
        requireDirect();
        int[] request = new int[1];
        begin(new Out(request));
        return request[0];
    }

    /** Refuses arrays, for an operation that uses its buffers after the call has returned. */
    void requireDirect() {
        for (Object argument : arguments) {
            if (argument instanceof Data data && data.isStaged()) {
                throw new IllegalArgumentException(name + " needs direct buffers");
            }
        }
    }

    /** Makes a call whose operation goes on. If it succeeds, this object must be kept until {@link #finish}. */
    void begin(Object... results) throws MPIException {
        try {
            invoke(results);
        } catch (MPIException | RuntimeException | Error failure) {
            finish(null);
            throw failure;
        }
    }

    void finish(Status status) throws MPIException {
        for (Object argument : arguments) {
            if (argument instanceof Argument special) special.finish(status);
        }
    }

    private void complete(Status status, Object... results) throws MPIException {
        try {
            invoke(results);
        } finally {
            finish(status);
        }
    }

    private void invoke(Object[] results) throws MPIException {
        if (needsInit) MPI.check();
        long procedure = Native.symbol(name);
        arena = Arena.current();
        int mark = arena.mark();
        try {
            pass(arguments);
            pass(results);
            long[] w = words;
            int code = Native.invoke(procedure, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],
                    w[11], w[12]);
            for (Out out = lastOut; out != null; out = out.earlier) Arena.load(out.memory, out.offset, out.array);
            check(code);
        } finally {
            arena.reset(mark);
        }
    }

    void passWord(long word) {
        words[wordCount++] = word;
    }

    void pass(Object... values) throws MPIException {
        for (Object value : values) {
            if (value instanceof Argument special) {
                special.pass(this);
            } else {
                passWord(word(value));
            }
        }
    }

    private long word(Object value) {
        if (value == null) return 0;
        if (value instanceof Number number) return number.longValue();
        if (value instanceof Handle object) return object.handle;
        if (value instanceof Out out) {
            out.offset = arena.store(out.array);
            out.memory = arena.memory();
            out.earlier = lastOut;
            lastOut = out;
            return arena.addressOf(out.offset);
        }
        if (value instanceof Boolean flag) return flag ? 1 : 0;
        if (value instanceof String text) return arena.put(text);
        if (value instanceof Handle[] objects) {
            int[] handles = new int[objects.length];
            for (int i = 0; i < objects.length; i++) handles[i] = (int) word(objects[i]);
            return word(handles);
        }
        if (value instanceof Object[] list) {
            long[] nullTerminated = new long[list.length + 1];
            for (int i = 0; i < list.length; i++) nullTerminated[i] = word(list[i]);
            return word(nullTerminated);
        }
        return arena.addressOf(arena.store(value));
    }
}
