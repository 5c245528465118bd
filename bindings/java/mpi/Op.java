package mpi;

import static mpi.Abi.*;

import java.util.Objects;

/** A reduction operation. */
public final class Op extends Handle implements Freeable {
    /** The library's two operations that run Java functions: one that does not commute, and one that does. */
    private static final int[] SHARED = {MPI_OP_NULL, MPI_OP_NULL};

    /** Null in a predefined operation. */
    final UserFunction function;
    private final boolean commutes;
    private boolean isFreed;

    Op(int handle) {
        super(handle);
        function = null;
        commutes = handle != MPI_REPLACE && handle != MPI_NO_OP;
    }

    /** {@code MPI_Op_create}. */
    public Op(UserFunction function, boolean commute) {
        super(MPI_OP_NULL);
        this.function = Objects.requireNonNull(function);
        commutes = commute;
    }

    /** The handle to reduce with. */
    long operation() throws MPIException {
        return function == null || isFreed ? handle : shared(commutes);
    }

    private static synchronized int shared(boolean commutes) throws MPIException {
        int which = commutes ? 1 : 0;
        if (SHARED[which] == MPI_OP_NULL) {
            SHARED[which] = Call.of("MPI_Op_create", Native.reduceFunction(), commutes).integer();
        }
        return SHARED[which];
    }

    public boolean isCommutative() {
        return commutes;
    }

    /** {@code MPI_Op_free}. Reductions that are under way go on. */
    @Override
    public void free() throws MPIException {
        if (function == null) throw new MPIException(MPI_ERR_OP, "a predefined operation cannot be freed");
        isFreed = true;
    }

    public boolean isNull() {
        return isFreed;
    }
}
