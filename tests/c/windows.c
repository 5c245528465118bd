// run: -n 1
// run: -n 2
// run: -n 4
// run: -n 2 TUTTI_WINDOW_PATH=frames
// run: -n 4 TUTTI_WINDOW_PATH=frames
// run: -n 3 TUTTI_SINGLE_COPY=off
/* One-sided operations on allocated windows and on the user's memory. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { SIDE = 8, CELLS = SIDE * SIDE, LONG_INTS = 300000 };

static int rank, size, right;
static int *cells;
static MPI_Win win;

static void fill(int count, int value) {
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    for (int i = 0; i < count; i++) cells[i] = value;
    MPI_Win_unlock(rank, win);
    MPI_Barrier(WORLD);
}

static void accumulate_through(MPI_Datatype type, int target) {
    int fives[CELLS], expected[CELLS], packed[CELLS], bytes, position = 0;
    MPI_Type_size(type, &bytes);
    for (int i = 0; i < CELLS; i++) fives[i] = 5, packed[i] = 15, expected[i] = 10;
    MPI_Unpack(packed, bytes, &position, expected, 1, type, WORLD);
    fill(CELLS, 10);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Accumulate(fives, bytes / sizeof(int), MPI_INT, target, 0, 1, type, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    for (int i = 0; i < CELLS; i++) CHECK_EQ(cells[i], expected[i]);
}

static void derived_targets(void) {
    MPI_Datatype types[3];
    int sides[] = {SIDE, SIDE}, cyclic[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC};
    MPI_Type_indexed(3, (int[]){2, 1, 4}, (int[]){9, 1, 30}, MPI_INT, &types[0]);
    MPI_Type_create_subarray(2, sides, (int[]){3, 2}, (int[]){1, 5}, MPI_ORDER_C, MPI_INT, &types[1]);
    MPI_Type_create_darray(4, 3, 2, sides, cyclic, (int[]){1, 2}, (int[]){2, 2}, MPI_ORDER_C, MPI_INT, &types[2]);
    for (int i = 0; i < 3; i++) {
        MPI_Type_commit(&types[i]);
        accumulate_through(types[i], rank);
        accumulate_through(types[i], right);
        MPI_Type_free(&types[i]);
    }
}

static void empty_groups(void) {
    int flag = 0;
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_complete(win);
    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_wait(win);
    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_test(win, &flag);
    CHECK(flag);
}

static int swap(int value) {
    int old;
    MPI_Get_accumulate(&value, 1, MPI_INT, &old, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_flush(0, win);
    return old;
}

static void spin_lock(void) {
    fill(2, 0);
    MPI_Win_lock_all(0, win);
    for (int round = 0, count; round < 100; round++) {
        while (swap(1) != 0) continue;
        MPI_Get(&count, 1, MPI_INT, 0, 1, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        count++;
        MPI_Put(&count, 1, MPI_INT, 0, 1, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        CHECK_EQ(swap(0), 1);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK_EQ(cells[1], 100 * size);
}

static void tickets(void) {
    int one = 1, mine[1000], *seen = calloc(1000 * size, sizeof *seen);
    fill(1, 0);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < 1000; i++) MPI_Fetch_and_op(&one, &mine[i], MPI_INT, 0, 0, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    for (int i = 0; i < 1000; i++) {
        CHECK(mine[i] < 1000 * size && (i == 0 || mine[i] > mine[i - 1]));
        seen[mine[i]]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, seen, 1000 * size, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < 1000 * size; i++) CHECK_EQ(seen[i], 1);
    free(seen);
}

/* Rank 0 works on a target that waits in a barrier, with every length that changes the way of copying. */
static void lengths(void) {
    int *out = malloc(LONG_INTS * sizeof *out), *in = malloc(LONG_INTS * sizeof *in);
    for (int count = 1; rank == 0 && count <= LONG_INTS; count = count * 3 + 1) {
        MPI_Datatype spaced;
        MPI_Request request;
        MPI_Type_vector(count / 2, 1, 2, MPI_INT, &spaced);
        MPI_Type_commit(&spaced);
        for (int i = 0; i < count; i++) out[i] = count + i;
        MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
        MPI_Put_c(out, count, MPI_INT, right, 0, count, MPI_INT, win);
        MPI_Win_flush(right, win);
        MPI_Accumulate(out, count / 2, MPI_INT, right, 0, 1, spaced, MPI_SUM, win);
        MPI_Win_flush(right, win);
        MPI_Rget(in, count, MPI_INT, right, 0, count, MPI_INT, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) CHECK_EQ(in[i], out[i] + (i % 2 == 0 && i + 1 < count ? out[i / 2] : 0));
        MPI_Win_unlock(right, win);
        MPI_Type_free(&spaced);
    }
    MPI_Barrier(WORLD);
    free(out);
    free(in);
}

