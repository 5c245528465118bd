/* Rank 1 goes wrong in the way that the argument names. The tests know these lines by their numbers. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
static int *volatile nowhere;
static inline void update(void) { *nowhere = 1; }
static int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }
static void leave(int signal) { _exit(signal - SIGSEGV + 7); }

static void *await_work(void *is_timed) {
    sem_t work;
    sem_init(&work, 0, 0);
    if (is_timed) sem_timedwait(&work, &(struct timespec){.tv_sec = time(NULL) + 1000});
    else sem_wait(&work);
    return NULL;
}
#define IS(way) (rank == 1 && !strcmp(argv[1], way))
__attribute__((noinline)) static void spin(void) { for (creat("spinning", 0600); !nowhere;) continue; }

int main(int argc, char **argv) {
    int rank, level;
    if (!strcmp(argv[1], "handle")) signal(SIGSEGV, leave);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (IS("idle") || IS("timed")) pthread_create(&(pthread_t){0}, NULL, await_work, IS("timed") ? argv : NULL);
    if (IS("crash") || IS("handle")) update();
    if (IS("recurse")) recurse(0);
    if (IS("error")) MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    if (IS("deadlock")) MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (IS("spin")) spin();
    if (!strcmp(argv[1], "grid")) {
        MPI_Comm row, column;
        MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &row);
        MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &column);
        MPI_Barrier(rank == 1 ? column : row);
    }
    MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
