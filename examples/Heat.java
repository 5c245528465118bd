/* Steady heat flow in a square plate: heat.c in Java, with the same answer.
 *
 *     mpijavac -d classes examples/Heat.java
 *     mpiexec -n 4 java -cp classes Heat [points per side]
 *
 * The tile is a direct buffer, so MPI sends its rows and columns where they lie.
 */
import java.nio.DoubleBuffer;
import java.util.Locale;
import mpi.*;

public final class Heat {
    private static final double TOLERANCE = 1e-10;

    private final CartComm grid;
    private final int n;
    /** This rank's tile, without the halo of one point all round, and the place in the plate of the halo's corner. */
    private final int rows, columns, firstRow, firstColumn;
    /** Neighbours, or MPI.PROC_NULL at the plate's edge. */
    private final int up, down, left, right;
    private final Datatype column;
    private final DoubleBuffer values;

    private Heat(CartComm grid, int n) throws MPIException {
        this.grid = grid;
        this.n = n;
        CartParms place = grid.getTopo();
        firstRow = n * place.getCoord(0) / place.getDim(0);
        firstColumn = n * place.getCoord(1) / place.getDim(1);
        rows = n * (place.getCoord(0) + 1) / place.getDim(0) - firstRow;
        columns = n * (place.getCoord(1) + 1) / place.getDim(1) - firstColumn;
        ShiftParms vertical = grid.shift(0, 1), horizontal = grid.shift(1, 1);
        up = vertical.getRankSource();
        down = vertical.getRankDest();
        left = horizontal.getRankSource();
        right = horizontal.getRankDest();

        column = Datatype.createVector(rows, 1, columns + 2, MPI.DOUBLE);
        column.commit();
        values = MPI.newDoubleBuffer((rows + 2) * (columns + 2));
        if (up == MPI.PROC_NULL) {
            for (int j = 1; j <= columns; j++) values.put(j, exact(0, (firstColumn + j) / (n + 1.0)));
        }
    }

    private static double exact(double x, double y) {
        return Math.sin(Math.PI * y) * Math.sinh(Math.PI * (1 - x)) / Math.sinh(Math.PI);
    }

    private double at(int i, int j) {
        return values.get(i * (columns + 2) + j);
    }

    private DoubleBuffer from(int i, int j) {
        return MPI.slice(values, i * (columns + 2) + j);
    }

    /** A receive from MPI.PROC_NULL changes nothing, so the halo keeps the plate's edge values. */
    private void swapHalos() throws MPIException {
        Request.waitAll(new Request[] {
            grid.iRecv(from(0, 1), columns, MPI.DOUBLE, up, 0),
            grid.iRecv(from(rows + 1, 1), columns, MPI.DOUBLE, down, 0),
            grid.iRecv(from(1, 0), 1, column, left, 0),
            grid.iRecv(from(1, columns + 1), 1, column, right, 0),
            grid.iSend(from(1, 1), columns, MPI.DOUBLE, up, 0),
            grid.iSend(from(rows, 1), columns, MPI.DOUBLE, down, 0),
            grid.iSend(from(1, 1), 1, column, left, 0),
            grid.iSend(from(1, columns), 1, column, right, 0),
        });
    }

    /** Moves the points of one colour towards the mean of their neighbours. Returns the largest move. */
    private double relax(int colour, double omega) {
        double largest = 0;
        for (int i = 1; i <= rows; i++) {
            for (int j = 1 + (firstRow + i + firstColumn + colour) % 2; j <= columns; j += 2) {
                double move = omega * ((at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1)) / 4 - at(i, j));
                values.put(i * (columns + 2) + j, at(i, j) + move);
                largest = Math.max(largest, Math.abs(move));
            }
        }
        return largest;
    }

    private double largestOfAll(double own) throws MPIException {
        double[] value = {own};
        grid.allReduce(value, 1, MPI.DOUBLE, MPI.MAX);
        return value[0];
    }

    /** Returns whether the solution is as near the analytic one as a mesh of this size allows. */
    private boolean solve() throws MPIException {
        double h = 1.0 / (n + 1), omega = 2 / (1 + Math.sin(Math.PI * h)), change, error = 0;
        int sweeps = 0;
        do {
            change = 0;
            for (int colour = 0; colour < 2; colour++) {
                change = Math.max(change, relax(colour, omega));
                swapHalos();
            }
            sweeps++;
        } while (largestOfAll(change) > TOLERANCE);

        for (int i = 1; i <= rows; i++) {
            for (int j = 1; j <= columns; j++) {
                error = Math.max(error, Math.abs(at(i, j) - exact((firstRow + i) * h, (firstColumn + j) * h)));
            }
        }
        error = largestOfAll(error);
        boolean isRight = error < h * h;
        if (grid.getRank() == 0) {
            System.out.printf(Locale.ROOT, "%d x %d points, %d sweeps, largest error %.3e: %s%n", n, n, sweeps, error,
                    isRight ? "ok" : "WRONG");
        }
        return isRight;
    }

    public static void main(String[] args) throws MPIException {
        MPI.Init(args);
        int n = args.length == 0 ? 200 : args[0].matches("\\d{1,4}") ? Integer.parseInt(args[0]) : 0;
        if (n < 1 || n > 4000) {
            System.err.println("usage: Heat [points per side, from 1 to 4000]");
            MPI.COMM_WORLD.abort(1);
        }
        int[] dims = new int[2];
        CartComm.createDims(MPI.COMM_WORLD.getSize(), dims);
        // A row or column of ranks needs at least one point. Ranks beyond that get a null communicator.
        for (int axis = 0; axis < 2; axis++) dims[axis] = Math.min(dims[axis], n);
        CartComm grid = MPI.COMM_WORLD.createCart(dims, new boolean[2], true);
        boolean isRight = grid.isNull() || new Heat(grid, n).solve();
        MPI.Finalize();
        System.exit(isRight ? 0 : 1);
    }
}
