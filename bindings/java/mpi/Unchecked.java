package mpi;

/** A call from a method that cannot declare {@link MPIException}. */
interface Unchecked<T> {
    T call() throws MPIException;

    static <T> T get(Unchecked<T> work) {
        try {
            return work.call();
        } catch (MPIException failure) {
            throw new IllegalStateException(failure.getMessage(), failure);
        }
    }
}
