package mpi;

/** An object that holds something of the library's. The collector never frees it. */
public interface Freeable {
    void free() throws MPIException;
}
