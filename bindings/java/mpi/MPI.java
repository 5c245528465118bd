package mpi;

import static mpi.Abi.*;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** The constants, the start and end of MPI, and helpers for buffers. */
public final class MPI {
    public static final Intracomm COMM_WORLD = new Intracomm(MPI_COMM_WORLD), COMM_SELF = new Intracomm(MPI_COMM_SELF);
    public static final Request REQUEST_NULL = new Request();
    public static final Group GROUP_EMPTY = new Group(MPI_GROUP_EMPTY);
    public static final Info INFO_ENV = new Info(MPI_INFO_ENV), INFO_NULL = new Info(MPI_INFO_NULL);

    public static final Errhandler ERRORS_ARE_FATAL = new Errhandler(MPI_ERRORS_ARE_FATAL),
            ERRORS_ABORT = new Errhandler(MPI_ERRORS_ABORT), ERRORS_RETURN = new Errhandler(MPI_ERRORS_RETURN);

    public static final Op MAX = new Op(MPI_MAX), MIN = new Op(MPI_MIN), SUM = new Op(MPI_SUM), PROD = new Op(MPI_PROD),
            LAND = new Op(MPI_LAND), BAND = new Op(MPI_BAND), LOR = new Op(MPI_LOR), BOR = new Op(MPI_BOR),
            LXOR = new Op(MPI_LXOR), BXOR = new Op(MPI_BXOR), MINLOC = new Op(MPI_MINLOC), MAXLOC = new Op(MPI_MAXLOC),
            REPLACE = new Op(MPI_REPLACE), NO_OP = new Op(MPI_NO_OP);

    public static final Datatype DATATYPE_NULL = Datatype.predefined(MPI_DATATYPE_NULL, byte.class);
    public static final Datatype BYTE = Datatype.predefined(MPI_INT8_T, byte.class);
    public static final Datatype CHAR = Datatype.predefined(MPI_UINT16_T, char.class);
    public static final Datatype SHORT = Datatype.predefined(MPI_INT16_T, short.class);
    public static final Datatype BOOLEAN = Datatype.predefined(MPI_UINT8_T, boolean.class);
    public static final Datatype INT = Datatype.predefined(MPI_INT32_T, int.class);
    public static final Datatype LONG = Datatype.predefined(MPI_INT64_T, long.class);
    public static final Datatype FLOAT = Datatype.predefined(MPI_FLOAT, float.class);
    public static final Datatype DOUBLE = Datatype.predefined(MPI_DOUBLE, double.class);
    public static final Datatype PACKED = Datatype.predefined(MPI_PACKED, byte.class);
    public static final Datatype FLOAT_COMPLEX = Datatype.predefined(MPI_C_FLOAT_COMPLEX, float.class);
    public static final Datatype DOUBLE_COMPLEX = Datatype.predefined(MPI_C_DOUBLE_COMPLEX, double.class);
    public static final Datatype INT2 = Datatype.predefined(MPI_2INT, byte.class);
    public static final Datatype SHORT_INT = Datatype.predefined(MPI_SHORT_INT, byte.class);
    public static final Datatype LONG_INT = Datatype.predefined(MPI_LONG_INT, byte.class);
    public static final Datatype FLOAT_INT = Datatype.predefined(MPI_FLOAT_INT, byte.class);
    public static final Datatype DOUBLE_INT = Datatype.predefined(MPI_DOUBLE_INT, byte.class);

