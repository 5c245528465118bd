// run: -n 200 TUTTI_TRANSPORT=shm
/* A rank's page tables stay under 1 MiB after it has exchanged messages of every size of block with all the others. */
#include <string.h>

#include "check.h"

static long page_table_kib(void) {
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status)) sscanf(line, "VmPTE: %ld", &kib);
    fclose(status);
    return kib;
}

int main(int argc, char **argv) {
    static unsigned char out[20000], in[sizeof out];
    const int lengths[] = {8, 300, 3000, sizeof out};
    int rank, size, ranks = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(ranks, size);

    memset(out, rank, sizeof out);
    for (int distance = 1; distance < size; distance++) {
        int to = (rank + distance) % size, from = (rank + size - distance) % size;
        for (int kind = 0; kind < 4; kind++) {
            int length = lengths[kind];
            MPI_Sendrecv(out, length, MPI_BYTE, to, 0, in, length, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK(in[0] == from % 256 && in[length - 1] == from % 256);
        }
    }

    long kib = page_table_kib();
    CHECK_MSG(kib > 0 && kib < 1024, "the page tables take %ld KiB", kib);
    return MPI_Finalize();
}
