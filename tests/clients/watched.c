/* Programs for tools that watch memory. Only "overrun" has a fault. */
#include <pthread.h>
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int rank;

/* Memory that is fresh gets defined bytes, also in blocks that have carried undefined ones the other way. */
static void *exchange(void *tag) {
    for (int round = 0; round < 44; round++) {
        size_t len = (size_t)1 << round % 22;
        char *out = malloc(len), *in = malloc(len);
        MPI_Request request;
        if (rank == 0 || tag) memset(out, 7, len);
        MPI_Irecv(in, len, MPI_BYTE, !rank, (long)tag, WORLD, &request);
        MPI_Send(out, len, MPI_BYTE, !rank, (long)tag, WORLD), MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (size_t at = 0; rank == 1 && at < len; at += 509) CHECK_EQ(in[at], 7);
        free(out), free(in);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level), MPI_Comm_rank(WORLD, &rank);
    if (!strcmp(argv[1], "fresh")) exchange(NULL);
    if (!strcmp(argv[1], "threads")) {
        pthread_t threads[3];
        for (long i = 0; i < 3; i++) pthread_create(&threads[i], NULL, exchange, (void *)(i + 1));
        for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    }
    double *sums = calloc(4, sizeof *sums);
    MPI_Allreduce(MPI_IN_PLACE, sums, strcmp(argv[1], "overrun") ? 4 : 5, MPI_DOUBLE, MPI_SUM, WORLD);
    free(sums);
    return MPI_Finalize();
}
