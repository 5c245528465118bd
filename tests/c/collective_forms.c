// run: -n 2
// run: -n 3
// run: -n 5 TUTTI_MACHINE=1x8x1
// run: -n 16
// run: -n 16 TUTTI_MACHINE=1x16x1
/* On a board, a rank with short blocks takes the fast path beside ranks with long ones that take the general form.
 * Each `v` call here has blocks on both sides of every length at which their way changes. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { MOST_RANKS = 16, ROUNDS = 26, UNUSED = -1 };

static const int lengths[] = {0, 1, 12, 13, 0, 1024, 1025, 3, 4097, 32768, 32769, 7, 70000};
static int rank, size, round_, *out, *in;

/* In ints. Even rounds keep some ranks to the short ones. */
static int length_of(int from, int to) {
    return lengths[(round_ / 2 + from * 3 + to * 5) % (round_ % 2 == 0 && (from % 2 || to % 2) ? 6 : 13)];
}

static int value(int from, int to, int i) { return (round_ * MOST_RANKS + from) * 4099 + to * 131 + i; }

typedef struct {
    int counts[MOST_RANKS], places[MOST_RANKS];
} Blocks;

/* Each is followed by an int that no call may touch. */
static Blocks lay_out(int sends) {
    Blocks blocks;
    for (int peer = 0, end = 0; peer < size; end += blocks.counts[peer++] + 1) {
        blocks.counts[peer] = sends ? length_of(rank, peer) : length_of(peer, rank), blocks.places[peer] = end;
        for (int i = 0; i <= blocks.counts[peer]; i++) (sends ? out : in)[end + i] = sends ? value(rank, peer, i) : UNUSED;
    }
    return blocks;
}

static void check_from(const Blocks *blocks, int peer) {
    int wrong = 0, count = blocks->counts[peer];
    for (int i = 0; i <= count; i++) wrong += in[blocks->places[peer] + i] != (i < count ? value(peer, rank, i) : UNUSED);
    CHECK_EQ(wrong, 0);
}

static void reduce_scatter(void) {
    int counts[MOST_RANKS], total = 0, wrong = 0;
    for (int to = 0; to < size; total += counts[to++]) {
        counts[to] = length_of(1, to);
        for (int i = 0; i < counts[to]; i++) out[total + i] = value(rank, to, i);
    }
    int *result = round_ % 4 < 2 ? in : out;
    MPI_Reduce_scatter(result == out ? MPI_IN_PLACE : out, result, counts, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < counts[rank]; i++) wrong += result[i] != size * value(0, rank, i) + 4099 * size * (size - 1) / 2;
    CHECK_EQ(wrong, 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    out = malloc(size * 70001 * sizeof *out), in = malloc(size * 70001 * sizeof *in);
    for (round_ = 0; round_ < ROUNDS; round_++) {
        int root = round_ % size;
        Blocks sent = lay_out(1), slots = lay_out(0);
        MPI_Alltoallv(out, sent.counts, sent.places, MPI_INT, in, slots.counts, slots.places, MPI_INT, WORLD);
        for (int peer = 0; peer < size; peer++) check_from(&slots, peer);
        lay_out(0);
        MPI_Gatherv(out + sent.places[root], sent.counts[root], MPI_INT, in, slots.counts, slots.places, MPI_INT, root, WORLD);
        for (int peer = 0; rank == root && peer < size; peer++) check_from(&slots, peer);
        lay_out(0);
        MPI_Scatterv(out, sent.counts, sent.places, MPI_INT, in + slots.places[root], slots.counts[root], MPI_INT, root, WORLD);
        check_from(&slots, root);
        reduce_scatter();
    }
    free(out), free(in);
    return MPI_Finalize();
}
