/* Usage: counted FUNCTION ROUNDS. Two ranks make one kind of call with 8 bytes, and rank 1's go through `counted`.
 *
 * Rank 1 starts each call once rank 0's data is there, so it never waits and the counts do not depend on timing. */
#include "check.h"
#include <semaphore.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, peer, ones[] = {1, 1}, places[] = {0, 1};
static long sent[2], received[2];
static MPI_Request persistent[2];
static MPI_Comm ring;
static MPI_Win window;

static void blocking_send(void) { MPI_Send(sent, 1, MPI_LONG, peer, 0, WORLD); }

static void blocking_receive(void) { MPI_Recv(received, 1, MPI_LONG, peer, 0, WORLD, MPI_STATUS_IGNORE); }

static void nonblocking_send(void) {
    MPI_Request request;
    MPI_Isend(sent, 1, MPI_LONG, peer, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void nonblocking_receive(void) {
    MPI_Request request;
    MPI_Irecv(received, 1, MPI_LONG, peer, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void persistent_send(void) { MPI_Start(&persistent[0]), MPI_Wait(&persistent[0], MPI_STATUS_IGNORE); }

static void persistent_receive(void) { MPI_Start(&persistent[1]), MPI_Wait(&persistent[1], MPI_STATUS_IGNORE); }

static void sendrecv(void) {
    MPI_Sendrecv(sent, 1, MPI_LONG, peer, 0, received, 1, MPI_LONG, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void start_exchange(MPI_Request requests[2]) {
    MPI_Irecv(received, 1, MPI_LONG, peer, 0, WORLD, &requests[0]);
    MPI_Isend(sent, 1, MPI_LONG, peer, 0, WORLD, &requests[1]);
}

static void wait_all(void) {
    MPI_Request requests[2];
    start_exchange(requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void wait_any(void) {
    MPI_Request requests[2];
    start_exchange(requests);
    for (int index, left = 2; left; left--) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

static void barrier(void) { MPI_Barrier(WORLD); }
static void bcast(void) { MPI_Bcast(rank ? received : sent, 1, MPI_LONG, 0, WORLD); }
static void reduce(void) { MPI_Reduce(sent, received, 1, MPI_LONG, MPI_MAX, 1, WORLD); }
static void allreduce(void) { MPI_Allreduce(sent, received, 1, MPI_LONG, MPI_MAX, WORLD); }
static void reduce_scatter(void) { MPI_Reduce_scatter(sent, received, ones, MPI_LONG, MPI_MAX, WORLD); }
static void gather(void) { MPI_Gather(sent, 1, MPI_LONG, received, 1, MPI_LONG, 1, WORLD); }
static void gatherv(void) { MPI_Gatherv(sent, 1, MPI_LONG, received, ones, places, MPI_LONG, 1, WORLD); }
static void scatter(void) { MPI_Scatter(sent, 1, MPI_LONG, received, 1, MPI_LONG, 0, WORLD); }
static void scatterv(void) { MPI_Scatterv(sent, ones, places, MPI_LONG, received, 1, MPI_LONG, 0, WORLD); }
static void allgather(void) { MPI_Allgather(sent, 1, MPI_LONG, received, 1, MPI_LONG, WORLD); }
static void allgatherv(void) { MPI_Allgatherv(sent, 1, MPI_LONG, received, ones, places, MPI_LONG, WORLD); }
static void alltoall(void) { MPI_Alltoall(sent, 1, MPI_LONG, received, 1, MPI_LONG, WORLD); }
static void alltoallv(void) { MPI_Alltoallv(sent, ones, places, MPI_LONG, received, ones, places, MPI_LONG, WORLD); }
static void neighbor_alltoall(void) { MPI_Neighbor_alltoall(sent, 1, MPI_LONG, received, 1, MPI_LONG, ring); }
static void empty_allreduce(void) { MPI_Allreduce(sent, received, 0, MPI_LONG, MPI_MAX, WORLD); }

static void lock_put_unlock(void) {
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
    MPI_Put(sent, 1, MPI_LONG, peer, 0, 1, MPI_LONG, window);
    MPI_Win_unlock(peer, window);
}

/* Does once each what the others must not, to show that it would be seen. */
static void wasteful(void) {
    void *volatile block = malloc(1);
    free(block);
    getppid();
}

/* What rank 1 calls, what rank 0 calls, and whether rank 1 gets data. */
static const struct Case {
    const char *name;
    void (*measured)(void), (*partner)(void);
    int receives;
} cases[] = {
#define PAIR(measured, partner, receives) {#measured, measured, partner, receives}
#define BOTH(function, receives) PAIR(function, function, receives)
    PAIR(blocking_send, blocking_receive, 0), PAIR(blocking_receive, blocking_send, 1),
    PAIR(nonblocking_send, blocking_receive, 0), PAIR(nonblocking_receive, blocking_send, 1),
    PAIR(persistent_send, blocking_receive, 0), PAIR(persistent_receive, blocking_send, 1),
    BOTH(sendrecv, 1), BOTH(wait_all, 1), BOTH(wait_any, 1),
    BOTH(barrier, 0), BOTH(bcast, 1), BOTH(reduce, 1), BOTH(allreduce, 1), BOTH(reduce_scatter, 1),
    BOTH(gather, 1), BOTH(gatherv, 1), BOTH(scatter, 1), BOTH(scatterv, 1),
    BOTH(allgather, 1), BOTH(allgatherv, 1), BOTH(alltoall, 1), BOTH(alltoallv, 1),
    BOTH(neighbor_alltoall, 1), BOTH(empty_allreduce, 0), BOTH(lock_put_unlock, 0),
    PAIR(wasteful, empty_allreduce, 0),
};

static sem_t *turns;
static int owes_turn, is_clock_stopped, seconds_ahead;

/* Rank 0 lets rank 1 start when it has ended its call, or has sent what it can and yields. */
static void pass_turn(void) {
    if (owes_turn) owes_turn = 0, sem_post(&turns[1]), sem_wait(&turns[0]);
}

int sched_yield(void) { return pass_turn(), 0; }

/* While the clock stands still, a wait goes on yielding and never sleeps. It first jumps past any ban on yielding. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    static struct timespec latest;
    if (!is_clock_stopped) syscall(SYS_clock_gettime, clock, &latest);
    return *time = latest, time->tv_sec += seconds_ahead, 0;
}

__attribute__((noipa)) static void counted(void (*function)(void)) { function(); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    CHECK_EQ(argc, 3);
    const struct Case *chosen = cases;
    while (strcmp(chosen->name, argv[1])) chosen++;
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    MPI_Send_init(sent, 1, MPI_LONG, peer, 0, WORLD, &persistent[0]);
    MPI_Recv_init(received, 1, MPI_LONG, peer, 0, WORLD, &persistent[1]);
    MPI_Cart_create(WORLD, 1, (int[]){2}, ones, 0, &ring);
    long *exposed;
    MPI_Win_allocate(sizeof *exposed, 1, MPI_INFO_NULL, WORLD, &exposed, &window);

    MPI_Win shared;
    MPI_Aint bytes;
    MPI_Win_allocate_shared(rank ? 0 : 2 * sizeof *turns, 1, MPI_INFO_NULL, WORLD, &turns, &shared);
    MPI_Win_shared_query(shared, 0, &bytes, &(int){0}, &turns);
    CHECK_EQ(sem_init(&turns[rank], 1, 0), 0);
    /* These also make the communicators' boards. */
    for (int i = 0; i < 8; i++) MPI_Barrier(WORLD), MPI_Barrier(ring);

    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    is_clock_stopped = 1, seconds_ahead = 3600;
    /* The first rounds bind symbols and make the library's tables, and are not counted. */
    for (long rounds = atol(argv[2]), round = -rounds; round < rounds; round++) {
        sent[0] = sent[1] = round;
        if (rank == 0) {
            owes_turn = 1;
            chosen->partner();
            pass_turn();
        } else {
            sem_wait(&turns[1]);
            round < 0 ? chosen->measured() : counted(chosen->measured);
            if (chosen->receives) CHECK_EQ(received[0], round);
            sem_post(&turns[0]);
        }
    }
    is_clock_stopped = 0;
    MPI_Request_free(&persistent[0]), MPI_Request_free(&persistent[1]);
    MPI_Win_free(&shared), MPI_Win_free(&window), MPI_Comm_free(&ring);
    return MPI_Finalize();
}
