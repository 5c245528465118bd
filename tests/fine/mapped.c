/* A program for FG-MPI: rank 0 collects, and the others report. A process's ranks share its variables. */
#include <fgmpi.h>
#include <string.h>

#include "check.h"

static int arrivals, actions;

/* Waits for the process's other ranks with no message. */
static int join(int argc, char **argv) {
    int rank, first, count, size, processes;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPIX_Get_collocated_startrank(&first);
    MPIX_Get_collocated_size(&count);
    CHECK(count == atoi(argv[1]) && first == rank / count * count);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPIX_Get_n_size(&processes);
    CHECK_EQ(processes * count, size);
    double start = MPI_Wtime();
    MPIX_Usleep(2000);
    CHECK(MPI_Wtime() - start >= 0.002);
    for (arrivals++; arrivals < count;) MPIX_Yield();
    return rank;
}

static int collect(int argc, char **argv) {
    int size, sum = join(argc, argv), report;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 1; i < size; i++, sum += report)
        MPI_Recv(&report, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("%d ranks add up to %d\n", size, sum);
    return MPI_Finalize();
}

static int report(int argc, char **argv) {
    int rank = join(argc, argv);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}

static FG_ProcessPtr_t map(int argc, char **argv, int rank) {
    (void)argc, (void)argv;
    actions += rank == MAP_INIT_ACTION || rank == MAP_FINALIZE_ACTION;
    return rank == 0 ? collect : report;
}

static FG_MapPtr_t look_up(int argc, char **argv, char *name) {
    (void)argc, (void)argv;
    return strcmp(name, "") == 0 ? map : NULL;
}

int main(int argc, char **argv) {
    FGmpiexec(&argc, &argv, look_up);
    CHECK(arrivals == atoi(argv[1]) && actions == 2);
    return 0;
}
