/* Many ranks: a ring, a barrier, an allreduce and a split, all checked. Rank 0 prints what a rank cost.
 *
 *     mpiexec -n 2 -nfg 50000 fine
 */
#include <fgmpi.h>
#include <stdio.h>
#include <sys/resource.h>

static int rank, size;

static void require(int condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "rank %d: the %s went wrong\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* The peak of this process, with the kernel's page tables. */
static long memory_kib(void) {
    struct rusage usage;
    char line[128];
    long tables = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) sscanf(line, "VmPTE: %ld", &tables);
    if (status) fclose(status);
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss + tables;
}

int main(int argc, char **argv) {
    double start = MPI_Wtime();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    /* One token visits every rank in turn. */
    int hops = 0;
    if (rank > 0) MPI_Recv(&hops, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    require(hops++ == rank, "ring");
    MPI_Send(&hops, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(&hops, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    require(rank > 0 || hops == size, "ring");

    double arrived = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    double left = MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &arrived, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    require(left >= arrived, "barrier, or the hosts' clocks,");

    long long sum = rank;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    require(sum == (long long)size * (size - 1) / 2, "allreduce");

    MPI_Comm third;
    int place, members = (size - rank % 3 + 2) / 3;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 3, -rank, &third);
    MPI_Comm_rank(third, &place);
    sum = rank;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG_LONG, MPI_SUM, third);
    require(place == members - 1 - rank / 3 && sum == members * (rank % 3 + 0LL) + 3LL * members * (members - 1) / 2, "split");
    MPI_Comm_free(&third);

    int first;
    MPI_Barrier(MPI_COMM_WORLD);
    MPIX_Get_collocated_startrank(&first);
    long own = rank == first ? memory_kib() : 0, kib;
    MPI_Reduce(&own, &kib, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;
    if (rank == 0)
        printf("%d ranks: %.2f s and %ld MiB; %.1f us and %.1f KiB a rank\n", size, seconds, kib >> 10,
               seconds * 1e6 / size, (double)kib / size);
    return MPI_Finalize();
}
