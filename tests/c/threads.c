// run: -n 1
// run: -n 2
// coarse: it needs MPI_THREAD_MULTIPLE
/* Threads that exchange messages at once, and threads that end each other's waits. */
#define _POSIX_C_SOURCE 200809L
#include "check.h"
#include <pthread.h>
#include <time.h>

enum { THREADS = 4, ROUNDS = 500 };
static MPI_Comm comms[THREADS];

static void *exchange(void *argument) {
    MPI_Comm comm = *(MPI_Comm *)argument, copy;
    int me, size, is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_rank(copy, &me);
    MPI_Comm_size(copy, &size);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Datatype type;
        MPI_Request request;
        int in = -1;
        MPI_Type_dup(MPI_INT, &type);
        MPI_Irecv(&in, 1, type, MPI_ANY_SOURCE, 0, copy, &request);
        MPI_Type_free(&type);
        MPI_Ssend(&round, 1, MPI_INT, (me + 1) % size, 0, copy);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(in, round);
    }
    MPI_Comm_free(&copy);
    return NULL;
}

/* Long enough for the waiting thread to have gone to sleep. */
static void linger(void) { nanosleep(&(struct timespec){0, 200000000}, NULL); }

static void *cancel_later(void *request) {
    linger();
    MPI_Cancel(request);
    return NULL;
}

static void *complete_later(void *request) {
    linger();
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

static void check_wait_is_cancelled(MPI_Request request, void *(*other)(void *)) {
    MPI_Request copy = request;
    MPI_Status status;
    pthread_t thread;
    int flag;
    pthread_create(&thread, NULL, other, &copy);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
}

static int query(void *extra, MPI_Status *status) { return (void)extra, MPI_Status_set_cancelled(status, 1); }
static int release(void *extra) { return (void)extra, MPI_SUCCESS; }
static int cancel(void *extra, int complete) { return (void)extra, (void)complete, MPI_SUCCESS; }

int main(void) {
    pthread_t threads[THREADS];
    MPI_Request request;
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, exchange, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    check_wait_is_cancelled(request, cancel_later);
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    check_wait_is_cancelled(request, complete_later);
    MPI_Finalize();
    return 0;
}
