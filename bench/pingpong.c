/* Prints the median one-way time, in microseconds, of an 8-byte ping-pong between two ranks. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Many short batches let the median pass over the moments when a core is taken away. */
enum { WARM_UP_BATCHES = 100, BATCHES = 1001, ROUND_TRIPS = 100 };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    double micros[WARM_UP_BATCHES + BATCHES], message = 0;
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2) return fprintf(stderr, "pingpong needs 2 ranks\n"), 1;
    for (int batch = 0; batch < WARM_UP_BATCHES + BATCHES; batch++) {
        double began = MPI_Wtime();
        for (int trip = 0; trip < ROUND_TRIPS; trip++) {
            if (rank == 0) MPI_Send(&message, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
            MPI_Recv(&message, 8, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank == 1) MPI_Send(&message, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
        micros[batch] = (MPI_Wtime() - began) * 1e6 / (2 * ROUND_TRIPS);
    }
    qsort(micros + WARM_UP_BATCHES, BATCHES, sizeof *micros, ascending);
    if (rank == 0) printf("%.4f\n", micros[WARM_UP_BATCHES + BATCHES / 2]);
    return MPI_Finalize();
}
