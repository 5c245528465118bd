package mpi;

import static mpi.Abi.*;

import java.util.Arrays;

/**
 * A layout of data. Sizes and bounds are returned in units of the primitive that the type is made of, which is the byte
 * for a struct or a pair. The constructors take bytes wherever C's do.
 */
public final class Datatype extends Handle implements Freeable, Cloneable {
    /** The primitive of the arrays that this type describes. */
    final Class<?> element;
    private final boolean isPredefined;
    private boolean isCommitted;
    /** Asked for at first use, since the predefined types exist before {@code MPI.Init}. */
    private Layout layout;

    private Datatype(int handle, Class<?> element, boolean isPredefined, boolean isCommitted) {
        super(handle);
        this.element = element;
        this.isPredefined = isPredefined;
        this.isCommitted = isCommitted;
    }

    static Datatype predefined(int handle, Class<?> element) {
        return new Datatype(handle, element, true, handle != MPI_DATATYPE_NULL);
    }

    private static Datatype derived(Class<?> element, Call constructor) throws MPIException {
        return new Datatype(constructor.integer(), element, false, false);
    }

    /** The object for a handle that the library gave as a committed copy of this type. */
    Datatype copyAt(int copy) {
        return isPredefined ? this : new Datatype(copy, element, false, true);
    }

    static int narrow(long value) throws MPIException {
        if (value != (int) value) throw new MPIException(MPI_ERR_VALUE_TOO_LARGE, value + " does not fit in an int");
        return (int) value;
    }

    Layout layout() throws MPIException {
        if (isNull()) throw new MPIException(MPI_ERR_TYPE, "the datatype is null or has been freed");
        Layout known = layout;
        return known != null ? known : (layout = Layout.of(this));
    }

    /** The layout of a type that is about to describe a buffer. */
    Layout committedLayout() throws MPIException {
        Layout known = layout();
        if (!isCommitted) throw new MPIException(MPI_ERR_TYPE, "the datatype has not been committed");
        return known;
    }

    /** Whether a message of this type is known to have the same bytes as its buffer. */
    boolean isPlain() throws MPIException {
        return isPredefined && layout().size() == layout().extent();
    }

    int inElements(long bytes) throws MPIException {
        return narrow(bytes / Memory.width(element));
    }

    public int getLb() throws MPIException {
        return inElements(layout().lb());
    }

    public int getExtent() throws MPIException {
        return inElements(layout().extent());
    }

    public int getTrueLb() throws MPIException {
        return inElements(layout().trueLb());
    }

    public int getTrueExtent() throws MPIException {
        return inElements(layout().trueExtent());
    }

    public int getSize() throws MPIException {
        return inElements(layout().size());
    }

    /** {@code MPI_Type_commit}. */
    public void commit() throws MPIException {
        Call.of("MPI_Type_commit", new int[] {(int) handle}).run();
        isCommitted = true;
    }

    /** {@code MPI_Type_free}. A null datatype stays as it is. */
    @Override
    public void free() throws MPIException {
        if (!isNull()) release("MPI_Type_free");
    }

    public boolean isNull() {
        return handle == MPI_DATATYPE_NULL;
    }

    /** {@link #dup}, with an unchecked exception. */
    @Override
    public Datatype clone() {
        return Unchecked.get(this::dup);
    }

    /** {@code MPI_Type_dup}. */
    public Datatype dup() throws MPIException {
        return new Datatype(Call.of("MPI_Type_dup", this).integer(), element, false, isCommitted);
    }

    /** {@code MPI_Type_contiguous}. */
    public static Datatype createContiguous(int count, Datatype oldType) throws MPIException {
        return derived(oldType.element, Call.of("MPI_Type_contiguous", count, oldType));
    }

    /** {@code MPI_Type_vector}. */
    public static Datatype createVector(int count, int blockLength, int stride, Datatype oldType) throws MPIException {
        return derived(oldType.element, Call.of("MPI_Type_vector", count, blockLength, stride, oldType));
    }

    /** {@code MPI_Type_create_hvector}, with a stride in bytes. */
    public static Datatype createHVector(int count, int blockLength, int stride, Datatype oldType) throws MPIException {
        return derived(oldType.element, Call.of("MPI_Type_create_hvector", count, blockLength, stride, oldType));
    }

    /** {@code MPI_Type_indexed}. */
    public static Datatype createIndexed(int[] blockLengths, int[] displacements, Datatype oldType)
            throws MPIException {
        int count = blockLengths.length;
        return derived(oldType.element, Call.of("MPI_Type_indexed", count, blockLengths,
                Call.first(count, displacements, "displacements"), oldType));
    }

    /** {@code MPI_Type_create_hindexed}, with displacements in bytes. */
    public static Datatype createHIndexed(int[] blockLengths, int[] displacements, Datatype oldType)
            throws MPIException {
        int count = blockLengths.length;
        return derived(oldType.element,
                Call.of("MPI_Type_create_hindexed", count, blockLengths, addresses(count, displacements), oldType));
    }

    /** {@code MPI_Type_create_struct}, with displacements in bytes. */
    public static Datatype createStruct(int[] blockLengths, int[] displacements, Datatype[] types)
            throws MPIException {
        int count = blockLengths.length;
        return derived(byte.class, Call.of("MPI_Type_create_struct", count, blockLengths,
                addresses(count, displacements), Call.first(count, types, "types")));
    }

    private static long[] addresses(int count, int[] displacements) throws MPIException {
        return Arrays.stream(Call.first(count, displacements, "displacements")).asLongStream().toArray();
    }

    /** {@code MPI_Type_create_resized}, with bounds in bytes. */
    public static Datatype createResized(Datatype oldType, int lb, int extent) throws MPIException {
        return derived(oldType.element, Call.of("MPI_Type_create_resized", oldType, lb, extent));
    }

    /** {@code MPI_Type_set_name}. */
    public void setName(String name) throws MPIException {
        Call.of("MPI_Type_set_name", this, name).run();
    }

    /** {@code MPI_Type_get_name}. */
    public String getName() throws MPIException {
        return Call.of("MPI_Type_get_name", this).text(MPI_MAX_OBJECT_NAME);
    }

    /** {@code MPI_Type_create_keyval}. A duplicate of a type shares the values of its attributes. */
    public static int createKeyval() throws MPIException {
        return Attributes.OF_TYPE.createKey();
    }

    public static void freeKeyval(int keyval) throws MPIException {
        Attributes.OF_TYPE.freeKey(keyval);
    }

    public void setAttr(int keyval, Object value) throws MPIException {
        Attributes.OF_TYPE.set(this, keyval, value);
    }

    /** The value, or null if there is none. */
    public Object getAttr(int keyval) throws MPIException {
        return Attributes.OF_TYPE.get(this, keyval);
    }

    public void deleteAttr(int keyval) throws MPIException {
        Attributes.OF_TYPE.delete(this, keyval);
    }
}