/* The target spins on its own memory, outside MPI. Only frames need its help. */
static void absent_target(void) {
    if (size == 1 || getenv("TUTTI_WINDOW_PATH") || getenv("TUTTI_SINGLE_COPY") || getenv("TUTTI_TRANSPORT")) return;
    fill(1, 0);
    MPI_Win_lock_all(0, win);
    for (int i = 0, one = 1; rank == 0 && i < 1000; i++) MPI_Accumulate(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, win);
    while (rank == 1 && __atomic_load_n(cells, __ATOMIC_RELAXED) != 1000) usleep(100);
    MPI_Win_unlock_all(win);
}

/* The other ranks fall asleep, waiting for the lock. */
static void sleeping_waiters(void) {
    int one = 1, found;
    fill(1, 0);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(30000);
        MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Get(&found, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
    CHECK_EQ(found, 1);
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void long_epoch(void) {
    if (size != 2) return;
    int one = 1;
    long before = peak_kib();
    fill(1, 0);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 1000000; i++) MPI_Accumulate(&one, 1, MPI_INT, right, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_EQ(cells[0], 1000000);
    CHECK(peak_kib() - before < 64 << 10);
}

static void many_attachments(void) {
    static long regions[256][2];
    long values[256][2];
    MPI_Aint mine, theirs;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    for (int i = 0; i < 256; i++) MPI_Win_attach(win, regions[i], sizeof *regions);
    MPI_Get_address(regions, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, (rank + size - 1) % size, 0, &theirs, 1, MPI_AINT, right, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 256; i++) {
        values[i][0] = i, values[i][1] = right;
        MPI_Put(values[i], 2, MPI_LONG, right, MPI_Aint_add(theirs, i * sizeof *regions), 2, MPI_LONG, win);
    }
    MPI_Win_fence(0, win);
    for (int i = 0; i < 256; i++) {
        CHECK(regions[i][0] == i && regions[i][1] == rank);
        MPI_Win_detach(win, regions[i * 77 % 256]);
    }
    MPI_Win_free(&win);
}

static void shared_memory(void) {
    MPI_Aint bytes;
    char *mine, *theirs, *first;
    int unit, rank, size;
    MPI_Comm node;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_size(node, &size);
    MPI_Win_allocate_shared(rank * 3, 1, MPI_INFO_NULL, node, &mine, &win);
    memset(mine, 'a' + rank, rank * 3);
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQ(bytes, size > 1 ? 3 : 0);
    for (int other = 1; other < size; other++, first += bytes) {
        MPI_Win_shared_query(win, other, &bytes, &unit, &theirs);
        CHECK(theirs == first && bytes == other * 3 && unit == 1 && theirs[bytes - 1] == (char)('a' + other));
    }
    MPI_Win_free(&win);
    MPI_Comm_free(&node);
}

/* More windows at once than a process may have descriptors. */
static void many_windows(void) {
    MPI_Win all[100];
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
    for (int i = 0; i < 100; i++) MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &cells, &all[i]);
    for (int i = 0; i < 100; i++) MPI_Win_free(&all[i]);
}

int main(void) {
    static int own[LONG_INTS];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    right = (rank + 1) % size;
    for (int is_own = 0; is_own < 2; is_own++) {
        if (is_own) MPI_Win_create(cells = own, sizeof own, sizeof *own, MPI_INFO_NULL, WORLD, &win);
        else MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, WORLD, &cells, &win);
        lengths();
        derived_targets();
        empty_groups();
        spin_lock();
        tickets();
        absent_target();
        sleeping_waiters();
        if (!is_own) long_epoch();
        MPI_Win_free(&win);
        CHECK(win == MPI_WIN_NULL);
    }
    many_attachments();
    shared_memory();
    many_windows();
    return MPI_Finalize();
}
