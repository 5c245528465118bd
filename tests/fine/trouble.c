/* Rank 5 gets into the trouble that the argument names. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int descend(int depth) {
    volatile char room[1000];
    room[0] = 1;
    return depth < 1 << 30 ? descend(depth + 1) + room[0] : 0;
}

/* Its lowest byte is far past the guard, in another rank's stack. */
__attribute__((noinline)) static int leap(void) {
    volatile char room[600000];
    room[0] = 1;
    return room[0];
}

static void *linger(void *unused) {
    sleep(100);
    return unused;
}

int main(int argc, char **argv) {
    int rank;
    pthread_t thread;
    MPI_Comm children;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *trouble = rank == 5 ? argv[1] : "";
    if (!strcmp(trouble, "overflow")) descend(0);
    if (!strcmp(trouble, "array")) leap();
    if (!strcmp(trouble, "exit")) exit(3);
    if (!strcmp(trouble, "abort")) MPI_Abort(MPI_COMM_WORLD, 4);
    if (!strcmp(trouble, "exec")) execvp("true", argv);
    if (!strcmp(trouble, "thread")) pthread_create(&thread, NULL, linger, NULL);
    if (!strcmp(trouble, "receive")) MPI_Recv(NULL, 0, MPI_INT, 2, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(trouble, "spawn"))
        MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return !strcmp(trouble, "status") ? 6 : 0;
}
