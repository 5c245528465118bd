/* What many processes on one host take in memory, page tables included. Rank 0 prints the total after each step.
 *
 *     mpiexec -n 1000 memory [BYTES]
 *
 * The steps are an allreduce and an alltoall. With BYTES, the second is a message of that length between every two ranks.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static void require(int condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "rank %d: %s went wrong\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static long kib_in(const char *path, const char *format) {
    char line[256];
    long kib = 0;
    FILE *file = fopen(path, "r");
    require(file != NULL, path);
    while (fgets(line, sizeof line, file)) sscanf(line, format, &kib);
    fclose(file);
    return kib;
}

/* The proportional set size divides each shared page among those who map it, so the ranks' sizes add up. */
static void report(const char *step) {
    MPI_Barrier(MPI_COMM_WORLD);
    long own[] = {kib_in("/proc/self/smaps_rollup", "Pss: %ld"), kib_in("/proc/self/status", "VmPTE: %ld")};
    long sums[2], most;
    MPI_Allreduce(own, sums, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(&own[1], &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks, after %s: %ld MiB, of which %ld are page tables; at most %ld KiB of those in one rank\n", size,
               step, (sums[0] + sums[1]) >> 10, sums[1] >> 10, most);
}

static void alltoall(void) {
    int *out = malloc(size * sizeof *out), *in = malloc(size * sizeof *in);
    for (int peer = 0; peer < size; peer++) out[peer] = rank * size + peer;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    for (int peer = 0; peer < size; peer++) require(in[peer] == peer * size + rank, "the alltoall");
    free(out);
    free(in);
}

static void all_pairs(int bytes) {
    enum { AT_ONCE = 32 };
    require(bytes > 0, "reading BYTES");
    char *out = memset(malloc(bytes), rank, bytes), *in = malloc(bytes);
    for (int first = 0; first < size; first += AT_ONCE) {
        MPI_Request sends[AT_ONCE];
        int count = size - first < AT_ONCE ? size - first : AT_ONCE;
        for (int i = 0; i < count; i++)
            MPI_Isend(out, bytes, MPI_BYTE, (rank + first + i) % size, 0, MPI_COMM_WORLD, &sends[i]);
        for (int i = 0; i < count; i++) {
            int from = (rank + size - first - i) % size;
            MPI_Recv(in, bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            require(in[bytes - 1] == (char)from, "a message");
        }
        for (int i = 0; i < count; i++) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    }
    free(out);
    free(in);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int ranks = 1;
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(ranks == size, "the allreduce");
    report("an allreduce");

    if (argc > 1) all_pairs(atoi(argv[1]));
    else alltoall();
    report(argc > 1 ? "a message between all pairs" : "an alltoall");
    return MPI_Finalize();
}
