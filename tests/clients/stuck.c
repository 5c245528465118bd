/* Programs that stand still. The argument names one. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static int rank, size, word;

static void receive(int from, int tag, MPI_Comm comm) { MPI_Recv(&word, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE); }

/* It takes longer than finding a deadlock does. */
static void *send_late(void *unused) {
    sleep(4);
    MPI_Send(&size, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    static char big[1 << 20];
    const char *how = argv[1];
    int level = strstr(how, "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(how, "tag")) {
        MPI_Comm halo;
        MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &halo);
        MPI_Comm_set_name(halo, "halo");
        if (rank == 0) MPI_Ssend(&word, 1, MPI_INT, 0, 7, halo);
        if (rank == 1) receive(1, 8, halo);
    } else if (!strcmp(how, "sends")) {
        MPI_Send(big, sizeof big, MPI_CHAR, !rank, 0, MPI_COMM_WORLD);
    } else if (!strcmp(how, "barrier")) {
        for (int round = 0; round < 5 - (rank == 2); round++) MPI_Barrier(MPI_COMM_WORLD);
    } else if (!strcmp(how, "probe") || !strcmp(how, "no-other-thread")) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (!strcmp(how, "absent")) {
        if (rank == 0) pause();
        receive(0, 0, MPI_COMM_WORLD);
    } else if (!strcmp(how, "thread") || !strcmp(how, "polling")) {
        pthread_t thread;
        if (rank == 0 && level == MPI_THREAD_MULTIPLE) CHECK_EQ(pthread_create(&thread, NULL, send_late, NULL), 0);
        if (rank == 0 && level != MPI_THREAD_MULTIPLE) {
            for (double end = MPI_Wtime() + 4; MPI_Wtime() < end;) MPI_Iprobe(1, 0, MPI_COMM_WORLD, &word, MPI_STATUS_IGNORE);
            MPI_Send(&size, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        }
        receive(!rank, 0, MPI_COMM_WORLD);
        if (rank == 1) MPI_Send(&size, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        if (rank == 0 && level == MPI_THREAD_MULTIPLE) pthread_join(thread, NULL);
    }
    return MPI_Finalize();
}
