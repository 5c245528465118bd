package mpi;

import static mpi.Abi.*;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** The attributes of one kind of object. The library holds a ticket for each value, and the value stays here. */
final class Attributes {
    static final Attributes OF_COMM = new Attributes("MPI_Comm");
    static final Attributes OF_TYPE = new Attributes("MPI_Type");
    static final Attributes OF_WIN = new Attributes("MPI_Win");

    /** It has its key, since a value outlives {@link #freeKey} and C code may then get the same number. */
    private record Value(int key, Object object) {}

    private static final Map<Long, Value> VALUES = new ConcurrentHashMap<>();
    private static final AtomicLong LAST_TICKET = new AtomicLong();

    /** The start of the names of this kind's procedures. */
    private final String prefix;
    /** The keys that Java made and has not freed. No other key may be given a ticket. */
    private final Set<Integer> keys = ConcurrentHashMap.newKeySet();

    private Attributes(String prefix) {
        this.prefix = prefix;
    }

    private static long store(Value value) {
        long ticket = LAST_TICKET.incrementAndGet();
        VALUES.put(ticket, value);
        return ticket;
    }

    static long copy(long ticket) {
        return store(VALUES.getOrDefault(ticket, new Value(MPI_KEYVAL_INVALID, null)));
    }

    static void discard(long ticket) {
        VALUES.remove(ticket);
    }

    int createKey() throws MPIException {
        int[] key = new int[1];
        Call.of(prefix + "_create_keyval", Native.copyFunction(), Native.deleteFunction(), new Call.Out(key), 0).run();
        keys.add(key[0]);
        return key[0];
    }

    void freeKey(int key) throws MPIException {
        Call.of(prefix + "_free_keyval", new int[] {key}).run();
        keys.remove(key);
    }

    void set(Handle object, int key, Object value) throws MPIException {
        if (!keys.contains(key)) throw new MPIException(MPI_ERR_KEYVAL, key + " is not a key from createKeyval");
        long ticket = store(new Value(key, value));
        try {
            Call.of(prefix + "_set_attr", object, key, ticket).run();
        } catch (MPIException failure) {
            discard(ticket);
            throw failure;
        }
    }

    Object get(Handle object, int key) throws MPIException {
        long[] valueAndFlag = Call.of(prefix + "_get_attr", object, key).numbers(2);
        long value = valueAndFlag[0];
        if (valueAndFlag[1] == 0) return null;
        Value stored = VALUES.get(value);
        if (stored != null && stored.key() == key) return stored.object();
        return switch (key) {
            case MPI_TAG_UB, MPI_HOST, MPI_IO, MPI_WTIME_IS_GLOBAL, MPI_APPNUM, MPI_LASTUSEDCODE, MPI_UNIVERSE_SIZE,
                    MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR, MPI_WIN_MODEL ->
                Integer.valueOf(Native.view(value, 4).getInt());
            case MPI_WIN_SIZE -> Integer.valueOf(Datatype.narrow(Native.view(value, 8).getLong()));
            default -> Long.valueOf(value);
        };
    }

    void delete(Handle object, int key) throws MPIException {
        Call.of(prefix + "_delete_attr", object, key).run();
    }
}
