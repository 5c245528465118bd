package mpi;

/** The struct of {@link MPI#LONG_INT}. */
public final class LongInt extends Struct {
    private static final int INDEX = 8;

    LongInt() {
        super(MPI.LONG_INT);
    }

    @Override
    protected Data newData() {
        return new Data();
    }

    /** A value and its index. */
    public final class Data extends Struct.Data {
        public long getValue() {
            return getLong(0);
        }

        public int getIndex() {
            return getInt(INDEX);
        }

        public void putValue(long v) {
            putLong(0, v);
        }

        public void putIndex(int v) {
            putInt(INDEX, v);
        }
    }
}
