/* Prints the first word of the library's name, and the size of the job. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, rank, size;
    MPI_Init(NULL, NULL);
    MPI_Get_library_version(name, &length);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) printf("%.5s %d\n", name, size);
    return MPI_Finalize();
}
