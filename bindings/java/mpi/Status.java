package mpi;

import static mpi.Abi.*;

/** What a completed operation tells of itself. */
public final class Status {
    static final int WORDS = MPI_F_STATUS_SIZE;

    /** An {@code MPI_Status}. */
    final int[] words = new int[WORDS];
    private int index;

    Status() {}

    /** The first {@code count} statuses of an array of them. */
    static Status[] split(int[] words, int count) {
        Status[] statuses = new Status[count];
        for (int i = 0; i < count; i++) {
            statuses[i] = new Status();
            System.arraycopy(words, i * WORDS, statuses[i].words, 0, WORDS);
        }
        return statuses;
    }

    Status at(int index) {
        this.index = index;
        return this;
    }

    /** The ABI has the low half of the length first, and then the high half above the cancelled flag. */
    long bytes() {
        return (long) (words[1] >>> 1) << 32 | Integer.toUnsignedLong(words[0]);
    }

    /** {@code MPI_Get_count}. */
    public int getCount(Datatype datatype) throws MPIException {
        return Call.of("MPI_Get_count", words, datatype).integer();
    }

    /** {@code MPI_Test_cancelled}. */
    public boolean isCancelled() throws MPIException {
        return Call.of("MPI_Test_cancelled", words).flag();
    }

    /** {@code MPI_Get_elements}. */
    public int getElements(Datatype datatype) throws MPIException {
        return Call.of("MPI_Get_elements", words, datatype).integer();
    }

    /** {@code MPI_Get_elements_x}. */
    public Count getElementsX(Datatype datatype) throws MPIException {
        return new Count(Call.of("MPI_Get_elements_x", words, datatype).wide());
    }

    /** {@code MPI_Status_set_elements}. */
    public void setElements(Datatype datatype, int count) throws MPIException {
        Call.of("MPI_Status_set_elements", new Call.Out(words), datatype, count).run();
    }

    /** {@code MPI_Status_set_elements_x}. */
    public void setElementsX(Datatype datatype, Count count) throws MPIException {
        Call.of("MPI_Status_set_elements_x", new Call.Out(words), datatype, count.getCount()).run();
    }

    /** {@code MPI_Status_set_cancelled}. */
    public void setCancelled(boolean flag) throws MPIException {
        Call.of("MPI_Status_set_cancelled", new Call.Out(words), flag).run();
    }

    public int getSource() {
        return words[MPI_F_SOURCE];
    }

    public int getTag() {
        return words[MPI_F_TAG];
    }

    /** The class of the error, as {@link MPIException#getErrorCode} is. */
    public int getError() {
        int code = words[MPI_F_ERROR];
        return code == MPI_SUCCESS ? code : Unchecked.get(() -> Call.classOf(code));
    }

    /** The place of the request in the array, after a call that completes any or some. */
    public int getIndex() {
        return index;
    }
}
