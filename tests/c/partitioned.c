// run: -n 1
// run: -n 2
// run: -n 3 TUTTI_EAGER_LIMIT=0 TUTTI_SINGLE_COPY=off
// run: -n 2 TUTTI_TRANSPORT=tcp
// run: -n 2 TUTTI_UNEXPECTED_LIMIT=0
// coarse: it waits while its threads run
#include <pthread.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 3 };

static int rank, next, previous;

struct transfer {
    MPI_Request send;
    int *data, partitions, count, round, thread;
};

static int value(int source, int round, int index) { return source + 7 * round + 31 * index; }

static void init_pair(int *out, int *in, int partitions, int tag, MPI_Request pair[2]) {
    MPI_Psend_init(out, partitions, 1, MPI_INT, next, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(in, partitions, 1, MPI_INT, previous, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &pair[1]);
}

static void free_all(int count, MPI_Request *requests) {
    for (int i = 0; i < count; i++) MPI_Request_free(&requests[i]);
}

static void await_partition(MPI_Request receive, int partition) {
    for (int arrived = 0; !arrived;) CHECK_EQ(MPI_Parrived(receive, partition, &arrived), MPI_SUCCESS);
}

/* Fills and marks this thread's partitions, from the last one down. */
static void *produce(void *argument) {
    struct transfer *t = argument;
    for (int partition = t->partitions - 1 - t->thread; partition >= 0; partition -= THREADS) {
        for (int i = partition * t->count; i < (partition + 1) * t->count; i++) t->data[i] = value(rank, t->round, i);
        CHECK_EQ(MPI_Pready(partition, t->send), MPI_SUCCESS);
    }
    return NULL;
}

/* The receiver's elements are `stride` apart. */
static void ring(int total, int sent_parts, int received_parts, int stride) {
    int *out = calloc(total + 1, sizeof(int)), *in = calloc(total * stride + 1, sizeof(int));
    int count = total / received_parts, received;
    MPI_Datatype spaced;
    MPI_Request pair[2];
    MPI_Status statuses[2];
    MPI_Type_create_resized(MPI_INT, 0, stride * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Psend_init(out, sent_parts, total / sent_parts, MPI_INT, next, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(in, received_parts, count, spaced, previous, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &pair[1]);
    MPI_Type_free(&spaced);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        struct transfer work[THREADS];
        MPI_Startall(2, pair);
        for (int i = 0; i < THREADS; i++) {
            work[i] = (struct transfer){pair[0], out, sent_parts, total / sent_parts, round, i};
            pthread_create(&threads[i], NULL, produce, &work[i]);
        }
        for (int partition = 0; partition < received_parts; partition++) {
            await_partition(pair[1], partition);
            for (int i = partition * count; i < (partition + 1) * count; i++)
                CHECK_EQ(in[i * stride], value(previous, round, i));
        }
        MPI_Waitall(2, pair, statuses);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        MPI_Get_count(&statuses[1], MPI_INT, &received);
        CHECK(received == total && statuses[1].MPI_SOURCE == previous && statuses[1].MPI_TAG == 5);
    }
    free_all(2, pair);
    free(out);
    free(in);
}

/* Each partition arrives while the later ones are not ready. */
static void partitions_travel_early(void) {
    int out[3] = {10, 11, 12}, in[3] = {0}, arrived;
    MPI_Request pair[2];
    init_pair(out, in, 3, 0, pair);
    MPI_Startall(2, pair);
    MPI_Pready(2, pair[0]);
    MPI_Pready(0, pair[0]);
    await_partition(pair[1], 0);
    await_partition(pair[1], 2);
    MPI_Parrived(pair[1], 1, &arrived);
    CHECK(!arrived && in[0] == 10 && in[1] == 0 && in[2] == 12);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pready_list(1, (int[]){1}, pair[0]);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    CHECK_EQ(in[1], 11);
    free_all(2, pair);
}

/* The order of starting does not count, a pair that is never started does, and plain messages are apart. */
static void pairs_follow_the_order_of_initialisation(void) {
    int out[3] = {1, 2, 3}, in[3] = {0}, arrived = 0, plain;
    MPI_Request all[6];
    init_pair(out, in, 1, 0, all);
    MPI_Parrived(all[1], 0, &arrived);
    CHECK(arrived);
    free_all(2, all);
    for (int i = 0; i < 3; i++) init_pair(&out[i], &in[i], 1, 0, &all[2 * i]);
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &plain, 1, MPI_INT, previous, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++) {
        MPI_Start(&all[2 * i + 1]);
        MPI_Start(&all[4 - 2 * i]);
        MPI_Pready_range(0, 0, all[4 - 2 * i]);
    }
    MPI_Waitall(6, all, MPI_STATUSES_IGNORE);
    CHECK(plain == previous && in[0] == 1 && in[1] == 2 && in[2] == 3);
    free_all(6, all);
}

static void empty_partitions_wait_for_their_sender(void) {
    MPI_Request pair[2];
    int nothing, arrived;
    MPI_Psend_init(&nothing, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(&nothing, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &pair[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, pair);
        MPI_Pready(0, pair[0]);
        MPI_Parrived(pair[1], 1, &arrived);
        CHECK(!arrived);
        MPI_Pready(1, pair[0]);
        await_partition(pair[1], 1);
        for (int i = 0; i < 2; i++) MPI_Wait(&pair[i], MPI_STATUS_IGNORE);
    }
    free_all(2, pair);
}

static void null_peers_and_requests(void) {
    int data[2] = {0}, arrived = 0;
    MPI_Request pair[2];
    MPI_Status statuses[2];
    MPI_Parrived(MPI_REQUEST_NULL, 0, &arrived);
    CHECK(arrived);
    MPI_Psend_init(data, 2, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(data, 2, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &pair[1]);
    MPI_Startall(2, pair);
    MPI_Pready_range(0, 1, pair[0]);
    await_partition(pair[1], 1);
    MPI_Waitall(2, pair, statuses);
    CHECK(statuses[1].MPI_SOURCE == MPI_PROC_NULL && statuses[1].MPI_TAG == MPI_ANY_TAG);
    free_all(2, pair);
}

static void mistakes(void) {
    int out[4] = {1, 2, 3, 4}, in[4] = {0}, flag;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request pair[2];
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Psend_init(out, -1, 1, MPI_INT, next, 0, world, MPI_INFO_NULL, pair), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Psend_init(out, 0, 1, MPI_INT, next, 0, world, MPI_INFO_NULL, pair), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Precv_init(in, 0, 1, MPI_INT, previous, 0, world, MPI_INFO_NULL, pair), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Psend_init(out, 1, -1, MPI_INT, next, 0, world, MPI_INFO_NULL, pair), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, MPI_INFO_NULL, pair), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Precv_init(in, 1, 1, MPI_INT, 0, MPI_ANY_TAG, world, MPI_INFO_NULL, pair), MPI_ERR_TAG);

    MPI_Psend_init(out, 4, 1, MPI_INT, next, 0, world, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(in, 1, 2, MPI_INT, previous, 0, world, MPI_INFO_NULL, &pair[1]);
    CHECK_CLASS(MPI_Pready(0, pair[0]), MPI_ERR_REQUEST);
    MPI_Startall(2, pair);
    CHECK_CLASS(MPI_Pready(0, pair[1]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Pready(0, MPI_REQUEST_NULL), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Parrived(pair[0], 0, &flag), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Parrived(pair[1], 1, &flag), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready_range(2, 4, pair[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cancel(&pair[0]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Cancel(&pair[1]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Pready_range(2, 1, pair[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready_list(3, (int[]){0, 1, 0}, pair[0]), MPI_ERR_ARG);
    CHECK_EQ(MPI_Pready(3, pair[0]), MPI_SUCCESS);
    CHECK_EQ(MPI_Pready_range(0, 2, pair[0]), MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&pair[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Wait(&pair[0], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK(in[0] == 1 && in[1] == 2 && in[2] == 0 && in[3] == 0);
    free_all(2, pair);
}

int main(void) {
    int provided, size;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    partitions_travel_early();
    pairs_follow_the_order_of_initialisation();
    empty_partitions_wait_for_their_sender();
    null_peers_and_requests();
    ring(0, 3, 2, 1);
    ring(60, 12, 5, 1);
    ring(6000, 6000, 4, 2);
    ring(600000, 6, 1000, 1);
    ring(600000, 5, 3, 3);
    mistakes();
    MPI_Finalize();
    return 0;
}
