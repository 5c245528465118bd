/* Pairs of programs for `--check`. The first argument names a pair, and a second makes it the faulty one of the two. */
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IS(name) (!strcmp(how, name))

static int rank, size, is_wrong, out[64], in[64], cells[8], ones[32], places[32];
static const char *how;

static void collectives(void) {
    /* The type that the last rank names. */
    MPI_Datatype type = rank < size - 1 ? MPI_INT : is_wrong ? MPI_FLOAT : MPI_INT32_T;
    MPI_Request request;
    if (IS("bcast-type")) MPI_Bcast(in, 2, type, 0, WORLD);
    if (IS("reduce-type")) MPI_Reduce(out, in, 2, type, MPI_SUM, 0, WORLD);
    if (IS("gather-type")) MPI_Gather(rank ? out : MPI_IN_PLACE, 1, type, in, 1, MPI_INT, 0, WORLD);
    if (IS("scatterv-type")) MPI_Scatterv(out, ones, places, MPI_INT, rank ? in : MPI_IN_PLACE, 1, type, 0, WORLD);
    if (IS("allgather-type")) MPI_Allgather(out, 1, type, in, 1, MPI_INT, WORLD);
    if (IS("alltoall-type")) MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, in, 1, type, WORLD);
    if (IS("neighbor-type")) {
        MPI_Comm line;
        MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
        MPI_Neighbor_allgather(out, 1, type, in, 1, MPI_INT, line), MPI_Comm_free(&line);
    }
    if (IS("v-form")) {
        if (rank == 0 && is_wrong) MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
        else MPI_Alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, WORLD);
    }
    if (IS("logical-op")) MPI_Allreduce(out, in, 1, is_wrong ? MPI_FLOAT : MPI_INT, MPI_LOR, WORLD);
    if (IS("sum-of-text")) MPI_Allreduce(out, in, 1, is_wrong ? MPI_CHAR : MPI_SIGNED_CHAR, MPI_SUM, WORLD);
    if (IS("touched-early")) {
        MPI_Ibcast(in, 1, MPI_INT, 0, WORLD, &request), in[!is_wrong] = 5;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (IS("touched-late")) {
        MPI_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request), MPI_Start(&request);
        for (int round = 0; round < 100; round++) MPI_Barrier(WORLD);
        for (int is_done = is_wrong; !is_done;) MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
        in[0] = 5;
        MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Request_free(&request);
    }
}

static void messages(void) {
    MPI_Datatype type = is_wrong ? MPI_FLOAT : MPI_INT;
    MPI_Message message;
    if (IS("bsend-type") && rank == 0) MPI_Buffer_attach(in, sizeof in), MPI_Bsend(out, 1, type, 1, 0, WORLD);
    if (IS("bsend-type") && rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (IS("mrecv-type") && rank == 0) MPI_Send(out, 1, type, 1, 0, WORLD);
    if (IS("mrecv-type") && rank == 1) {
        MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE), MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
}

static void put(int cell, MPI_Win win) { MPI_Put(out, 1, MPI_INT, 0, cell, 1, MPI_INT, win); }

static void windows(void) {
    MPI_Win win;
    MPI_Request request;
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(IS("win-noput") && rank == !is_wrong ? MPI_MODE_NOPUT : 0, win);
    if (IS("win-type")) MPI_Get(in, 1, is_wrong ? MPI_FLOAT : MPI_INT, 0, 0, 1, MPI_INT, win);
    if (IS("win-op")) MPI_Accumulate(out, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, is_wrong ? MPI_LAND : MPI_SUM, win);
    if (IS("win-touched") && rank == 1) put(0, win), out[!is_wrong]++;
    if (IS("win-two-origins") && rank < 2) put(is_wrong ? 3 : rank, win);
    if (IS("win-put-and-sum")) {
        if (rank == 0 && is_wrong) put(0, win);
        else MPI_Accumulate(out, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    }
    if (rank == 1 && (IS("win-lock") || IS("win-noprecede") || IS("win-noput") || IS("win-free"))) put(0, win);
    if (!is_wrong || !(IS("win-lock") || IS("win-noprecede") || IS("win-free"))) MPI_Win_fence(0, win);
    if (IS("win-noprecede")) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (IS("win-nosucceed")) MPI_Win_fence(is_wrong && rank ? 0 : MPI_MODE_NOSUCCEED, win);
    if (rank == 1 && (IS("win-lock") || IS("win-one-origin") || IS("win-request"))) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        if (IS("win-one-origin")) {
            put(2, win);
            is_wrong ? MPI_Win_flush_local(0, win) : MPI_Win_flush(0, win);
            MPI_Get(in, 4, MPI_INT, 0, 0, 4, MPI_INT, win);
        } else if (IS("win-request")) {
            if (is_wrong) MPI_Put(out, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
            else MPI_Rput(out, 1, MPI_INT, 0, 0, 1, MPI_INT, win, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
            out[0]++;
        }
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    how = argv[1], is_wrong = argc > 2;
    for (int peer = 0; peer < size; peer++) ones[peer] = 1, places[peer] = peer;
    collectives(), messages();
    if (!strncmp(how, "win-", 4)) windows();
    return MPI_Finalize();
}
