/* Every common call over a range of sizes. Usage: sweep GROUP CALL_PREFIX BYTES...
 *
 * Prints "CALL/MODE/BYTES MICROSECONDS", or WRONG for the time if the data is not right. The modes are
 *   rest:  the buffers are not touched between calls. With a core for each rank, a collective is timed alone,
 *          after a barrier, and averaged over the ranks. This is how published curves are made.
 *   fresh: the program writes what it sends and reads what it gets, and the whole loop is timed.
 * A collective's BYTES are those of one block. The group sweep-tcp leaves out the one-sided calls. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
enum { WINDOW = 32, BATCHES = 5, NOBODY = -1, SUM = -2, EACH = -3 };

static int rank, size, peer, root, n, *counts, *places;
static int *out, *in, *exposed, stamp;
static MPI_Request requests[2 * WINDOW];
static MPI_Win window;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static int value(int owner, long i) { return owner * 8192 + (i & 4095) + stamp % 1000; }

static void pingpong(void) {
    if (rank == 0) MPI_Send(out, n, MPI_INT, peer, 0, WORLD);
    MPI_Recv(in, n, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, n, MPI_INT, peer, 0, WORLD);
}
static void sendrecv(void) { MPI_Sendrecv(out, n, MPI_INT, peer, 0, in, n, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE); }

/* Few enough messages at once that their buffers stay within 8 MiB. */
static int depth(void) { return n > (2 << 20) / WINDOW ? (2 << 20) / n : WINDOW; }
static void burst(int sends, int receives) {
    int made = 0;
    for (int i = 0; receives && i < depth(); i++) MPI_Irecv(in + (long)i * n, n, MPI_INT, peer, 1, WORLD, &requests[made++]);
    for (int i = 0; sends && i < depth(); i++) MPI_Isend(out, n, MPI_INT, peer, 1, WORLD, &requests[made++]);
    MPI_Waitall(made, requests, MPI_STATUSES_IGNORE);
}
static void stream(void) {
    burst(rank == 0, rank == 1);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_INT, 0, 2, WORLD);
}
static void both_ways(void) { burst(1, 1); }

static void make_persistent(void) {
    MPI_Recv_init(in, n, MPI_INT, peer, 0, WORLD, &requests[0]);
    MPI_Send_init(out, n, MPI_INT, peer, 0, WORLD, &requests[1]);
}
static void persistent(void) { MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); }
static void free_persistent(void) { MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]); }

static void allocate(void) { MPI_Win_allocate(4L * n, 4, MPI_INFO_NULL, WORLD, &exposed, &window); }
static void create(void) { MPI_Win_create(exposed = in + n, 4L * n, 4, MPI_INFO_NULL, WORLD, &window); }
static void free_window(void) { MPI_Win_free(&window); }
/* There and back, so that the data can be checked where it started. */
static void put_get(void) {
    if (rank) return;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    MPI_Put(out, n, MPI_INT, 1, 0, n, MPI_INT, window), MPI_Win_flush(1, window);
    MPI_Get(in, n, MPI_INT, 1, 0, n, MPI_INT, window);
    MPI_Win_unlock(1, window);
}

static void bcast(void) { MPI_Bcast(rank == root ? out : in, n, MPI_INT, root, WORLD); }
static void reduce(void) { MPI_Reduce(out, in, n, MPI_INT, MPI_SUM, root, WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, n, MPI_INT, MPI_SUM, WORLD); }
static void gather(void) { MPI_Gather(out, n, MPI_INT, in, n, MPI_INT, root, WORLD); }
static void gatherv(void) { MPI_Gatherv(out, n, MPI_INT, in, counts, places, MPI_INT, root, WORLD); }
static void scatter(void) { MPI_Scatter(out, n, MPI_INT, in, n, MPI_INT, root, WORLD); }
static void allgather(void) { MPI_Allgather(out, n, MPI_INT, in, n, MPI_INT, WORLD); }
static void alltoall(void) { MPI_Alltoall(out, n, MPI_INT, in, n, MPI_INT, WORLD); }
static void alltoallv(void) { MPI_Alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, WORLD); }
static void reduce_scatter(void) { MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD); }

/* Whose data this rank must hold afterwards. */
static int from_peer(void) { return peer; }
static int from_zero(void) { return rank ? 0 : NOBODY; }
static int own_at_zero(void) { return rank ? NOBODY : 0; }
static int from_root(void) { return root; }
static int root_to_others(void) { return rank == root ? NOBODY : root; }
static int sum(void) { return SUM; }
static int sum_at_root(void) { return rank == root ? SUM : NOBODY; }
static int each(void) { return EACH; }
static int each_at_root(void) { return rank == root ? EACH : NOBODY; }

typedef struct {
    const char *name;
    void (*step)(void);
    int (*source)(void), is_collective, deals; /* deals: the send buffer has a block for each rank */
    void (*before)(void), (*after)(void);
} Call;

