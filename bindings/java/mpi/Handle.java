package mpi;

/** An object of the library, known by its C handle. */
abstract class Handle {
    long handle;

    Handle(long handle) {
        this.handle = handle;
    }

    /** Calls a procedure that takes the handle's address and leaves a null handle there. */
    final void release(String procedure) throws MPIException {
        long[] cell = {handle};
        Call.of(procedure, new Call.Out(cell)).run();
        handle = (int) cell[0];
    }
}
