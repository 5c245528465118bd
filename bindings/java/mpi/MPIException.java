package mpi;

import static mpi.Abi.*;

/** An error that the library returned, or a buffer or an array that does not fit its call. */
public final class MPIException extends Exception {
    private static final long serialVersionUID = 1;

    private final int errorCode;
    private final int errorClass;

    MPIException(int errorCode, int errorClass, String message) {
        super(message);
        this.errorCode = errorCode;
        this.errorClass = errorClass;
    }

    MPIException(int errorClass, String message) {
        this(errorClass, errorClass, message);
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

    public int getErrorCode() {
        return errorCode;
    }

    public int getErrorClass() {
        return errorClass;
    }
}
