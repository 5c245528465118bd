package mpi;

import static mpi.Abi.*;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;

/**
 * Where the bytes of a user's buffer are: in {@code array} from {@code start} on, or if that is null, at the address
 * {@code start}. A {@link Buffer} counts from its first element to its capacity, whatever its position and limit.
 */
record Memory(Object array, long start, long bytes) {
    /** Checks an array of primitives or a buffer, which the caller must keep reachable. Null has no bytes. */
    static Memory of(Object buffer, boolean isWritten) throws MPIException {
        if (buffer == null) return new Memory(null, 0, 0);
        if (buffer instanceof Buffer nio) {
            long bytes = capacity(nio, isWritten);
            if (nio.isDirect()) return new Memory(null, Native.address(nio), bytes);
            if (nio.hasArray()) return new Memory(nio.array(), (long) nio.arrayOffset() * width(nio), bytes);
            throw new MPIException(MPI_ERR_BUFFER, "the buffer is not direct, and gives no access to its array");
        }
        Class<?> element = buffer.getClass().getComponentType();
        if (element == null || !element.isPrimitive()) {
            String kind = buffer.getClass().getSimpleName();
            throw new MPIException(MPI_ERR_BUFFER, kind + " is neither a Buffer nor an array of primitives");
        }
        return new Memory(buffer, 0, (long) Array.getLength(buffer) * width(element));
    }

    /** The size of a buffer in bytes. */
    static long capacity(Buffer buffer, boolean isWritten) throws MPIException {
        if (isWritten && buffer.isReadOnly()) throw new MPIException(MPI_ERR_BUFFER, "the buffer is read-only");
        return (long) buffer.capacity() * width(buffer);
    }

    /** How many bytes lie before a slice, in the array or the direct buffer that it was cut from. */
    static long before(Object buffer) {
        if (!(buffer instanceof Buffer slice)) return 0;
        if (!slice.isDirect()) return (long) slice.arrayOffset() * width(slice);
        return Native.owner(slice) instanceof Buffer whole ? Native.address(slice) - Native.address(whole) : 0;
    }

    static int width(Buffer buffer) {
        if (buffer instanceof ByteBuffer) return 1;
        if (buffer instanceof DoubleBuffer || buffer instanceof LongBuffer) return 8;
        return buffer instanceof IntBuffer || buffer instanceof FloatBuffer ? 4 : 2;
    }

    static int width(Class<?> primitive) {
        if (primitive == double.class || primitive == long.class) return 8;
        if (primitive == int.class || primitive == float.class) return 4;
        return primitive == short.class || primitive == char.class ? 2 : 1;
    }

    /** Copies as many bytes as both have. */
    void copyTo(Memory target) {
        Native.copy(array, start, target.array, target.start, Math.min(bytes, target.bytes));
    }
}
