/* Once its ranks are connected it makes the file "up", and then talks for ever, or if given an argument only listens. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    fclose(fopen("up", "w"));
    if (argc > 1) MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (;;) MPI_Barrier(MPI_COMM_WORLD);
}