    public static final int VERSION = MPI_VERSION, SUBVERSION = MPI_SUBVERSION;
    public static final int THREAD_SINGLE = MPI_THREAD_SINGLE, THREAD_FUNNELED = MPI_THREAD_FUNNELED,
            THREAD_SERIALIZED = MPI_THREAD_SERIALIZED, THREAD_MULTIPLE = MPI_THREAD_MULTIPLE;
    public static final int ANY_SOURCE = MPI_ANY_SOURCE, ANY_TAG = MPI_ANY_TAG, PROC_NULL = MPI_PROC_NULL,
            ROOT = MPI_ROOT, UNDEFINED = MPI_UNDEFINED;
    public static final int IDENT = MPI_IDENT, CONGRUENT = MPI_CONGRUENT, SIMILAR = MPI_SIMILAR, UNEQUAL = MPI_UNEQUAL;
    public static final int GRAPH = MPI_GRAPH, DIST_GRAPH = MPI_DIST_GRAPH, CART = MPI_CART;
    public static final int KEYVAL_INVALID = MPI_KEYVAL_INVALID, TAG_UB = MPI_TAG_UB, HOST = MPI_HOST, IO = MPI_IO,
            WTIME_IS_GLOBAL = MPI_WTIME_IS_GLOBAL, APPNUM = MPI_APPNUM, LASTUSEDCODE = MPI_LASTUSEDCODE,
            UNIVERSE_SIZE = MPI_UNIVERSE_SIZE, WIN_BASE = MPI_WIN_BASE, WIN_SIZE = MPI_WIN_SIZE,
            WIN_DISP_UNIT = MPI_WIN_DISP_UNIT;
    public static final int BSEND_OVERHEAD = MPI_BSEND_OVERHEAD, MAX_OBJECT_NAME = MPI_MAX_OBJECT_NAME,
            MAX_PORT_NAME = MPI_MAX_PORT_NAME, MAX_DATAREP_STRING = MPI_MAX_DATAREP_STRING,
            MAX_INFO_KEY = MPI_MAX_INFO_KEY, MAX_INFO_VAL = MPI_MAX_INFO_VAL;
    public static final int ORDER_C = MPI_ORDER_C, ORDER_FORTRAN = MPI_ORDER_FORTRAN,
            DISTRIBUTE_BLOCK = MPI_DISTRIBUTE_BLOCK, DISTRIBUTE_CYCLIC = MPI_DISTRIBUTE_CYCLIC,
            DISTRIBUTE_NONE = MPI_DISTRIBUTE_NONE, DISTRIBUTE_DFLT_DARG = MPI_DISTRIBUTE_DFLT_DARG;
    public static final int MODE_CREATE = MPI_MODE_CREATE, MODE_RDONLY = MPI_MODE_RDONLY, MODE_WRONLY = MPI_MODE_WRONLY,
            MODE_RDWR = MPI_MODE_RDWR, MODE_DELETE_ON_CLOSE = MPI_MODE_DELETE_ON_CLOSE,
            MODE_UNIQUE_OPEN = MPI_MODE_UNIQUE_OPEN, MODE_EXCL = MPI_MODE_EXCL, MODE_APPEND = MPI_MODE_APPEND,
            MODE_SEQUENTIAL = MPI_MODE_SEQUENTIAL;
    public static final int DISPLACEMENT_CURRENT = MPI_DISPLACEMENT_CURRENT, SEEK_SET = MPI_SEEK_SET,
            SEEK_CUR = MPI_SEEK_CUR, SEEK_END = MPI_SEEK_END;
    public static final int MODE_NOCHECK = MPI_MODE_NOCHECK, MODE_NOPRECEDE = MPI_MODE_NOPRECEDE,
            MODE_NOPUT = MPI_MODE_NOPUT, MODE_NOSTORE = MPI_MODE_NOSTORE, MODE_NOSUCCEED = MPI_MODE_NOSUCCEED,
            LOCK_EXCLUSIVE = MPI_LOCK_EXCLUSIVE, LOCK_SHARED = MPI_LOCK_SHARED;

    public static final int SUCCESS = MPI_SUCCESS, ERR_BUFFER = MPI_ERR_BUFFER, ERR_COUNT = MPI_ERR_COUNT,
            ERR_TYPE = MPI_ERR_TYPE, ERR_TAG = MPI_ERR_TAG, ERR_COMM = MPI_ERR_COMM, ERR_RANK = MPI_ERR_RANK,
            ERR_REQUEST = MPI_ERR_REQUEST, ERR_ROOT = MPI_ERR_ROOT, ERR_GROUP = MPI_ERR_GROUP, ERR_OP = MPI_ERR_OP,
            ERR_TOPOLOGY = MPI_ERR_TOPOLOGY, ERR_DIMS = MPI_ERR_DIMS, ERR_ARG = MPI_ERR_ARG,
            ERR_UNKNOWN = MPI_ERR_UNKNOWN, ERR_TRUNCATE = MPI_ERR_TRUNCATE, ERR_OTHER = MPI_ERR_OTHER,
            ERR_INTERN = MPI_ERR_INTERN, ERR_IN_STATUS = MPI_ERR_IN_STATUS, ERR_PENDING = MPI_ERR_PENDING,
            ERR_ACCESS = MPI_ERR_ACCESS, ERR_AMODE = MPI_ERR_AMODE, ERR_ASSERT = MPI_ERR_ASSERT,
            ERR_BAD_FILE = MPI_ERR_BAD_FILE, ERR_BASE = MPI_ERR_BASE, ERR_CONVERSION = MPI_ERR_CONVERSION,
            ERR_DISP = MPI_ERR_DISP, ERR_DUP_DATAREP = MPI_ERR_DUP_DATAREP, ERR_FILE_EXISTS = MPI_ERR_FILE_EXISTS,
            ERR_FILE_IN_USE = MPI_ERR_FILE_IN_USE, ERR_FILE = MPI_ERR_FILE, ERR_INFO_KEY = MPI_ERR_INFO_KEY,
            ERR_INFO_NOKEY = MPI_ERR_INFO_NOKEY, ERR_INFO_VALUE = MPI_ERR_INFO_VALUE, ERR_INFO = MPI_ERR_INFO,
            ERR_IO = MPI_ERR_IO, ERR_KEYVAL = MPI_ERR_KEYVAL, ERR_LOCKTYPE = MPI_ERR_LOCKTYPE, ERR_NAME = MPI_ERR_NAME,
            ERR_NO_MEM = MPI_ERR_NO_MEM, ERR_NOT_SAME = MPI_ERR_NOT_SAME, ERR_NO_SPACE = MPI_ERR_NO_SPACE,
            ERR_NO_SUCH_FILE = MPI_ERR_NO_SUCH_FILE, ERR_PORT = MPI_ERR_PORT, ERR_PROC_ABORTED = MPI_ERR_PROC_ABORTED,
            ERR_QUOTA = MPI_ERR_QUOTA, ERR_READ_ONLY = MPI_ERR_READ_ONLY, ERR_RMA_CONFLICT = MPI_ERR_RMA_CONFLICT,
            ERR_RMA_SYNC = MPI_ERR_RMA_SYNC, ERR_SERVICE = MPI_ERR_SERVICE, ERR_SIZE = MPI_ERR_SIZE,
            ERR_SPAWN = MPI_ERR_SPAWN, ERR_UNSUPPORTED_DATAREP = MPI_ERR_UNSUPPORTED_DATAREP,
            ERR_UNSUPPORTED_OPERATION = MPI_ERR_UNSUPPORTED_OPERATION, ERR_WIN = MPI_ERR_WIN,
            ERR_LASTCODE = MPI_ERR_LASTCODE;

