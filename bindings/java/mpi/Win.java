package mpi;

import static mpi.Abi.*;
import static mpi.Data.Use.READ;
import static mpi.Data.Use.WRITE;

import java.nio.Buffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** A window of memory for one-sided communication. All its buffers are direct, and stay reachable while in use. */
public final class Win extends Handle implements Freeable {
    public static final int WIN_NULL = 0;
    public static final int FLAVOR_PRIVATE = 0;
    public static final int FLAVOR_SHARED = 1;

    /** Other processes may write to a window that this one has dropped. */
    private static final Set<Win> OPEN = ConcurrentHashMap.newKeySet();

    /** The window's memory, by address. */
    private final Map<Long, Buffer> exposed = new ConcurrentHashMap<>();
    /** The calls whose buffers the library may still use, by target. */
    private final Map<Integer, List<Call>> unfinished = new ConcurrentHashMap<>();

    /**
     * {@code MPI_Win_create}, with {@code size} and {@code dispUnit} in elements of the buffer. With an empty buffer,
     * which programs pass for lack of a null one, the window has memory of its own.
     */
    public Win(Buffer base, int size, int dispUnit, Info info, Comm comm) throws MPIException {
        this(base, base.capacity() == 0, size, dispUnit, info, comm);
    }

    /**
     * {@code MPI_Win_allocate}, for either flavour. A buffer cannot be pointed at other memory, so {@code base} is the
     * window if it is long enough. Otherwise the window has memory of its own.
     */
    public Win(int size, int dispUnit, Info info, Comm comm, Buffer base, int flavor) throws MPIException {
        this(base, base.capacity() < size, size, dispUnit, info, comm);
    }

    private Win(Buffer base, boolean allocates, int size, int dispUnit, Info info, Comm comm) throws MPIException {
        this(allocates ? MPI.newByteBuffer(inBytes(Math.max(size, 0), base)) : base, (long) size * Memory.width(base),
                inBytes(dispUnit, base), info, comm);
    }

    private Win(Buffer memory, long bytes, int unitBytes, Info info, Comm comm) throws MPIException {
        this(Call.of("MPI_Win_create", address(memory), held(memory, bytes), unitBytes, info, comm));
        exposed.put(address(memory), memory);
    }

    /** {@code MPI_Win_create_dynamic}. */
    public Win(Info info, Comm comm) throws MPIException {
        this(Call.of("MPI_Win_create_dynamic", info, comm));
    }

    private Win(Call create) throws MPIException {
        super(create.integer());
        OPEN.add(this);
    }

    private static long address(Buffer base) {
        if (!base.isDirect()) throw new IllegalArgumentException("a window needs a direct buffer");
        return Native.address(base);
    }

    private static int inBytes(int elements, Buffer base) throws MPIException {
        return Datatype.narrow((long) elements * Memory.width(base));
    }

    /** Returns {@code bytes}, if the buffer has that many. */
    private static long held(Buffer memory, long bytes) throws MPIException {
        long capacity = Memory.capacity(memory, true);
        if (bytes <= capacity) return bytes;
        throw new MPIException(MPI_ERR_BUFFER, "the size is " + bytes + " bytes, but the buffer has " + capacity);
    }

    /** {@code MPI_Win_attach}, with {@code size} in elements of the buffer. */
    public void attach(Buffer base, int size) throws MPIException {
        Call.of("MPI_Win_attach", this, address(base), held(base, (long) size * Memory.width(base))).run();
        exposed.put(address(base), base);
    }

    /** {@code MPI_Win_detach}. */
    public void detach(Buffer base) throws MPIException {
        Call.of("MPI_Win_detach", this, address(base)).run();
        exposed.remove(address(base));
    }

    /** {@code MPI_Win_free}. */
    @Override
    public void free() throws MPIException {
        release("MPI_Win_free");
        exposed.clear();
        unfinished.clear();
        OPEN.remove(this);
    }

    private void issue(int target, Call call) throws MPIException {
        call.requireDirect();
        call.begin();
        keep(target, List.of(call));
    }

    private void keep(int target, List<Call> calls) {
        unfinished.compute(target, (rank, earlier) -> {
            List<Call> all = earlier == null ? new ArrayList<>() : earlier;
            all.addAll(calls);
            return all;
        });
    }

    /** Makes a call that completes the operations on {@code targets}, but not those that threads add meanwhile. */
    private void synchronize(Set<Integer> targets, Call call) throws MPIException {
        Map<Integer, List<Call>> earlier = new HashMap<>();
        for (Integer target : targets) {
            List<Call> calls = unfinished.remove(target);
            if (calls != null) earlier.put(target, calls);
        }
        try {
            call.run();
            earlier.clear();
        } finally {
            earlier.forEach(this::keep);
        }
    }

