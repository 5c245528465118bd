/* With LIBRARY, a shared library that has variables and calls no MPI. Without, a program that uses it. */
#ifdef LIBRARY
int exported = 5;
static int total, places[8];

int add(int amount) { return total += amount + exported; }
int *buffer(void) { return places; }
#else
#include <mpi.h>
#include <stdio.h>

extern int exported;
int add(int amount), *buffer(void);

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    exported += rank;
    add(rank);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, buffer(), 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%d has %d and %d\n", rank, add(0), *buffer());
    return MPI_Finalize();
}
#endif
