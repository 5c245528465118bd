package mpi;

import static mpi.Abi.*;

import java.util.ArrayDeque;
import java.util.Iterator;

/** Native memory from a pool, because fresh pages cost several times as much as copying into them. */
final class Block implements AutoCloseable {
    private static final long SMALLEST_BYTES = 256;
    private static final long MOST_IDLE_BYTES = 256L << 20;

    /** The most recently used comes first. */
    private static final ArrayDeque<Block> IDLE = new ArrayDeque<>();
    private static long idleBytes;

    final long address;
    /** A power of two. Pages that are never touched cost nothing. */
    private final long bytes;

    private Block(long bytes) throws MPIException {
        this.bytes = bytes;
        address = Native.allocate(bytes);
        if (address == 0) throw new MPIException(MPI_ERR_NO_MEM, "cannot allocate " + bytes + " bytes for staging");
    }

    /** A block of at least this size, with whatever its last user left in it. */
    static Block take(long wanted) throws MPIException {
        long bytes = Long.highestOneBit(Math.max(wanted, SMALLEST_BYTES) - 1) << 1;
        synchronized (IDLE) {
            for (Iterator<Block> blocks = IDLE.iterator(); blocks.hasNext(); ) {
                Block block = blocks.next();
                if (block.bytes == bytes) {
                    blocks.remove();
                    idleBytes -= bytes;
                    return block;
                }
            }
        }
        return new Block(bytes);
    }

    /** Gives the block back. */
    @Override
    public void close() {
        if (bytes > MOST_IDLE_BYTES) {
            Native.free(address);
            return;
        }
        synchronized (IDLE) {
            IDLE.addFirst(this);
            idleBytes += bytes;
            while (idleBytes > MOST_IDLE_BYTES) {
                Block oldest = IDLE.removeLast();
                idleBytes -= oldest.bytes;
                Native.free(oldest.address);
            }
        }
    }
}
