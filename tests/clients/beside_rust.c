/* A rank in C that makes the calls of tests/src/bin/rust_rank.rs, so that a job can have any mix of the two. */
#include <assert.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define LONGEST 100000
#define WINDOW 5000

static const int lengths[4] = {1, 100, 5000, LONGEST};
static int me, size, before, after;

typedef struct {
    uint8_t kind;
    double position[2];
    int16_t charge;
} Particle;

static void messages(void) {
    static Particle sent[LONGEST], got[LONGEST];
    MPI_Aint offsets[] = {offsetof(Particle, kind), offsetof(Particle, position), offsetof(Particle, charge)};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, offsets, (MPI_Datatype[]){MPI_UINT8_T, MPI_DOUBLE, MPI_INT16_T}, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < LONGEST; i++) sent[i] = (Particle){me, {0.5, me}, -7};
    for (int round = 0; round < 4; round++) {
        int len = lengths[round];
        MPI_Sendrecv(sent, len, type, after, 3, got, len, type, before, 3, WORLD, MPI_STATUS_IGNORE);
        for (Particle *p = got; p < got + len; p++)
            assert(p->kind == before && p->position[0] == 0.5 && p->position[1] == before && p->charge == -7);
    }
    MPI_Type_free(&type);
}

static void keep_high(void *low, void *high, int *count, MPI_Datatype *type) {
    (void)low, (void)high, (void)count, (void)type;
}

static void collectives(void) {
    static int data[LONGEST];
    int *all = malloc(2 * size * sizeof data), *shares = all + size * LONGEST, last = size - 1;
    MPI_Op op;
    MPI_Op_create(keep_high, 0, &op);
    for (int round = 0; round < 12; round++) {
        int len = lengths[round % 4];
        for (int i = 0; i < len; i++) data[i] = me;
        MPI_Allgather(data, len, MPI_INT, all, len, MPI_INT, WORLD);
        MPI_Alltoall(all, len, MPI_INT, shares, len, MPI_INT, WORLD);
        for (int i = 0; i < len * size; i++) assert(all[i] == i / len && shares[i] == me);
        MPI_Gather(data, len, MPI_INT, all, len, MPI_INT, 0, WORLD);
        MPI_Scatter(all, len, MPI_INT, data, len, MPI_INT, 0, WORLD);
        MPI_Scan(MPI_IN_PLACE, data, len, MPI_INT, MPI_SUM, WORLD);
        MPI_Allreduce(MPI_IN_PLACE, data, len, MPI_INT, op, WORLD);
        MPI_Reduce(me == last ? MPI_IN_PLACE : data, data, len, MPI_INT, MPI_SUM, last, WORLD);
        MPI_Request request;
        MPI_Ibcast(data, len, MPI_INT, last, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < len; i++) assert(data[i] == last * size / 2 * size);
        struct {
            double value;
            int index;
        } located = {me, me};
        MPI_Allreduce(MPI_IN_PLACE, &located, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
        assert(located.index == last);
        MPI_Barrier(WORLD);
    }
    uint64_t len = me, lens[size];
    int counts[size], starts[size];
    MPI_Allgather(&len, 1, MPI_UINT64_T, lens, 1, MPI_UINT64_T, WORLD);
    for (int rank = 0; rank < size; rank++) data[rank] = me, counts[rank] = lens[rank], starts[rank] = rank * size;
    MPI_Allgatherv(data, me, MPI_INT, all, counts, starts, MPI_INT, WORLD);
    for (int rank = 1; rank < size; rank++) assert(counts[rank] == rank && all[starts[rank] + rank - 1] == rank);
    MPI_Op_free(&op);
    free(all);
}

static void communicators(void) {
    MPI_Comm copy, half, host, ring;
    uint64_t count = 1, mine = me, heard[2];
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_split(copy, me % 2, 0, &half);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_UINT64_T, MPI_SUM, half);
    assert((int)count == (size + 1 - me % 2) / 2);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Barrier(host);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Neighbor_allgather(&mine, 1, MPI_UINT64_T, heard, 1, MPI_UINT64_T, ring);
    assert((int)heard[0] == before && (int)heard[1] == after);
    MPI_Comm_free(&copy), MPI_Comm_free(&half), MPI_Comm_free(&host), MPI_Comm_free(&ring);
}

static void window_and_file(void) {
    static int64_t sent[WINDOW], got[WINDOW];
    void *base;
    MPI_Win window;
    for (int i = 0; i < WINDOW; i++) sent[i] = me;
    MPI_Win_allocate(sizeof sent, sizeof *sent, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(sent, WINDOW, MPI_INT64_T, after, 0, WINDOW, MPI_INT64_T, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_SHARED, after, 0, window);
    MPI_Get(got, WINDOW, MPI_INT64_T, after, 0, WINDOW, MPI_INT64_T, window);
    MPI_Win_unlock(after, window);
    for (int i = 0; i < WINDOW; i++) assert(got[i] == me);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "ranks", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 8 * me, sent, 1, MPI_INT64_T, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_read_at_all(file, 0, got, WINDOW, MPI_INT64_T, MPI_STATUS_IGNORE);
    for (int rank = 0; rank < size; rank++) assert(got[rank] == rank);
    MPI_File_close(&file);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &me);
    MPI_Comm_size(WORLD, &size);
    before = (me + size - 1) % size, after = (me + 1) % size;
    messages();
    collectives();
    communicators();
    window_and_file();
    return MPI_Finalize();
}
