package mpi;

import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URISyntaxException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The way into C and back. The methods are in {@code crates/java}, and trust every address that they are given. */
final class Native {
    private static final Map<String, Long> SYMBOLS = new ConcurrentHashMap<>();

    static {
        Path jar = jar();
        System.load(jar.resolveSibling("libmpi.so.12").toString());
        System.load(jar.resolveSibling("libtutti_java.so").toString());
    }

    private Native() {}

    /** The libraries lie beside the jar, so the installation can be moved. */
    private static Path jar() {
        try {
            if (Native.class.getResource("Native.class").openConnection() instanceof JarURLConnection connection) {
                return Path.of(connection.getJarFileURL().toURI()).toRealPath();
            }
            throw new IOException("the package mpi was not loaded from a jar");
        } catch (IOException | URISyntaxException cause) {
            throw new LinkageError("cannot find the folder of mpi.jar", cause);
        }
    }

    /** The address of the C procedure or variable of this name. */
    static long symbol(String name) {
        Long address = SYMBOLS.get(name);
        if (address == null) {
            Arena arena = Arena.current();
            int mark = arena.mark();
            address = lookUp(arena.put(name));
            arena.reset(mark);
            if (address == 0) throw new UnsatisfiedLinkError("libmpi.so.12 has no " + name);
            SYMBOLS.put(name, address);
        }
        return address;
    }

    private static native long lookUp(long name);

    /** Calls a procedure, which takes as many of the words as it has parameters, and returns its error code. */
    static native int invoke(long procedure, long a, long b, long c, long d, long e, long f, long g, long h, long i,
            long j, long k, long l, long m);

    /** Calls a blocking send or receive on a direct buffer. */
    static native int transfer(long procedure, Buffer buffer, int count, int type, int peer, int tag, int comm,
            long status);

    /** Calls a procedure that takes nothing and returns a {@code double}. */
    static native double seconds(long procedure);

    /** Copies bytes. Each side is an array and an offset in bytes, or null and an address. */
    static native void copy(Object from, long fromOffset, Object to, long toOffset, long bytes);

    /** As {@link #copy}, but only what a datatype covers, by way of {@code bytes} bytes at {@code packed}. */
    static native int repack(Object from, long fromOffset, Object to, long toOffset, long count, int type, long packed,
            long bytes, int comm);

    /** Where a direct buffer starts. */
    static native long address(Buffer buffer);

    /** What keeps a direct buffer's memory alive, if it was cut from another and the JDK tells. Otherwise null. */
    static native Object owner(Buffer buffer);

    /** A buffer over memory that it does not own. */
    static ByteBuffer view(long address, int bytes) {
        return wrap(address, bytes).order(ByteOrder.nativeOrder());
    }

    private static native ByteBuffer wrap(long address, int bytes);

    /** Memory that is not cleared, or 0 if there is none. */
    static native long allocate(long bytes);

    static native void free(long address);

    /** The {@code MPI_User_function} that calls {@link #reduce}. */
    static native long reduceFunction();

    /** The copy function of a key, which calls {@link #copyAttribute}. */
    static native long copyFunction();

    /** The delete function of a key, which calls {@link #deleteAttribute}. */
    static native long deleteFunction();

    private static long reduce(long in, long inOut, long count, long type) {
        Reduction.carriedBy((int) type).apply(in, inOut, (int) count);
        return 0;
    }

    private static long copyAttribute(long ticket) {
        return Attributes.copy(ticket);
    }

    private static long deleteAttribute(long ticket) {
        Attributes.discard(ticket);
        return 0;
    }
}
