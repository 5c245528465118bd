package mpi;

import static mpi.Abi.*;

/** The size and bounds of a datatype, in bytes. */
record Layout(long size, long lb, long extent, long trueLb, long trueExtent) {
    static Layout of(Datatype type) throws MPIException {
        long[] bounds = Call.of("PMPI_Type_get_extent", type).numbers(2);
        long[] trueBounds = Call.of("PMPI_Type_get_true_extent", type).numbers(2);
        long size = Call.of("PMPI_Type_size_c", type).wide();
        return new Layout(size, bounds[0], bounds[1], trueBounds[0], trueBounds[1]);
    }

    /** The offset of the first byte that {@code count} elements touch, of which there is at least one. */
    long low(long count) {
        return Math.addExact(trueLb, Math.min(0, Math.multiplyExact(count - 1, extent)));
    }

    /** The offset just past the last byte. */
    long high(long count) {
        return Math.addExact(trueLb + trueExtent, Math.max(0, Math.multiplyExact(count - 1, extent)));
    }

    /**
     * Checks that {@code count} elements, from the byte {@code offset} on, lie in a buffer of {@code bytes} bytes. They
     * may start before a slice, in what it was cut from.
     */
    void requireWithin(long offset, long count, Object buffer, long bytes) throws MPIException {
        if (count < 0) throw new MPIException(MPI_ERR_COUNT, "the count is " + count);
        if (count == 0 || size == 0) return;
        try {
            long low = Math.addExact(offset, low(count));
            long high = Math.addExact(offset, high(count));
            if (low < 0 && low < -Memory.before(buffer) || high > bytes) {
                throw outside(count, "bytes " + low + " to " + high, bytes);
            }
        } catch (ArithmeticException overflow) {
            throw outside(count, "more than 2^63 bytes", bytes);
        }
    }

    private static MPIException outside(long count, String needs, long bytes) {
        return new MPIException(MPI_ERR_BUFFER,
                "a count of " + count + " of this datatype needs " + needs + ", but the buffer has " + bytes);
    }
}