    /** The library has no such class, and reports {@link #ERR_OTHER} or {@link #ERR_NO_MEM}. */
    public static final int ERR_SYSRESOURCE = -2;

    /** These read and write the pairs of {@link #MINLOC} and {@link #MAXLOC}. */
    public static final Int2 int2 = new Int2();
    public static final ShortInt shortInt = new ShortInt();
    public static final LongInt longInt = new LongInt();
    public static final FloatInt floatInt = new FloatInt();
    public static final DoubleInt doubleInt = new DoubleInt();

    private static volatile boolean isRunning;
    private static byte[] attached;
    /** What the library has in place of the attached array. */
    private static Block attachedBlock;

    /** Only for programs that name the static members through an object. */
    public MPI() {}

    /** Throws unless MPI is running, which C code in this process may have brought about. */
    static void check() throws MPIException {
        if (isRunning) return;
        if (!isInitialized()) throw new MPIException("MPI is not initialized");
        if (isFinalized()) throw new MPIException("MPI is already finalized");
        isRunning = true;
    }

    /** {@code MPI_Init}, which returns {@code args}. */
    public static String[] Init(String[] args) throws MPIException {
        starting("MPI_Init", null, null).run();
        return args;
    }

    /** {@code MPI_Init_thread}, which returns the level that is provided. */
    public static int InitThread(String[] args, int required) throws MPIException {
        return starting("MPI_Init_thread", null, null, required).integer();
    }

    private static Call starting(String procedure, Object... arguments) throws MPIException {
        if (isInitialized()) throw new MPIException("MPI is already initialized");
        return Call.of(procedure, arguments).anytime();
    }

    /** {@code MPI_Finalize}. */
    public static void Finalize() throws MPIException {
        Pending.freeAbandoned();
        Call.of("MPI_Finalize").run();
        isRunning = false;
    }

    /** {@code MPI_Initialized}. */
    public static boolean isInitialized() throws MPIException {
        return Call.of("MPI_Initialized").anytime().flag();
    }

    /** {@code MPI_Finalized}. */
    public static boolean isFinalized() throws MPIException {
        return Call.of("MPI_Finalized").anytime().flag();
    }

    /** {@code MPI_Query_thread}. */
    public static int queryThread() throws MPIException {
        return Call.of("MPI_Query_thread").integer();
    }

    /** {@code MPI_Is_thread_main}. */
    public static boolean isThreadMain() throws MPIException {
        return Call.of("MPI_Is_thread_main").flag();
    }

    /** {@code MPI_Wtime}. */
    public static double wtime() throws MPIException {
        return Native.seconds(Native.symbol("MPI_Wtime"));
    }

    /** {@code MPI_Wtick}. */
    public static double wtick() throws MPIException {
        return Native.seconds(Native.symbol("MPI_Wtick"));
    }

    /** The version of the standard. */
    public static Version getVersion() {
        return new Version(VERSION, SUBVERSION);
    }

