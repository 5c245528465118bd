// run: -n 4
// memory: 8 GiB
/* Collectives whose counts fit an int, but whose bytes do not. */
#include "check.h"
#include <string.h>

static int rank, size;

static void bcast(MPI_Comm pair) {
    const int count = 363076560;
    double *data = calloc(count, sizeof *data);
    CHECK(data);
    for (int i = 0; rank == 0 && i < count; i++) data[i] = i;
    MPI_Bcast(data, count, MPI_DOUBLE, 0, pair);
    for (int i = 0; i < count; i++) CHECK(data[i] == i);
    free(data);
}

/* The `senders` highest ranks each send `count` bytes to rank 0. */
static void gather(MPI_Comm comm, int root, int senders, int count) {
    char *mine = malloc(count), *all = rank == 0 ? malloc((size_t)senders * count) : NULL;
    CHECK(mine && (all || rank > 0));
    memset(mine, 'a' + rank, count);
    MPI_Gather(mine, count, MPI_BYTE, all, count, MPI_BYTE, root, comm);
    for (int i = 0; rank == 0 && i < senders; i++) {
        memset(mine, 'a' + size - senders + i, count);
        CHECK(memcmp(all + (size_t)i * count, mine, count) == 0);
    }
    free(mine);
    free(all);
}

int main(int argc, char **argv) {
    MPI_Comm pair, side, inter;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &pair);
    if (rank < 2) bcast(pair);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 0, &inter);
    gather(MPI_COMM_WORLD, 0, size, 600 << 20);
    gather(inter, rank == 0 ? MPI_ROOT : 0, size - 1, 700 << 20);
    return MPI_Finalize();
}
