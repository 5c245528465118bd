/* Tutti's own calls, on any number of ranks: exact sums, and waits for event loops. "reproducible" says that MPI_SUM is exact. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;

/* Each rank between the first and the last gives 1, which a plain sum would lose. */
static void reductions(MPI_Op op) {
    enum { LEN = 20000 };
    static double terms[LEN], sums[LEN];
    MPI_Request request;
    for (int i = 0; i < LEN; i++) terms[i] = size == 1 ? 0 : rank == 0 ? 1e17 * (i + 1) : rank == size - 1 ? -1e17 * (i + 1) : 1;
    double expected = size > 2 ? size - 2 : 0;
    for (int len = 1; len <= LEN; len *= 141) {
        memset(sums, -1, sizeof sums), MPI_Allreduce(terms, sums, len, MPI_DOUBLE, op, WORLD);
        for (int i = 0; i < len; i++) CHECK(sums[i] == expected);
        memset(sums, -1, sizeof sums), MPI_Reduce(terms, sums, len, MPI_DOUBLE, op, 0, WORLD);
        CHECK(rank > 0 || sums[len - 1] == expected);
        memset(sums, -1, sizeof sums), MPI_Scan(terms, sums, len, MPI_DOUBLE, op, WORLD);
        CHECK(rank < size - 1 || sums[len - 1] == expected);
    }
    MPI_Reduce_scatter_block(terms, sums, 2, MPI_C_DOUBLE_COMPLEX, op, WORLD), CHECK(sums[3] == expected);
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &spaced), MPI_Type_commit(&spaced);
    MPI_Allreduce_init(terms, sums, 1, spaced, op, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        sums[1] = sums[2] = -1, MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sums[1] == -1 && sums[2] == expected);
    }
    MPI_Request_free(&request), MPI_Type_free(&spaced);
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, op, WORLD);
    CHECK_EQ(count, size);
}

static void arrays(void) {
    double x[] = {DBL_MAX, DBL_MAX, 1, -DBL_MAX, -DBL_MAX, 0x1p-200}, y[] = {2, 2, 3, 2, 2, 1}, result;
    /* The program's own mode changes nothing, and is left as it was. */
    fesetround(FE_UPWARD);
    MPIX_Sum_exact(x, 6, MPI_DOUBLE, &result, WORLD), CHECK(result == size);
    MPIX_Dot_exact(x, y, rank == 0 ? 6 : 0, MPI_DOUBLE, &result, WORLD), CHECK(result == 3);
    CHECK_EQ(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    CHECK_CLASS(MPIX_Sum_exact(x, 1, MPI_INT, &result, WORLD), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Allreduce(x, y, 1, MPI_LONG_DOUBLE, MPIX_SUM_EXACT, WORLD), MPI_ERR_OP);
}

static void timed_waits(void) {
    int words[2], flag, index;
    MPI_Request requests[2];
    MPI_Status status;
    for (int tag = 0; tag < 2; tag++) MPI_Irecv(&words[tag], 1, MPI_INT, (rank + 1) % size, tag, WORLD, &requests[tag]);
    double start = MPI_Wtime();
    MPIX_Wait_for(&requests[0], 0.02, &flag, &status), CHECK(!flag && MPI_Wtime() - start >= 0.02);
    MPIX_Waitany_for(2, requests, 0, &index, &flag, &status), CHECK(!flag && index == MPI_UNDEFINED);
    CHECK_CLASS(MPIX_Wait_for(&requests[0], NAN, &flag, &status), MPI_ERR_ARG);
    for (int tag = 1; tag >= 0; tag--) {
        MPI_Barrier(WORLD), usleep(rank == 0 ? 10000 : 0), MPI_Send(&tag, 1, MPI_INT, (rank + size - 1) % size, tag, WORLD);
        MPIX_Waitany_for(2, requests, INFINITY, &index, &flag, &status);
        CHECK(flag && index == tag && status.MPI_TAG == tag && words[tag] == tag && requests[tag] == MPI_REQUEST_NULL);
    }
    MPIX_Wait_for(&requests[0], 1000, &flag, &status), CHECK(flag);
}

static int callbacks;

static void count(const MPI_Status *status, void *expected_class) {
    CHECK_CLASS(status->MPI_ERROR, (int)(long)expected_class);
    callbacks++;
}

static void restart(const MPI_Status *status, void *request) {
    CHECK_EQ(status->MPI_ERROR, MPI_SUCCESS);
    if (++callbacks < 50) MPI_Start(request), MPIX_Request_on_complete(request, restart, request);
}

/* Runs a loop of the program's own, and returns how often it woke. */
static int run_until(int wanted) {
    struct pollfd watched = {.fd = -1, .events = POLLIN};
    int wakes = 0;
    if (getenv("TUTTI_NFG")) CHECK_CLASS(MPIX_Progress_fd(&watched.fd), MPI_ERR_UNSUPPORTED_OPERATION);
    else MPIX_Progress_fd(&watched.fd);
    for (; callbacks < wanted; wakes++, MPIX_Progress()) CHECK(watched.fd < 0 || poll(&watched, 1, -1) == 1);
    callbacks = 0;
    return wakes;
}

static void event_loop(void) {
    enum { LEN = 1 << 20 };
    char *in = calloc(LEN, 1), *out = memset(malloc(LEN), rank, LEN);
    int after = (rank + 1) % size, before = (rank + size - 1) % size, sum;
    MPI_Request request;
    for (int len = 1; len <= LEN; len *= 32) {
        MPI_Irecv(in, len, MPI_CHAR, before, 0, WORLD, &request), MPIX_Request_on_complete(&request, count, 0);
        CHECK(request == MPI_REQUEST_NULL), usleep(rank == 0 ? 5000 : 0);
        MPI_Isend(out, len, MPI_CHAR, after, 0, WORLD, &request), MPIX_Request_on_complete(&request, count, 0);
        run_until(2);
        CHECK_EQ(in[len - 1], before);
    }
    MPI_Irecv(in, 1, MPI_CHAR, before, 0, WORLD, &request), MPIX_Request_on_complete(&request, count, (void *)MPI_ERR_TRUNCATE);
    MPI_Send(out, 2, MPI_CHAR, after, 0, WORLD), run_until(1);
    MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    CHECK_CLASS(MPIX_Request_on_complete(&request, count, 0), MPI_ERR_REQUEST);
    MPI_Start(&request), MPIX_Request_on_complete(&request, restart, &request);
    run_until(50);
    CHECK_EQ(sum, size * (size - 1) / 2);
    MPI_Request_free(&request), free(in), free(out);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    MPI_Init(&argc, &argv), MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (!strcmp(mode, "patient")) {
        /* Longer than it takes to find a deadlock. */
        int flag;
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &request);
        if (rank == 0) MPIX_Wait_for(&request, 4, &flag, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD), MPI_Cancel(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        reductions(strcmp(mode, "reproducible") ? MPIX_SUM_EXACT : MPI_SUM), arrays(), timed_waits(), event_loop();
    }
    return MPI_Finalize();
}
