package mpi;

import static mpi.Abi.*;

/** An error that the library returned, or a buffer or an array that does not fit its call. */
public final class MPIException extends Exception {
    private static final long serialVersionUID = 1;

    private final int errorClass;

    MPIException(int errorClass, String message) {
        super(message);
        this.errorClass = errorClass;
    }

    /** An error of the class {@link MPI#ERR_OTHER}. */
    public MPIException(String message) {
        this(MPI_ERR_OTHER, message);
    }

    /** An error of the class {@link MPI#ERR_OTHER}. */
    public MPIException(Throwable cause) {
        this(String.valueOf(cause));
        initCause(cause);
    }

    /** The same as the class, since programs compare it with {@code MPI.ERR_}. The message tells errors apart. */
    public int getErrorCode() {
        return errorClass;
    }

    public int getErrorClass() {
        return errorClass;
    }
}
