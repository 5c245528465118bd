package mpi;

import static mpi.Abi.*;

/** {@code count} elements of a datatype, from the byte {@code offset} of a buffer on. */
record Piece(long offset, long count, int type, Layout layout) {
    /** Reading gaps does no harm, and is quicker than packing until they are this much longer than the data. */
    private static final int CHEAP_GAP_RATIO = 4;

    long low() {
        return offset + layout.low(count);
    }

    long high() {
        return offset + layout.high(count);
    }

    long bytes() {
        return Math.multiplyExact(count, layout.size());
    }

    /** Copies the piece into the same place in native memory whose gaps do not matter. */
    void copyIn(Memory from, long origin) throws MPIException {
        copy(from.array(), from.start(), null, origin, (high() - low()) / (CHEAP_GAP_RATIO + 1) <= bytes());
    }

    /** Copies it back, and writes no byte of a gap. */
    void copyOut(long origin, Memory to) throws MPIException {
        copy(null, origin, to.array(), to.start(), high() - low() == bytes());
    }

    private void copy(Object from, long fromStart, Object to, long toStart, boolean withGaps) throws MPIException {
        if (withGaps) {
            Native.copy(from, fromStart + low(), to, toStart + low(), high() - low());
            return;
        }
        try (Block packed = Block.take(bytes())) {
            Call.check(Native.repack(from, fromStart + offset, to, toStart + offset, count, type, packed.address,
                    bytes(), MPI_COMM_SELF));
        }
    }
}
