/* Makes the mistake that its argument names, under the default error handler. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank;
    if (!strcmp(argv[1], "early")) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) printf("last words\n");
    if (rank == 1 && !strcmp(argv[1], "dest")) MPI_Send(&rank, 1, MPI_INT, 5, 0, MPI_COMM_WORLD);
    if (rank == 1 && !strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
    MPI_Finalize();
    if (!strcmp(argv[1], "late")) MPI_Barrier(MPI_COMM_WORLD);
    return 0;
}
