package mpi;

import static mpi.Abi.*;

/** What an error does: {@link MPI#ERRORS_RETURN} makes it an exception, and the others end the job. */
public final class Errhandler extends Handle {
    Errhandler(int handle) {
        super(handle);
    }

    /** The handler that {@code procedure} finds on an object. One that C code made is not among the constants. */
    static Errhandler of(String procedure, Handle object) throws MPIException {
        int handle = Call.of(procedure, object).integer();
        return switch (handle) {
            case MPI_ERRORS_ARE_FATAL -> MPI.ERRORS_ARE_FATAL;
            case MPI_ERRORS_ABORT -> MPI.ERRORS_ABORT;
            case MPI_ERRORS_RETURN -> MPI.ERRORS_RETURN;
            default -> new Errhandler(handle);
        };
    }
}
