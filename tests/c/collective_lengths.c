// run: -n 3
// run: -n 3 TUTTI_CHECK=1
// run: -n 6 TUTTI_GATHER=binomial TUTTI_SCATTER=binomial
// run: -n 9 TUTTI_TRANSPORT=tcp
/* Blocks that are shorter than their slots, and of another length on each rank. Only TUTTI_CHECK objects. */
#include <string.h>
#include <sys/param.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
/* The lengths lie on both sides of 2,048, up to which a block goes in a bundle. */
enum { SLOT = 2100, UNUSED = 0xee };

static int rank, size, *lengths, *slots, *places;
static unsigned char mine[SLOT], *all;

static int length_of(int who) { return (int[]){2048, 5, 2049, 0, SLOT}[who % 5]; }

static void check_slot(const unsigned char *slot, int who, int length) {
    for (int i = 0; i < SLOT; i++) CHECK_EQ(slot[i], i < length ? who + 1 : UNUSED);
}

static void clear(void) {
    memset(mine, rank + 1, SLOT);
    memset(all, UNUSED, (size_t)size * SLOT);
}

static void gathers(int root) {
    for (int form = 0; form < 3; form++) {
        clear();
        /* A rank with no bytes takes an MPI_Gather to be empty on all. */
        int least = form == 0;
        if (form == 0) MPI_Gather(mine, MAX(least, length_of(rank)), MPI_BYTE, all, SLOT, MPI_BYTE, root, WORLD);
        if (form == 1) MPI_Gatherv(mine, length_of(rank), MPI_BYTE, all, slots, places, MPI_BYTE, root, WORLD);
        if (form == 2) MPI_Allgather(mine, length_of(rank), MPI_BYTE, all, SLOT, MPI_BYTE, WORLD);
        for (int who = 0; (rank == root || form == 2) && who < size; who++)
            check_slot(all + who * SLOT, who, MAX(least, length_of(who)));
    }
}

static void scatter(int root) {
    for (int who = 0; who < size; who++) memset(all + who * SLOT, who + 1, SLOT);
    memset(mine, UNUSED, SLOT);
    MPI_Scatterv(all, lengths, places, MPI_BYTE, mine, SLOT, MPI_BYTE, root, WORLD);
    check_slot(mine, rank, length_of(rank));
}

static void exchange(void) {
    int counts[size], zeros[size];
    for (int who = 0; who < size; who++) counts[who] = 1 + rank + who, zeros[who] = 0;
    clear();
    MPI_Alltoallv(mine, counts, zeros, MPI_BYTE, all, slots, places, MPI_BYTE, WORLD);
    for (int who = 0; who < size; who++) check_slot(all + who * SLOT, who, counts[who]);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    int arrays[3][size];
    lengths = arrays[0], slots = arrays[1], places = arrays[2], all = malloc((size_t)size * SLOT);
    for (int who = 0; who < size; who++) lengths[who] = length_of(who), slots[who] = SLOT, places[who] = who * SLOT;
    if (!getenv("TUTTI_CHECK")) {
        for (int root = 0; root < size; root += 1 + size / 3) gathers(root), scatter(root);
        exchange();
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Gather(mine, rank == 1 ? 7 : 8, MPI_BYTE, all, 8, MPI_BYTE, 0, WORLD);
    if (rank == 0) CHECK_CLASS(code, getenv("TUTTI_CHECK") ? MPI_ERR_OTHER : MPI_SUCCESS);
    code = MPI_Gather(mine, rank == 1 ? 9 : 8, MPI_BYTE, all, 8, MPI_BYTE, 0, WORLD);
    if (rank == 0) CHECK_CLASS(code, MPI_ERR_TRUNCATE);
    free(all);
    return MPI_Finalize();
}
