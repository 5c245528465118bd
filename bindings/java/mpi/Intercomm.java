package mpi;

/** A communicator between two groups. */
public final class Intercomm extends Comm {
    Intercomm(int handle) {
        super(handle);
    }

    @Override
    Intercomm sibling(int duplicate) {
        return new Intercomm(duplicate);
    }

    @Override
    public Intercomm clone() {
        return (Intercomm) super.clone();
    }

    @Override
    public Intercomm dup() throws MPIException {
        return (Intercomm) super.dup();
    }

    @Override
    public Intercomm iDup() throws MPIException {
        return (Intercomm) super.iDup();
    }

    @Override
    public Intercomm dupWithInfo(Info info) throws MPIException {
        return (Intercomm) super.dupWithInfo(info);
    }

    /** {@code MPI_Comm_remote_size}. */
    public int getRemoteSize() throws MPIException {
        return Call.of("MPI_Comm_remote_size", this).integer();
    }

    /** {@code MPI_Comm_remote_group}. */
    public Group getRemoteGroup() throws MPIException {
        return new Group(Call.of("MPI_Comm_remote_group", this).integer());
    }

    /** {@code MPI_Intercomm_merge}. */
    public Intracomm merge(boolean high) throws MPIException {
        return new Intracomm(Call.of("MPI_Intercomm_merge", this, high).integer());
    }

    /** {@code MPI_Comm_get_parent}, which {@link #isNull} in a process that was not spawned. */
    public static Intercomm getParent() throws MPIException {
        return new Intercomm(Call.of("MPI_Comm_get_parent").integer());
    }
}
