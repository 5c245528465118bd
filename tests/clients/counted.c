/* Usage: counted FUNCTION ROUNDS. Two ranks trade 8-byte messages, and call FUNCTION through `counted`.
 *
 * They take turns outside MPI, so no call waits and the counts do not depend on timing. */
#include "check.h"
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define CALL(function) (round >= 0 && !strcmp(argv[1], #function) ? counted(function) : function())

static int peer;
static long sent, received;

static void blocking_send(void) { MPI_Send(&sent, 1, MPI_LONG, peer, 0, WORLD); }

static void blocking_receive(void) { MPI_Recv(&received, 1, MPI_LONG, peer, 0, WORLD, MPI_STATUS_IGNORE); }

static void nonblocking_send(void) {
    MPI_Request request;
    MPI_Isend(&sent, 1, MPI_LONG, peer, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void nonblocking_receive(void) {
    MPI_Request request;
    MPI_Irecv(&received, 1, MPI_LONG, peer, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Does once each what the others must not, to show that it would be seen. */
static void wasteful(void) {
    void *volatile block = malloc(1);
    free(block);
    getppid();
}

__attribute__((noipa)) static void counted(void (*function)(void)) { function(); }

int main(int argc, char **argv) {
    int rank, unit;
    MPI_Init(&argc, &argv);
    CHECK_EQ(argc, 3);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;

    sem_t *turns;
    MPI_Win window;
    MPI_Aint bytes;
    MPI_Win_allocate_shared(rank ? 0 : 2 * sizeof *turns, 1, MPI_INFO_NULL, WORLD, &turns, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &turns);
    CHECK_EQ(sem_init(&turns[rank], 1, 0), 0);
    MPI_Barrier(WORLD);
    sem_post(&turns[peer]);
    sem_wait(&turns[rank]);

    /* The first rounds bind symbols and make the library's tables, and are not counted. */
    for (long rounds = atol(argv[2]), round = -rounds; round < rounds; round++) {
        for (int blocks = 0; blocks < 2; blocks++) {
            for (int sender = 0; sender < 2; sender++) {
                sent = 2 * round + blocks;
                if (rank == sender) {
                    blocks ? CALL(blocking_send) : CALL(nonblocking_send);
                    sem_post(&turns[peer]);
                } else {
                    sem_wait(&turns[rank]);
                    blocks ? CALL(blocking_receive) : CALL(nonblocking_receive);
                    CHECK_EQ(received, sent);
                }
            }
        }
        CALL(wasteful);
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
