// run: -n 3
// run: -n 17
// run: -n 4 TUTTI_TRANSPORT=tcp
/* A collective of no bytes returns at once: the ranks make such calls one after the other. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static void empty_calls(int root, int *zeros) {
    int in = 1, out = 2;
    MPI_Request request;
    MPI_Bcast(&out, 0, MPI_INT, root, WORLD);
    MPI_Reduce(&in, &out, 0, MPI_INT, MPI_SUM, root, WORLD);
    MPI_Allreduce(&in, &out, 0, MPI_INT, MPI_SUM, WORLD);
    MPI_Scan(&in, &out, 0, MPI_INT, MPI_SUM, WORLD);
    MPI_Exscan(&in, &out, 0, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter(&in, &out, zeros, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter_block(&in, &out, 0, MPI_INT, MPI_SUM, WORLD);
    MPI_Gather(&in, 0, MPI_INT, &out, 0, MPI_INT, root, WORLD);
    MPI_Scatter(&in, 0, MPI_INT, &out, 0, MPI_INT, root, WORLD);
    MPI_Allgather(&in, 0, MPI_INT, &out, 0, MPI_INT, WORLD);
    MPI_Allgatherv(&in, 0, MPI_INT, &out, zeros, zeros, MPI_INT, WORLD);
    MPI_Alltoall(&in, 0, MPI_INT, &out, 0, MPI_INT, WORLD);
    MPI_Iallreduce(&in, &out, 0, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(out, 2);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    int *zeros = calloc(size, sizeof *zeros);
    /* The first round comes before the communicator has boards. */
    for (int root = 0; root < 3; root++) {
        if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
        empty_calls(root, zeros);
        if (rank < size - 1) MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, WORLD);
        int sum;
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        CHECK_EQ(sum, size * (size - 1) / 2);
    }
    free(zeros);
    return MPI_Finalize();
}
