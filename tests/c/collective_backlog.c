// run: -n 2
// run: -n 5 TUTTI_SHARED_COLLECTIVES=off
/* Nonblocking collectives that are pending all at once: few enough to be polled, and so many that they are parked. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { MOST = 200, KINDS = 4 };

int main(int argc, char **argv) {
    int rank, size, values[MOST];
    MPI_Request requests[MOST];
    MPI_Comm copies[MOST];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int round = 0; round < 3; round++) {
        int count = (int[]){16, 17, MOST}[round];
        /* The last rank starts when the others have started everything. */
        if (rank == size - 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) {
            values[i] = i + rank;
            if (i % KINDS == 0) MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
            if (i % KINDS == 1) MPI_Ibcast(&values[i], 1, MPI_INT, size - 1, WORLD, &requests[i]);
            if (i % KINDS == 2) MPI_Iscan(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MIN, WORLD, &requests[i]);
            if (i % KINDS == 3) MPI_Comm_idup(WORLD, &copies[i], &requests[i]);
        }
        if (rank == 0) MPI_Ssend(NULL, 0, MPI_INT, size - 1, 0, WORLD);
        for (int i = count - 1; i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) {
            int added[KINDS] = {size - 1, size - 1, 0, rank};
            CHECK_EQ(values[i], i + added[i % KINDS]);
            if (i % KINDS == 3) MPI_Barrier(copies[i]), MPI_Comm_free(&copies[i]);
        }
    }
    return MPI_Finalize();
}
