package mpi;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Describes a record in bytes. A subclass adds its fields in order, each of which gives its offset, and has a
 * {@link Data} class that reads and writes them. Fields are not aligned unless {@link #setOffset} says so.
 */
public abstract class Struct {
    private record Field(int offset, int length, Datatype type) {}

    private final List<Field> fields = new ArrayList<>();
    /** Where the next field goes. */
    private int end;
    private Datatype datatype;
    /** That of a datatype made here, which a program may free and still read its records. Until then it is 0. */
    private int extent;

    public Struct() {}

    /** A struct that the library knows already. */
    Struct(Datatype predefined) {
        datatype = predefined;
    }

    /** The committed datatype. No field can be added once it has been made. */
    public final synchronized Datatype getType() throws MPIException {
        if (datatype == null) {
            datatype = Datatype.createStruct(fields.stream().mapToInt(Field::length).toArray(),
                    fields.stream().mapToInt(Field::offset).toArray(),
                    fields.stream().map(Field::type).toArray(Datatype[]::new));
            datatype.commit();
            extent = datatype.getExtent();
        }
        return datatype;
    }

    /** The bytes from one record to the next. */
    public final int getExtent() throws MPIException {
        Datatype type = getType();
        return type.isNull() ? extent : type.getExtent();
    }

    /** A new object of the subclass's own {@code Data} class. */
    protected abstract Data newData();

    /** The record at {@code index} in a buffer of them. */
    public final <T extends Data> T getData(ByteBuffer buffer, int index) throws MPIException {
        return at(buffer, Math.multiplyExact(index, getExtent()));
    }

    public final <T extends Data> T getData(ByteBuffer buffer) throws MPIException {
        return getData(buffer, 0);
    }

    public final <T extends Data> T getData(byte[] array, int index) throws MPIException {
        return getData(MPI.slice(array, 0), index);
    }

    public final <T extends Data> T getData(byte[] array) throws MPIException {
        return getData(array, 0);
    }

    @SuppressWarnings("unchecked")
    private <T extends Data> T at(ByteBuffer buffer, int offset) {
        Data data = newData();
        data.buffer = buffer;
        data.start = offset;
        return (T) data;
    }

    /** Leaves a gap, so that the next field starts at {@code offset}. */
    public final Struct setOffset(int offset) {
        requireOpen();
        if (offset < end) throw new IllegalArgumentException("offset " + offset + " is within the fields so far");
        end = offset;
        return this;
    }

    private void requireOpen() {
        if (datatype != null) throw new IllegalStateException("the struct's datatype has already been made");
    }

    private int add(Datatype type, int width, int length) {
        requireOpen();
        int offset = end;
        end = Math.addExact(offset, Math.multiplyExact(width, length));
        fields.add(new Field(offset, length, type));
        return offset;
    }

    public final int addByte() {
        return addByte(1);
    }

    public final int addByte(int length) {
        return add(MPI.BYTE, Byte.BYTES, length);
    }

    public final int addChar() {
        return addChar(1);
    }

    public final int addChar(int length) {
        return add(MPI.CHAR, Character.BYTES, length);
    }

    public final int addShort() {
        return addShort(1);
    }

    public final int addShort(int length) {
        return add(MPI.SHORT, Short.BYTES, length);
    }

    public final int addInt() {
        return addInt(1);
    }

    public final int addInt(int length) {
        return add(MPI.INT, Integer.BYTES, length);
    }

    public final int addLong() {
        return addLong(1);
    }

    public final int addLong(int length) {
        return add(MPI.LONG, Long.BYTES, length);
    }

    public final int addFloat() {
        return addFloat(1);
    }

    public final int addFloat(int length) {
        return add(MPI.FLOAT, Float.BYTES, length);
    }

    public final int addDouble() {
        return addDouble(1);
    }

    public final int addDouble(int length) {
        return add(MPI.DOUBLE, Double.BYTES, length);
    }

    public final int addStruct(Struct struct) throws MPIException {
        return addStruct(struct, 1);
    }

    public final int addStruct(Struct struct, int length) throws MPIException {
        return addData(struct.getType(), length);
    }

    public final int addData(Datatype type) throws MPIException {
        return addData(type, 1);
    }

    public final int addData(Datatype type, int length) throws MPIException {
        return add(type, Datatype.narrow(type.layout().extent()), length);
    }

    /** One record in a buffer. A {@code field} is an offset that the struct gave, and an {@code index} is within it. */
    public abstract class Data {
        private ByteBuffer buffer;
        private int start;

        public Data() {}

        /** The buffer from this record on. */
        public final ByteBuffer getBuffer() {
            return start == 0 ? buffer : MPI.slice(buffer, start);
        }

        /** The buffer from a field that {@link Struct#addData} made. */
        protected final ByteBuffer getBuffer(Datatype type, int field) {
            return MPI.slice(buffer, start + field);
        }

        protected final ByteBuffer getBuffer(Datatype type, int field, int index) throws MPIException {
            return getBuffer(type, field + Datatype.narrow(index * type.layout().extent()));
        }

        /** The record in a field that {@link Struct#addStruct} made. */
        protected final <S extends Struct, D extends Struct.Data> D getData(S struct, int field) {
            return getData(struct, field, 0);
        }

        protected final <S extends Struct, D extends Struct.Data> D getData(S struct, int field, int index) {
            Struct inner = struct;
            return inner.at(buffer, start + field + index * Unchecked.get(inner::getExtent));
        }

        protected final byte getByte(int field) {
            return getByte(field, 0);
        }

        protected final byte getByte(int field, int index) {
            return buffer.get(start + field + index);
        }

        protected final void putByte(int field, byte v) {
            putByte(field, 0, v);
        }

        protected final void putByte(int field, int index, byte v) {
            buffer.put(start + field + index, v);
        }

        protected final char getChar(int field) {
            return getChar(field, 0);
        }

        protected final char getChar(int field, int index) {
            return buffer.getChar(start + field + index * Character.BYTES);
        }

        protected final void putChar(int field, char v) {
            putChar(field, 0, v);
        }

        protected final void putChar(int field, int index, char v) {
            buffer.putChar(start + field + index * Character.BYTES, v);
        }

        protected final short getShort(int field) {
            return getShort(field, 0);
        }

        protected final short getShort(int field, int index) {
            return buffer.getShort(start + field + index * Short.BYTES);
        }

        protected final void putShort(int field, short v) {
            putShort(field, 0, v);
        }

        protected final void putShort(int field, int index, short v) {
            buffer.putShort(start + field + index * Short.BYTES, v);
        }

        protected final int getInt(int field) {
            return getInt(field, 0);
        }

        protected final int getInt(int field, int index) {
            return buffer.getInt(start + field + index * Integer.BYTES);
        }

        protected final void putInt(int field, int v) {
            putInt(field, 0, v);
        }

        protected final void putInt(int field, int index, int v) {
            buffer.putInt(start + field + index * Integer.BYTES, v);
        }

        protected final long getLong(int field) {
            return getLong(field, 0);
        }

        protected final long getLong(int field, int index) {
            return buffer.getLong(start + field + index * Long.BYTES);
        }

        protected final void putLong(int field, long v) {
            putLong(field, 0, v);
        }

        protected final void putLong(int field, int index, long v) {
            buffer.putLong(start + field + index * Long.BYTES, v);
        }

        protected final float getFloat(int field) {
            return getFloat(field, 0);
        }

        protected final float getFloat(int field, int index) {
            return buffer.getFloat(start + field + index * Float.BYTES);
        }

        protected final void putFloat(int field, float v) {
            putFloat(field, 0, v);
        }

        protected final void putFloat(int field, int index, float v) {
            buffer.putFloat(start + field + index * Float.BYTES, v);
        }

        protected final double getDouble(int field) {
            return getDouble(field, 0);
        }

        protected final double getDouble(int field, int index) {
            return buffer.getDouble(start + field + index * Double.BYTES);
        }

        protected final void putDouble(int field, double v) {
            putDouble(field, 0, v);
        }

        protected final void putDouble(int field, int index, double v) {
            buffer.putDouble(start + field + index * Double.BYTES, v);
        }
    }
}
