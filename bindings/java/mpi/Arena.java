package mpi;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A thread's stack of native memory, for the small arguments that C takes by address. */
final class Arena {
    private static final ThreadLocal<Arena> CURRENT = new ThreadLocal<>();

    /** A call that is under way may still point into one of these. */
    private final List<ByteBuffer> outgrown = new ArrayList<>();
    private ByteBuffer memory = MPI.newByteBuffer(4096);
    private long address = Native.address(memory);
    private int top;

    static Arena current() {
        Arena arena = CURRENT.get();
        if (arena == null) CURRENT.set(arena = new Arena());
        return arena;
    }

    int mark() {
        return top;
    }

    /** Frees what was reserved since {@code mark}. */
    void reset(int mark) {
        top = mark;
    }

    /** Makes room, and gives its offset in the buffer that {@link #memory} returns next. */
    int reserve(long bytes) {
        int offset = top;
        top = Math.toIntExact(offset + bytes + 7 & -8);
        if (top > memory.capacity()) {
            outgrown.add(memory);
            memory = MPI.newByteBuffer((int) Math.min(2L * top, Integer.MAX_VALUE));
            address = Native.address(memory);
        }
        return offset;
    }

    ByteBuffer memory() {
        return memory;
    }

    long addressOf(int offset) {
        return address + offset;
    }

    /** Stores a C string, and gives its address. */
    long put(String text) {
        if (text.indexOf('\0') >= 0) throw new IllegalArgumentException("a string for MPI holds a NUL character");
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        return addressOf(store(Arrays.copyOf(bytes, bytes.length + 1)));
    }

    /** Stores an array of bytes, ints or longs, and gives its offset. */
    int store(Object array) {
        int offset;
        if (array instanceof int[] ints) {
            offset = reserve(4L * ints.length);
            for (int i = 0; i < ints.length; i++) memory.putInt(offset + 4 * i, ints[i]);
        } else if (array instanceof long[] longs) {
            offset = reserve(8L * longs.length);
            for (int i = 0; i < longs.length; i++) memory.putLong(offset + 8 * i, longs[i]);
        } else {
            byte[] bytes = (byte[]) array;
            offset = reserve(bytes.length);
            memory.put(offset, bytes);
        }
        return offset;
    }

    /** Undoes {@link #store}. */
    static void load(ByteBuffer memory, int offset, Object array) {
        if (array instanceof int[] ints) {
            for (int i = 0; i < ints.length; i++) ints[i] = memory.getInt(offset + 4 * i);
        } else if (array instanceof long[] longs) {
            for (int i = 0; i < longs.length; i++) longs[i] = memory.getLong(offset + 8 * i);
        } else {
            memory.get(offset, (byte[]) array);
        }
    }
}