    /** {@link MPI#NO_OP} reads nothing. */
    private static Data operand(Buffer origin, int count, Datatype type, Op op) throws MPIException {
        return op == MPI.NO_OP ? Data.unused(0, MPI.DATATYPE_NULL) : Data.read(origin, count, type);
    }

    /** {@code MPI_Put}. */
    public void put(Buffer origin, int orgCount, Datatype orgType, int targetRank, int targetDisp, int targetCount,
            Datatype targetType) throws MPIException {
        issue(targetRank, Call.of("MPI_Put", Data.read(origin, orgCount, orgType), targetRank, targetDisp, targetCount,
                targetType, this));
    }

    /** {@code MPI_Rput}. */
    public Request rPut(Buffer origin, int orgCount, Datatype orgType, int targetRank, int targetDisp, int targetCount,
            Datatype targetType) throws MPIException {
        return Call.of("MPI_Rput", Data.read(origin, orgCount, orgType), targetRank, targetDisp, targetCount,
                targetType, this).start();
    }

    /** {@code MPI_Get}. */
    public void get(Buffer origin, int orgCount, Datatype orgType, int targetRank, int targetDisp, int targetCount,
            Datatype targetType) throws MPIException {
        issue(targetRank, Call.of("MPI_Get", Data.write(origin, orgCount, orgType), targetRank, targetDisp, targetCount,
                targetType, this));
    }

    /** {@code MPI_Rget}. */
    public Request rGet(Buffer origin, int orgCount, Datatype orgType, int targetRank, int targetDisp, int targetCount,
            Datatype targetType) throws MPIException {
        return Call.of("MPI_Rget", Data.write(origin, orgCount, orgType), targetRank, targetDisp, targetCount,
                targetType, this).start();
    }

    /** {@code MPI_Accumulate}. */
    public void accumulate(Buffer origin, int orgCount, Datatype orgType, int targetRank, int targetDisp,
            int targetCount, Datatype targetType, Op op) throws MPIException {
        issue(targetRank, Call.of("MPI_Accumulate", Data.read(origin, orgCount, orgType), targetRank, targetDisp,
                targetCount, targetType, op, this));
    }

    /** {@code MPI_Raccumulate}. */
    public Request rAccumulate(Buffer origin, int orgCount, Datatype orgType, int targetRank, int targetDisp,
            int targetCount, Datatype targetType, Op op) throws MPIException {
        return Call.of("MPI_Raccumulate", Data.read(origin, orgCount, orgType), targetRank, targetDisp, targetCount,
                targetType, op, this).start();
    }

    /** {@code MPI_Get_accumulate}. */
    public void getAccumulate(Buffer origin, int orgCount, Datatype orgType, Buffer resultAddr, int resultCount,
            Datatype resultType, int targetRank, int targetDisp, int targetCount, Datatype targetType, Op op)
            throws MPIException {
        issue(targetRank, Call.of("MPI_Get_accumulate", operand(origin, orgCount, orgType, op),
                Data.write(resultAddr, resultCount, resultType), targetRank, targetDisp, targetCount, targetType, op,
                this));
    }

    /** {@code MPI_Rget_accumulate}. */
    public Request rGetAccumulate(Buffer origin, int orgCount, Datatype orgType, Buffer resultAddr, int resultCount,
            Datatype resultType, int targetRank, int targetDisp, int targetCount, Datatype targetType, Op op)
            throws MPIException {
        return Call.of("MPI_Rget_accumulate", operand(origin, orgCount, orgType, op),
                Data.write(resultAddr, resultCount, resultType), targetRank, targetDisp, targetCount, targetType, op,
                this).start();
    }

    /** {@code MPI_Compare_and_swap}. */
    public void compareAndSwap(Buffer origin, Buffer compareAddr, Buffer resultAddr, Datatype targetType,
            int targetRank, int targetDisp) throws MPIException {
        issue(targetRank, Call.of("MPI_Compare_and_swap", Data.address(READ, origin, 1, targetType),
                Data.address(READ, compareAddr, 1, targetType), Data.address(WRITE, resultAddr, 1, targetType),
                targetType, targetRank, targetDisp, this));
    }

    /** {@code MPI_Fetch_and_op}. */
    public void fetchAndOp(Buffer origin, Buffer resultAddr, Datatype dataType, int targetRank, int targetDisp, Op op)
            throws MPIException {
        Data operand = op == MPI.NO_OP ? null : Data.address(READ, origin, 1, dataType);
        issue(targetRank, Call.of("MPI_Fetch_and_op", operand, Data.address(WRITE, resultAddr, 1, dataType), dataType,
                targetRank, targetDisp, op, this));
    }

    /** {@code MPI_Win_fence}. */
    public void fence(int assertion) throws MPIException {
        synchronize(unfinished.keySet(), Call.of("MPI_Win_fence", assertion, this));
    }

