// run: -n 2
// run: -n 3
// run: -n 6 TUTTI_ALLREDUCE=ring TUTTI_REDUCE=pipeline
// run: -n 8
/* Reductions: in place, at the edges of integer types, bit for bit, and with the user's functions. */
#include "check.h"
#include <stdint.h>
#include <string.h>

static int rank, size;

static void in_place_at_another_root(void) {
    static double values[100000];
    for (int count = 1; count <= 100000; count *= 10) {
        for (int i = 0; i < count; i++) values[i] = i + rank;
        MPI_Reduce(rank == 1 ? MPI_IN_PLACE : values, values, count, MPI_DOUBLE, MPI_SUM, 1, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++) CHECK_EQ(values[i], rank == 1 ? i * size + size * (size - 1) / 2 : i + rank);
    }
}

/* Each element is all zeros on some ranks and all ones on the others. */
static void unsigned_extremes(MPI_Datatype type, int count) {
    int width;
    MPI_Type_size(type, &width);
    size_t bytes = (size_t)count * width;
    unsigned char *mine = malloc(3 * bytes), *least = mine + bytes, *most = least + bytes;
    for (int i = 0; i < count; i++) memset(mine + (size_t)i * width, (i + rank) % 2 ? 0xff : 0, width);
    MPI_Allreduce(mine, least, count, type, MPI_MIN, MPI_COMM_WORLD);
    MPI_Allreduce(mine, most, count, type, MPI_MAX, MPI_COMM_WORLD);
    for (size_t i = 0; i < bytes; i++) CHECK(least[i] == 0 && most[i] == 0xff);
    free(mine);
}

static void sums_wrap(int count) {
    uint8_t bytes[count];
    uint16_t shorts[count];
    for (int i = 0; i < count; i++) bytes[i] = rank < 2 ? 200 - 100 * rank : 0, shorts[i] = rank < 2 ? 40000 : 0;
    MPI_Allreduce(MPI_IN_PLACE, bytes, count, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, shorts, count, MPI_UINT16_T, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) CHECK(bytes[i] == 44 && shorts[i] == 14464);
}

static void all_ranks_round_alike(int count) {
    static const double terms[] = {1e16, 1, -1e16, 1};
    double *mine = malloc((size + 1) * count * sizeof *mine), *all = mine + count;
    for (int i = 0; i < count; i++) mine[i] = terms[(rank + i) % 4];
    MPI_Allreduce(MPI_IN_PLACE, mine, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allgather(mine, count, MPI_DOUBLE, all, count, MPI_DOUBLE, MPI_COMM_WORLD);
    for (int i = 0; i < size; i++) CHECK(memcmp(mine, all + i * count, count * sizeof *mine) == 0);
    free(mine);
}

/* A run of ranks. Joining two checks their order. Assigning one writes its padding too. */
struct run {
    double first;
    int last;
};

static void join(void *in, void *inout, MPI_Count *count, MPI_Datatype *type) {
    struct run *low = in, *high = inout;
    int bytes;
    MPI_Type_size(*type, &bytes);
    CHECK_EQ(bytes, sizeof(double) + sizeof(int));
    for (MPI_Count i = 0; i < *count; i++) {
        CHECK_EQ(low[i].last + 1, high[i].first);
        high[i] = (struct run){low[i].first, high[i].last};
    }
}

static void user_operation_freed_early(void) {
    enum { N = 20000 };
    static struct run mine[N], all[N], below[N];
    int commutes;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request requests[2];
    MPI_Type_dup(MPI_DOUBLE_INT, &type);
    MPI_Op_create_c(join, 0, &op);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    for (int i = 0; i < N; i++) mine[i] = (struct run){i + rank, i + rank};
    MPI_Iallreduce(mine, all, N, type, op, MPI_COMM_WORLD, &requests[0]);
    MPI_Exscan_init(mine, rank ? below : NULL, N, type, op, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);
    MPI_Start(&requests[1]);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[1]);
    for (int i = 0; i < N; i++) CHECK(all[i].first == i && all[i].last == i + size - 1);
    for (int i = 0; rank > 0 && i < N; i++) CHECK(below[i].first == i && below[i].last == i + rank - 1);
}

int main(int argc, char **argv) {
    const MPI_Datatype types[] = {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
                                  MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    in_place_at_another_root();
    for (size_t i = 0; size == 2 && i < sizeof types / sizeof *types; i++) {
        for (int count = 1; count <= 130; count++) unsigned_extremes(types[i], count);
        unsigned_extremes(types[i], (1 << 20) + 7);
    }
    for (int count = 1; count <= 130; count++) sums_wrap(count);
    for (int count = 1; count < 100000; count *= 6) all_ranks_round_alike(count);
    user_operation_freed_early();
    return MPI_Finalize();
}
