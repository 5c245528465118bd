/* Every rank sends to every other. With an argument, rank 0 first computes for that many seconds. */
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1 && rank == 0) sleep(atoi(argv[1]));
    for (int step = 1; step < size; step++) {
        int from = (rank + size - step) % size, word = rank;
        MPI_Sendrecv_replace(&word, 1, MPI_INT, (rank + step) % size, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(word, from);
    }
    return MPI_Finalize();
}