    /** {@code MPI_Win_start}. */
    public void start(Group group, int assertion) throws MPIException {
        Call.of("MPI_Win_start", group, assertion, this).run();
    }

    /** {@code MPI_Win_complete}. */
    public void complete() throws MPIException {
        synchronize(unfinished.keySet(), Call.of("MPI_Win_complete", this));
    }

    /** {@code MPI_Win_post}. */
    public void post(Group group, int assertion) throws MPIException {
        Call.of("MPI_Win_post", group, assertion, this).run();
    }

    /** {@code MPI_Win_wait}. */
    public void waitFor() throws MPIException {
        Call.of("MPI_Win_wait", this).run();
    }

    /** {@code MPI_Win_test}. */
    public boolean test() throws MPIException {
        return Call.of("MPI_Win_test", this).flag();
    }

    /** {@code MPI_Win_lock}. */
    public void lock(int lockType, int rank, int assertion) throws MPIException {
        Call.of("MPI_Win_lock", lockType, rank, assertion, this).run();
    }

    /** {@code MPI_Win_unlock}. */
    public void unlock(int rank) throws MPIException {
        synchronize(Set.of(rank), Call.of("MPI_Win_unlock", rank, this));
    }

    /** {@code MPI_Win_lock_all}. */
    public void lockAll(int assertion) throws MPIException {
        Call.of("MPI_Win_lock_all", assertion, this).run();
    }

    /** {@code MPI_Win_unlock_all}. */
    public void unlockAll() throws MPIException {
        synchronize(unfinished.keySet(), Call.of("MPI_Win_unlock_all", this));
    }

    /** {@code MPI_Win_flush}. */
    public void flush(int targetRank) throws MPIException {
        synchronize(Set.of(targetRank), Call.of("MPI_Win_flush", targetRank, this));
    }

    /** {@code MPI_Win_flush_all}. */
    public void flushAll() throws MPIException {
        synchronize(unfinished.keySet(), Call.of("MPI_Win_flush_all", this));
    }

    /** {@code MPI_Win_flush_local}. */
    public void flushLocal(int targetRank) throws MPIException {
        synchronize(Set.of(targetRank), Call.of("MPI_Win_flush_local", targetRank, this));
    }

    /** {@code MPI_Win_flush_local_all}. */
    public void flushLocalAll() throws MPIException {
        synchronize(unfinished.keySet(), Call.of("MPI_Win_flush_local_all", this));
    }

    /** {@code MPI_Win_sync}. */
    public void sync() throws MPIException {
        Call.of("MPI_Win_sync", this).run();
    }

    /** {@code MPI_Win_get_group}. */
    public Group getGroup() throws MPIException {
        return new Group(Call.of("MPI_Win_get_group", this).integer());
    }

    /** {@code MPI_Win_set_info}. */
    public void setInfo(Info info) throws MPIException {
        Call.of("MPI_Win_set_info", this, info).run();
    }

    /** {@code MPI_Win_get_info}. */
    public Info getInfo() throws MPIException {
        return new Info(Call.of("MPI_Win_get_info", this).integer());
    }

    /** {@code MPI_Win_set_errhandler}. */
    public void setErrhandler(Errhandler errhandler) throws MPIException {
        Call.of("MPI_Win_set_errhandler", this, errhandler).run();
    }

    /** {@code MPI_Win_get_errhandler}. */
    public Errhandler getErrhandler() throws MPIException {
        return Errhandler.of("MPI_Win_get_errhandler", this);
    }

    /** {@code MPI_Win_call_errhandler}. */
    public void callErrhandler(int errorCode) throws MPIException {
        Call.of("MPI_Win_call_errhandler", this, errorCode).run();
    }

    /** {@code MPI_Win_set_name}. */
    public void setName(String name) throws MPIException {
        Call.of("MPI_Win_set_name", this, name).run();
    }

    /** {@code MPI_Win_get_name}. */
    public String getName() throws MPIException {
        return Call.of("MPI_Win_get_name", this).text(MPI_MAX_OBJECT_NAME);
    }

    /** {@code MPI_Win_create_keyval}. */
    public static int createKeyval() throws MPIException {
        return Attributes.OF_WIN.createKey();
    }

    public static void freeKeyval(int keyval) throws MPIException {
        Attributes.OF_WIN.freeKey(keyval);
    }

    public void setAttr(int keyval, Object value) throws MPIException {
        Attributes.OF_WIN.set(this, keyval, value);
    }

    /** The value, or null if there is none. A predefined attribute is an Integer, but the base is a Long. */
    public Object getAttr(int keyval) throws MPIException {
        return Attributes.OF_WIN.get(this, keyval);
    }

    public void deleteAttr(int keyval) throws MPIException {
        Attributes.OF_WIN.delete(this, keyval);
    }
}
