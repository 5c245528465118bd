package mpi;

/** A communicator whose processes form a grid. */
public final class CartComm extends Intracomm {
    CartComm(int handle) {
        super(handle);
    }

    @Override
    CartComm sibling(int duplicate) {
        return new CartComm(duplicate);
    }

    @Override
    public CartComm clone() {
        return (CartComm) super.clone();
    }

    @Override
    public CartComm dup() throws MPIException {
        return (CartComm) super.dup();
    }

    @Override
    public CartComm iDup() throws MPIException {
        return (CartComm) super.iDup();
    }

    @Override
    public CartComm dupWithInfo(Info info) throws MPIException {
        return (CartComm) super.dupWithInfo(info);
    }

    private int dimensions() throws MPIException {
        return Call.of("MPI_Cartdim_get", this).integer();
    }

    /** {@code MPI_Cart_get}. */
    public CartParms getTopo() throws MPIException {
        int count = dimensions();
        int[] dims = new int[count], periods = new int[count], coords = new int[count];
        Call.of("MPI_Cart_get", this, count, new Call.Out(dims), new Call.Out(periods), new Call.Out(coords)).run();
        return new CartParms(dims, periods, coords);
    }

    /** {@code MPI_Cart_rank}. */
    public int getRank(int[] coords) throws MPIException {
        return Call.of("MPI_Cart_rank", this, Call.first(dimensions(), coords, "coords")).integer();
    }

    /** {@code MPI_Cart_coords}. */
    public int[] getCoords(int rank) throws MPIException {
        int[] coords = new int[dimensions()];
        Call.of("MPI_Cart_coords", this, rank, coords.length, new Call.Out(coords)).run();
        return coords;
    }

    /** {@code MPI_Cart_shift}. */
    public ShiftParms shift(int direction, int disp) throws MPIException {
        long[] ranks = Call.of("MPI_Cart_shift", this, direction, disp).numbers(2);
        return new ShiftParms((int) ranks[0], (int) ranks[1]);
    }

    /** {@code MPI_Cart_sub}. */
    public CartComm sub(boolean[] remainDims) throws MPIException {
        int[] flags = Call.first(dimensions(), remainDims, "remainDims");
        return new CartComm(Call.of("MPI_Cart_sub", this, flags).integer());
    }

    /** {@code MPI_Cart_map}. */
    public int map(int[] dims, boolean[] periods) throws MPIException {
        return Call.of("MPI_Cart_map", this, dims.length, dims, Call.first(dims.length, periods, "periods")).integer();
    }

    /** {@code MPI_Dims_create}, which fills in the entries that are 0. */
    public static void createDims(int nnodes, int[] dims) throws MPIException {
        Call.of("MPI_Dims_create", nnodes, dims.length, new Call.Out(dims)).run();
    }
}
