package mpi;

import static mpi.Abi.*;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;

/**
 * A user's buffer as an argument: its address, and then its counts and datatypes. Making one checks that the buffer
 * holds all that these describe.
 *
 * <p>A direct buffer is used in place. An array is staged in a {@link Block} with the same layout, so the library sees
 * the user's own datatypes and displacements, and the collector is free to move the array while the call waits.
 */
final class Data extends Call.Argument {
    /** What the library does with a buffer. */
    enum Use {
        READ,
        /** May read and write any of it. An array is copied in too, so what the call leaves alone stays. */
        WRITE,
        /** Writes as much as the status says. */
        RECEIVE,
    }

    /** Keeps a direct buffer's memory from being freed. */
    private final Object buffer;
    private final Memory memory;
    private final List<Piece> pieces = new ArrayList<>(1);
    private final Use use;
    private final Object[] description;
    private Block block;
    /** Where the start of the buffer would be in the block. */
    private long origin;

    private Data(Use use, Object buffer, Memory memory, Object... description) {
        this.use = use;
        this.buffer = buffer;
        this.memory = memory;
        this.description = description;
    }

    private static Data empty(Use use, Object buffer, Object... description) throws MPIException {
        return new Data(use, buffer, Memory.of(buffer, use != Use.READ), description);
    }

    static Data read(Object buffer, int count, Datatype type) throws MPIException {
        return blocks(Use.READ, buffer, count, type, 1);
    }

    static Data write(Object buffer, int count, Datatype type) throws MPIException {
        return blocks(Use.WRITE, buffer, count, type, 1);
    }

    static Data receive(Object buffer, int count, Datatype type) throws MPIException {
        // The status tells which bytes were written only if the type has them in order, with no gaps.
        return blocks(type.isPlain() ? Use.RECEIVE : Use.WRITE, buffer, count, type, 1);
    }

    /** A block of {@code count} elements for each of {@code peers} processes. */
    static Data blocks(Use use, Object buffer, int count, Datatype type, int peers) throws MPIException {
        return empty(use, buffer, count, type).add(0, (long) count * peers, type);
    }

    /** A block for each peer, at a displacement in elements. */
    static Data blocks(Use use, Object buffer, int[] counts, int[] displs, Datatype type, int peers)
            throws MPIException {
        counts = Call.first(peers, counts, "the array of counts");
        displs = Call.first(peers, displs, "the array of displacements");
        Data data = empty(use, buffer, counts, displs, type);
        long extent = type.committedLayout().extent();
        for (int i = 0; i < peers; i++) {
            // A product that overflows is outside any buffer.
            boolean fits = Math.multiplyHigh(displs[i], extent) == displs[i] * extent >> 63;
            data.add(fits ? displs[i] * extent : Long.MAX_VALUE, counts[i], type);
        }
        return data;
    }

    /** A block for each peer, with its own datatype, at a displacement in bytes. */
    static Data blocks(Use use, Object buffer, int[] counts, int[] displs, Datatype[] types, int peers)
            throws MPIException {
        counts = Call.first(peers, counts, "the array of counts");
        displs = Call.first(peers, displs, "the array of displacements");
        types = Call.first(peers, types, "the array of datatypes");
        Data data = empty(use, buffer, counts, displs, types);
        for (int i = 0; i < peers; i++) {
            if (counts[i] != 0) data.add(displs[i], counts[i], types[i]);
        }
        return data;
    }

    /** Only an address, for a procedure that takes the count and the datatype elsewhere. */
    static Data address(Use use, Object buffer, long count, Datatype type) throws MPIException {
        return empty(use, buffer).add(0, count, type);
    }

    /** Only the address of {@code bytes} bytes at {@code position} in an array. */
    static Data packed(Use use, byte[] array, int position, int bytes) throws MPIException {
        MPI.PACKED.layout().requireWithin(position, bytes, array, array.length);
        return new Data(use, array, new Memory(array, position, bytes)).add(0, bytes, MPI.PACKED);
    }

    /** {@code MPI_IN_PLACE}, a count and a datatype. */
    static Data inPlace() {
        return new Data(Use.READ, null, new Memory(null, MPI_IN_PLACE, 0), 0, MPI.DATATYPE_NULL);
    }

    /** A buffer that has no meaning on this process, followed by {@code description}. */
    static Data unused(Object... description) {
        return new Data(Use.READ, null, new Memory(null, 0, 0), description);
    }

    private Data add(long offset, long count, Datatype type) throws MPIException {
        Layout layout = type.committedLayout();
        layout.requireWithin(offset, count, buffer, memory.bytes());
        if (count > 0 && layout.size() > 0) pieces.add(new Piece(offset, count, (int) type.handle, layout));
        return this;
    }

    boolean isStaged() {
        return memory.array() != null;
    }

    @Override
    void pass(Call call) throws MPIException {
        if (isStaged() && !pieces.isEmpty()) stage();
        call.passWord(isStaged() ? origin : memory.start());
        call.pass(description);
    }

    private void stage() throws MPIException {
        long low = Long.MAX_VALUE;
        long high = 0;
        for (Piece piece : pieces) {
            low = Math.min(low, piece.low());
            high = Math.max(high, piece.high());
        }
        // Rounding down keeps each element as aligned as it is in the array.
        low &= -16;
        Block taken = Block.take(high - low);
        origin = taken.address - low;
        try {
            if (use != Use.RECEIVE) {
                for (Piece piece : pieces) piece.copyIn(memory, origin);
            }
            block = taken;
        } finally {
            if (block == null) taken.close();
        }
    }

    @Override
    void finish(Status status) throws MPIException {
        Reference.reachabilityFence(buffer);
        if (block == null) return;
        try {
            if (use == Use.WRITE) {
                for (Piece piece : pieces) piece.copyOut(origin, memory);
            } else if (use == Use.RECEIVE && status != null) {
                new Memory(null, origin, Math.min(status.bytes(), pieces.get(0).bytes())).copyTo(memory);
            }
        } finally {
            block.close();
            block = null;
        }
    }
}
