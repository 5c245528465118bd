import java.nio.ByteBuffer;
import mpi.*;

/** Datatype, packing, Struct, the pairs and the complex numbers; the life of MPI itself. */
final class Datatypes extends Check {
    static final class Particle extends Struct {
        final int kind = addByte(), place = setOffset(8).addDouble(2), pairs = addStruct(MPI.int2, 2);

        Particle() throws MPIException {}

        @Override
        protected Data newData() {
            return new Data();
        }

        final class Data extends Struct.Data {
            void fill() {
                putByte(kind, (byte) 3);
                putDouble(place, 1, 2.5);
                pair().putIndex(7);
            }

            Int2.Data pair() {
                return getData(MPI.int2, pairs, 1);
            }

            boolean isFilled() {
                return getByte(kind) == 3 && getDouble(place) == 0 && getDouble(place, 1) == 2.5
                        && pair().getIndex() == 7;
            }
        }
    }

    static void packsAs(Datatype type, int... expected) throws MPIException {
        byte[] packed = new byte[3 + WORLD.packSize(1, committed(type))];
        equal(WORLD.pack(ints(0, 1, 2, 3, 4, 5), 1, type, packed, 3), packed.length);
        int[] got = new int[expected.length];
        equal(WORLD.unpack(packed, 3, got, got.length, INT), packed.length);
        holds(got, expected);
        fails(MPI.ERR_BUFFER, () -> WORLD.pack(new int[6], 1, type, packed, 4));
    }

    static void constructors() throws MPIException {
        packsAs(Datatype.createContiguous(2, INT), 0, 1);
        packsAs(Datatype.createVector(2, 2, 3, INT), 0, 1, 3, 4);
        packsAs(Datatype.createHVector(2, 1, 20, INT), 0, 5);
        packsAs(Datatype.createIndexed(ints(1, 2), ints(4, 1), INT), 4, 1, 2);
        packsAs(Datatype.createStruct(ints(1, 1), ints(12, 4), new Datatype[] {INT, INT}), 3, 1);
        Datatype type = Datatype.createResized(Datatype.createHIndexed(ints(1, 1), ints(8, 16), INT), 4, 40);
        packsAs(type, 2, 4);
        holds(ints(type.getLb(), type.getExtent(), type.getTrueLb(), type.getTrueExtent(), type.getSize()),
                1, 10, 2, 3, 2);
        int key = Datatype.createKeyval();
        type.setAttr(key, 5);
        type.setName("mine");
        Datatype copy = type.clone();
        type.deleteAttr(key);
        check(type.getAttr(key) == null && copy.getAttr(key).equals(5) && type.getName().equals("mine"));
        Datatype.freeKeyval(key);
        type.free();
        check(type.isNull());
    }

    static void structs() throws MPIException {
        Particle particle = new Particle();
        equal(particle.getExtent(), 40);
        byte[] from = new byte[80];
        ByteBuffer to = MPI.newByteBuffer(80);
        particle.<Particle.Data>getData(from, 1).fill();
        WORLD.sendRecv(from, 2, particle.getType(), 0, 0, to, 2, particle.getType(), 0, 0);
        check(particle.<Particle.Data>getData(to, 1).isFilled() && !particle.<Particle.Data>getData(to).isFilled());
    }

    /** The second of two pairs, after a reduction of {@code in} with zeros. */
    static <T extends Struct.Data> T largest(Struct struct, Datatype type, byte[] in) throws MPIException {
        byte[] result = new byte[in.length];
        Comm.reduceLocal(in, result, 2, type, MPI.MAXLOC);
        return struct.getData(result, 1);
    }

    static void pairs() throws MPIException {
        byte[] in = new byte[32];
        MPI.int2.<Int2.Data>getData(in, 1).putValue(2);
        equal(Datatypes.<Int2.Data>largest(MPI.int2, MPI.INT2, in).getValue(), 2);
        MPI.shortInt.<ShortInt.Data>getData(in, 1).putValue((short) 3);
        equal(Datatypes.<ShortInt.Data>largest(MPI.shortInt, MPI.SHORT_INT, in).getValue(), (short) 3);
        MPI.floatInt.<FloatInt.Data>getData(in, 1).putValue(.5f);
        equal(Datatypes.<FloatInt.Data>largest(MPI.floatInt, MPI.FLOAT_INT, in).getValue(), .5f);
        MPI.longInt.<LongInt.Data>getData(in, 1).putValue(1L << 40);
        equal(Datatypes.<LongInt.Data>largest(MPI.longInt, MPI.LONG_INT, in).getValue(), 1L << 40);
        DoubleInt.Data pair = MPI.doubleInt.getData(in, 1);
        pair.putValue(1.5);
        pair.putIndex(6);
        pair = largest(MPI.doubleInt, MPI.DOUBLE_INT, in);
        check(pair.getValue() == 1.5 && pair.getIndex() == 6);
    }

    static void complexNumbers() throws MPIException {
        double[] doubles = new double[4];
        DoubleComplex wide = DoubleComplex.get(doubles, 1);
        wide.putImag(2);
        Comm.reduceLocal(new double[] {0, 3}, wide.getBuffer(), 1, MPI.DOUBLE_COMPLEX, MPI.PROD);
        check(wide.getReal() == -6 && wide.getImag() == 0 && doubles[2] == -6);
        FloatComplex narrow = FloatComplex.get(MPI.newFloatBuffer(4), 1);
        narrow.putReal(2);
        Comm.reduceLocal(new float[] {0, 3}, narrow.getBuffer(), 1, MPI.FLOAT_COMPLEX, MPI.PROD);
        check(narrow.getReal() == 0 && narrow.getImag() == 6);
    }

    static void environment() throws MPIException {
        check(MPI.isInitialized() && MPI.isThreadMain() && MPI.queryThread() == MPI.THREAD_MULTIPLE);
        check(MPI.wtime() <= MPI.wtime() && MPI.wtick() > 0 && !MPI.getProcessorName().isEmpty());
        MPI.pControl(1, null);
        fails(MPI.ERR_OTHER, () -> MPI.Init(null));
    }

    public static void main(String[] args) throws Exception {
        check(MPI.getVersion().getVersion() == 5 && MPI.getVersion().getSubVersion() == 0);
        check(MPI.getLibVersion().contains("Tutti"));
        fails(MPI.ERR_OTHER, WORLD::getRank);
        runAll(Datatypes::constructors, Datatypes::structs, Datatypes::pairs, Datatypes::complexNumbers,
                Datatypes::environment);
        check(MPI.isFinalized());
        fails(MPI.ERR_OTHER, WORLD::getRank);
    }
}