    /** {@code MPI_Get_library_version}. */
    public static String getLibVersion() {
        return Unchecked.get(() -> Call.of("MPI_Get_library_version").anytime().text(MPI_MAX_LIBRARY_VERSION_STRING));
    }

    /** {@code MPI_Get_processor_name}. */
    public static String getProcessorName() throws MPIException {
        return Call.of("MPI_Get_processor_name").text(MPI_MAX_PROCESSOR_NAME);
    }

    /** {@code MPI_Buffer_attach}. Only the array's length matters. */
    public static synchronized void attachBuffer(byte[] buffer) throws MPIException {
        Block block = Block.take(buffer.length);
        try {
            Call.of("MPI_Buffer_attach", block.address, buffer.length).run();
        } catch (MPIException failure) {
            block.close();
            throw failure;
        }
        attached = buffer;
        attachedBlock = block;
    }

    /** {@code MPI_Buffer_detach}, which returns the attached array, or null. */
    public static synchronized byte[] detachBuffer() throws MPIException {
        Call.of("MPI_Buffer_detach").numbers(2);
        byte[] buffer = attached;
        if (buffer != null) attachedBlock.close();
        attached = null;
        return buffer;
    }

    /** {@code MPI_Pcontrol}. A profiling tool sees only the level. */
    public static void pControl(int level, Object obj) {
        Unchecked.get(() -> {
            Call.of("MPI_Pcontrol", level).anytime().run();
            return null;
        });
    }

    /** A direct buffer in the machine's byte order, as are those below. */
    public static ByteBuffer newByteBuffer(int capacity) {
        return ByteBuffer.allocateDirect(capacity).order(ByteOrder.nativeOrder());
    }

    public static CharBuffer newCharBuffer(int capacity) {
        return newByteBuffer(Math.multiplyExact(capacity, Character.BYTES)).asCharBuffer();
    }

    public static ShortBuffer newShortBuffer(int capacity) {
        return newByteBuffer(Math.multiplyExact(capacity, Short.BYTES)).asShortBuffer();
    }

    public static IntBuffer newIntBuffer(int capacity) {
        return newByteBuffer(Math.multiplyExact(capacity, Integer.BYTES)).asIntBuffer();
    }

    public static LongBuffer newLongBuffer(int capacity) {
        return newByteBuffer(Math.multiplyExact(capacity, Long.BYTES)).asLongBuffer();
    }

    public static FloatBuffer newFloatBuffer(int capacity) {
        return newByteBuffer(Math.multiplyExact(capacity, Float.BYTES)).asFloatBuffer();
    }

    public static DoubleBuffer newDoubleBuffer(int capacity) {
        return newByteBuffer(Math.multiplyExact(capacity, Double.BYTES)).asDoubleBuffer();
    }

    /** The part of a buffer from {@code offset} to its capacity. The parts share their elements, as do those below. */
    public static ByteBuffer slice(ByteBuffer buf, int offset) {
        return buf.duplicate().clear().position(offset).slice().order(ByteOrder.nativeOrder());
    }

    public static CharBuffer slice(CharBuffer buf, int offset) {
        return buf.duplicate().clear().position(offset).slice();
    }

    public static ShortBuffer slice(ShortBuffer buf, int offset) {
        return buf.duplicate().clear().position(offset).slice();
    }

    public static IntBuffer slice(IntBuffer buf, int offset) {
        return buf.duplicate().clear().position(offset).slice();
    }

    public static LongBuffer slice(LongBuffer buf, int offset) {
        return buf.duplicate().clear().position(offset).slice();
    }

    public static FloatBuffer slice(FloatBuffer buf, int offset) {
        return buf.duplicate().clear().position(offset).slice();
    }

    public static DoubleBuffer slice(DoubleBuffer buf, int offset) {
        return buf.duplicate().clear().position(offset).slice();
    }

    public static ByteBuffer slice(byte[] buf, int offset) {
        return slice(ByteBuffer.wrap(buf), offset);
    }

    public static CharBuffer slice(char[] buf, int offset) {
        return slice(CharBuffer.wrap(buf), offset);
    }

    public static ShortBuffer slice(short[] buf, int offset) {
        return slice(ShortBuffer.wrap(buf), offset);
    }

    public static IntBuffer slice(int[] buf, int offset) {
        return slice(IntBuffer.wrap(buf), offset);
    }

    public static LongBuffer slice(long[] buf, int offset) {
        return slice(LongBuffer.wrap(buf), offset);
    }

    public static FloatBuffer slice(float[] buf, int offset) {
        return slice(FloatBuffer.wrap(buf), offset);
    }

    public static DoubleBuffer slice(double[] buf, int offset) {
        return slice(DoubleBuffer.wrap(buf), offset);
    }
}
