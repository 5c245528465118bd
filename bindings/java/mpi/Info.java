package mpi;

import static mpi.Abi.*;

/** Hints, as pairs of strings. */
public final class Info extends Handle implements Freeable, Cloneable {
    Info(int handle) {
        super(handle);
    }

    /** {@code MPI_Info_create}. */
    public Info() throws MPIException {
        this(Call.of("MPI_Info_create").integer());
    }

    /** {@code MPI_Info_set}. */
    public void set(String key, String value) throws MPIException {
        Call.of("MPI_Info_set", this, key, value).run();
    }

    /** {@code MPI_Info_get}: null if the key has no value. */
    public String get(String key) throws MPIException {
        int length = (int) Call.of("MPI_Info_get_valuelen", this, key).numbers(2)[0];
        byte[] value = new byte[length + 1];
        return Call.of("MPI_Info_get", this, key, length, new Call.Out(value)).flag() ? Call.decode(value) : null;
    }

    /** {@code MPI_Info_delete}. */
    public void delete(String key) throws MPIException {
        Call.of("MPI_Info_delete", this, key).run();
    }

    /** {@code MPI_Info_get_nkeys}. */
    public int size() throws MPIException {
        return Call.of("MPI_Info_get_nkeys", this).integer();
    }

    /** {@code MPI_Info_get_nthkey}. */
    public String getKey(int i) throws MPIException {
        return Call.of("MPI_Info_get_nthkey", this, i).text(MPI_MAX_INFO_KEY);
    }

    /** {@link #dup}, with an unchecked exception. */
    @Override
    public Info clone() {
        return Unchecked.get(this::dup);
    }

    /** {@code MPI_Info_dup}. */
    public Info dup() throws MPIException {
        return new Info(Call.of("MPI_Info_dup", this).integer());
    }

    /** {@code MPI_Info_free}. */
    @Override
    public void free() throws MPIException {
        release("MPI_Info_free");
    }

    public boolean isNull() {
        return handle == MPI_INFO_NULL;
    }
}
