/* Ten million short messages that a rank sends itself, in which the cost of a call is all that shows. */
#include <mpi.h>
#include <stdio.h>

enum { CALLS = 10000000 };

int main(void) {
    long word = 0, kib = 0;
    char line[256];
    MPI_Init(NULL, NULL);
    double start = MPI_Wtime();
    for (int call = 0; call < CALLS; call += 2) {
        MPI_Send(&word, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&word, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    double seconds = MPI_Wtime() - start;
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);) sscanf(line, "RssAnon: %ld", &kib);
    printf("ten million calls: %.1f ns each, and %ld KiB of memory written\n", seconds / CALLS * 1e9, kib);
    return MPI_Finalize();
}
