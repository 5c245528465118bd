package mpi;

/** The struct of {@link MPI#FLOAT_INT}. */
public final class FloatInt extends Struct {
    private static final int INDEX = 4;

    FloatInt() {
        super(MPI.FLOAT_INT);
    }

    @Override
    protected Data newData() {
        return new Data();
    }

    /** A value and its index. */
    public final class Data extends Struct.Data {
        public float getValue() {
            return getFloat(0);
        }

        public int getIndex() {
            return getInt(INDEX);
        }

        public void putValue(float v) {
            putFloat(0, v);
        }

        public void putIndex(int v) {
            putInt(INDEX, v);
        }
    }
}
