package mpi;

/** The struct of {@link MPI#SHORT_INT}. */
public final class ShortInt extends Struct {
    private static final int INDEX = 4;

    ShortInt() {
        super(MPI.SHORT_INT);
    }

    @Override
    protected Data newData() {
        return new Data();
    }

    /** A value and its index. */
    public final class Data extends Struct.Data {
        public short getValue() {
            return getShort(0);
        }

        public int getIndex() {
            return getInt(INDEX);
        }

        public void putValue(short v) {
            putShort(0, v);
        }

        public void putIndex(int v) {
            putInt(INDEX, v);
        }
    }
}
