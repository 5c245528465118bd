// run: -n 2 TUTTI_TRANSPORT=shm
// run: -n 2 TUTTI_TRANSPORT=shm TUTTI_SLEEP_AFTER_US=0
/* A long message reaches its receiver while the sender is outside the library, whichever way the receiver picks.
 * The sender learns of the arrival through shared memory, so that it makes no call until then. */
#define _GNU_SOURCE
#include <sched.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

enum { ROUNDS = 60, WORDS = 200000 };

/* Without a copy between processes, nothing can move while the sender is away. */
static int kernel_copies(int rank, int *probe) {
    long mine[2] = {getpid(), (long)probe}, theirs[2];
    MPI_Sendrecv(mine, 2, MPI_LONG, !rank, 0, theirs, 2, MPI_LONG, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int word, works;
    struct iovec here = {&word, sizeof word}, there = {(void *)theirs[1], sizeof word};
    works = process_vm_readv((pid_t)theirs[0], &here, 1, &there, 1, 0) > 0;
    MPI_Allreduce(MPI_IN_PLACE, &works, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return works;
}

int main(int argc, char **argv) {
    static int words[WORDS];
    int rank, unit, *arrived;
    MPI_Aint bytes;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate_shared(sizeof *arrived, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &arrived, &window);
    *arrived = -1;
    MPI_Win_shared_query(window, 1, &bytes, &unit, &arrived);
    int may_leave = kernel_copies(rank, words);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) {
            MPI_Recv(words, WORDS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int i = 0; i < WORDS; i++) CHECK_EQ(words[i], round * WORDS + i);
            __atomic_store_n(arrived, round, __ATOMIC_RELEASE);
            continue;
        }
        MPI_Request request;
        int done = 0;
        for (int i = 0; i < WORDS; i++) words[i] = round * WORDS + i;
        MPI_Isend(words, WORDS, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        /* Leaves before, during or after the first frames. */
        for (int polls = round % 5 * 8; polls > 0 && !done; polls--) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        while (may_leave && round % 7 && __atomic_load_n(arrived, __ATOMIC_ACQUIRE) < round) sched_yield();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