static const Call calls[] = {
    {"pingpong", pingpong, from_peer, 0, 0, NULL, NULL},
    {"sendrecv", sendrecv, from_peer, 0, 0, NULL, NULL},
    {"stream", stream, from_zero, 0, 0, NULL, NULL},
    {"both-ways", both_ways, from_peer, 0, 0, NULL, NULL},
    {"persistent", persistent, from_peer, 0, 0, make_persistent, free_persistent},
    {"put-get", put_get, own_at_zero, 0, 0, allocate, free_window},
    {"put-get-own", put_get, own_at_zero, 0, 0, create, free_window},
    {"bcast", bcast, root_to_others, 1, 0, NULL, NULL},
    {"reduce", reduce, sum_at_root, 1, 0, NULL, NULL},
    {"allreduce", allreduce, sum, 1, 0, NULL, NULL},
    {"gather", gather, each_at_root, 1, 0, NULL, NULL},
    {"gatherv", gatherv, each_at_root, 1, 0, NULL, NULL},
    {"scatter", scatter, from_root, 1, 1, NULL, NULL},
    {"allgather", allgather, each, 1, 0, NULL, NULL},
    {"alltoall", alltoall, each, 1, 1, NULL, NULL},
    {"alltoallv", alltoallv, each, 1, 1, NULL, NULL},
    {"reduce-scatter", reduce_scatter, sum, 1, 1, NULL, NULL},
};

static void write_out(const Call *call) {
    stamp++;
    int first = value(rank, 0);
    for (long i = 0, end = (long)n * (call->deals ? size : 1); i < end; i++) out[i] = first + (i & 4095);
}

/* Looks at every `stride`th word that the call delivered. */
static int is_right(const Call *call, int stride) {
    int source = call->source(), wrong = 0;
    long first = call->deals ? (long)rank * n : 0;
    for (int block = 0; source != NOBODY && block < (source == EACH ? size : 1); block++)
        for (long i = 0; i < n; i += stride) {
            int want = value(source == EACH ? block : source, first + i);
            if (source == SUM) want = size * value(0, first + i) + 8192 * (size * (size - 1) / 2);
            wrong |= in[(long)block * n + i] != want;
        }
    return !wrong;
}

static double time_batch(const Call *call, int is_fresh, int is_alone, long count, int *right) {
    MPI_Barrier(WORLD);
    double began = now(), inside = 0;
    for (long i = 0; i < count; i++) {
        /* A root that moves on keeps one call from hiding behind the one before. */
        root = is_alone ? 0 : (root + 1) % size;
        if (is_fresh) write_out(call);
        if (is_alone) MPI_Barrier(WORLD), inside -= now();
        call->step();
        if (is_alone) inside += now();
        if (is_fresh) *right &= is_right(call, 16);
    }
    double seconds = is_alone ? inside / size : now() - began;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, is_alone ? MPI_SUM : MPI_MAX, WORLD);
    return seconds;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void run(const Call *call, int is_fresh) {
    int right = 1, is_alone = call->is_collective && !is_fresh && size == 2;
    for (int r = 0; r < size; r++) counts[r] = n, places[r] = r * n;
    if (call->before) call->before();
    write_out(call);
    long count = 2;
    while (time_batch(call, is_fresh, is_alone, count, &right) < 0.003) count *= 2;
    double times[BATCHES];
    for (int b = 0; b < BATCHES; b++) times[b] = time_batch(call, is_fresh, is_alone, count, &right);
    qsort(times, BATCHES, sizeof *times, ascending);
    write_out(call), call->step(), right &= is_right(call, 1);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, WORLD);
    if (call->after) call->after();
    if (rank) return;
    printf("%s/%s/%ld ", call->name, is_fresh ? "fresh" : "rest", 4L * n);
    right ? printf("%.4f\n", times[BATCHES / 2] / count * 1e6) : printf("WRONG\n");
    fflush(stdout);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size < 2 || argc < 4) MPI_Abort(WORLD, 2);
    peer = rank ^ 1;
    counts = malloc(size * sizeof *counts), places = malloc(size * sizeof *places);
    long room = (8L << 20) * size;
    out = aligned_alloc(4096, room), in = aligned_alloc(4096, room);
    for (size_t c = 0; c < sizeof calls / sizeof *calls; c++) {
        if (strncmp(calls[c].name, argv[2], strlen(argv[2])) || (size > 2 && !calls[c].is_collective)) continue;
        if (calls[c].step == put_get && !strcmp(argv[1], "sweep-tcp")) continue;
        for (int is_fresh = 0; is_fresh < 2; is_fresh++)
            for (int a = 3; a < argc; a++) n = atol(argv[a]) / 4, run(&calls[c], is_fresh);
    }
    return MPI_Finalize();
}
