// Prints the one-way time of an 8-byte message between two ranks, in microseconds: the median of many short batches.
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Locale;
import mpi.*;

public final class PingPong {
    private static final int BYTES = 8, ROUND_TRIPS = 200, BATCHES = 2001;
    /** Long enough for the compiler to finish, though it shares a core with a rank that spins. */
    private static final int WARM_UP_BATCHES = 5000;

    private static double oneWaySeconds(ByteBuffer buffer, int rank) throws MPIException {
        double start = MPI.wtime();
        for (int i = 0; i < ROUND_TRIPS; i++) {
            if (rank == 0) MPI.COMM_WORLD.send(buffer, BYTES, MPI.BYTE, 1, 0);
            MPI.COMM_WORLD.recv(buffer, BYTES, MPI.BYTE, 1 - rank, 0);
            if (rank == 1) MPI.COMM_WORLD.send(buffer, BYTES, MPI.BYTE, 0, 0);
        }
        return (MPI.wtime() - start) / (2 * ROUND_TRIPS);
    }

    public static void main(String[] args) throws MPIException {
        MPI.Init(args);
        if (MPI.COMM_WORLD.getSize() != 2) {
            System.err.println("PingPong needs 2 ranks");
            MPI.COMM_WORLD.abort(1);
        }
        int rank = MPI.COMM_WORLD.getRank();
        ByteBuffer buffer = MPI.newByteBuffer(BYTES);
        for (int i = 0; i < WARM_UP_BATCHES; i++) oneWaySeconds(buffer, rank);
        double[] seconds = new double[BATCHES];
        for (int i = 0; i < BATCHES; i++) seconds[i] = oneWaySeconds(buffer, rank);
        Arrays.sort(seconds);
        if (rank == 0) System.out.printf(Locale.ROOT, "%.4f%n", seconds[BATCHES / 2] * 1e6);
        MPI.Finalize();
    }
}
