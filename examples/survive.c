/* Solves a tridiagonal system by Jacobi's method, and outlives the loss of a rank:
 *
 *     mpiexec --with-ft ulfm -n 4 survive 2     # rank 2 is killed half way
 *
 * Every rank keeps the whole solution, so the survivors only have to share out the rows again and repeat one step. */
#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 1000, STEPS = 60 };

static double exact(int row) { return row < 0 || row >= ROWS ? 0 : sin(row); }

/* Row i reads 4 x[i] - x[i-1] - x[i+1] = b[i]. */
static double relaxed(const double *x, int row) {
    double b = 4 * exact(row) - exact(row - 1) - exact(row + 1);
    return (b + (row > 0 ? x[row - 1] : 0) + (row < ROWS - 1 ? x[row + 1] : 0)) / 4;
}

/* Returns whether the step has worked on every survivor. If not, x is as it was. */
static int step(MPI_Comm comm, double *x) {
    double next[ROWS] = {0};
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int row = rank; row < ROWS; row += size) next[row] = relaxed(x, row);
    int worked = MPI_Allreduce(MPI_IN_PLACE, next, ROWS, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS;
    /* A collective can fail on some ranks and not on others. An agreement cannot. */
    if (!worked) MPIX_Comm_revoke(comm);
    if (MPIX_Comm_agree(comm, &worked) != MPI_SUCCESS || !worked) return 0;
    memcpy(x, next, sizeof next);
    return 1;
}

int main(int argc, char **argv) {
    static double x[ROWS];
    int rank, victim = argc > 1 ? atoi(argv[1]) : -1;
    MPI_Comm comm, survivors;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);

    for (int done = 0; done < STEPS; done++) {
        if (done == STEPS / 2 && rank == victim) raise(SIGKILL);
        while (!step(comm, x)) {
            MPIX_Comm_shrink(comm, &survivors);
            MPI_Comm_free(&comm);
            comm = survivors;
        }
    }

    int is_right = 1;
    for (int row = 0; row < ROWS; row++) is_right &= fabs(x[row] - exact(row)) < 1e-12;
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) printf("%d rows in %d steps: %s\n", ROWS, STEPS, is_right ? "ok" : "WRONG");
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return !is_right;
}
