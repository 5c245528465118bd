package mpi;

/** The struct of {@link MPI#DOUBLE_INT}. */
public final class DoubleInt extends Struct {
    private static final int INDEX = 8;

    DoubleInt() {
        super(MPI.DOUBLE_INT);
    }

    @Override
    protected Data newData() {
        return new Data();
    }

    /** A value and its index. */
    public final class Data extends Struct.Data {
        public double getValue() {
            return getDouble(0);
        }

        public int getIndex() {
            return getInt(INDEX);
        }

        public void putValue(double v) {
            putDouble(0, v);
        }

        public void putIndex(int v) {
            putInt(INDEX, v);
        }
    }
}
