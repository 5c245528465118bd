/* Uses each kind of shared memory, with a window of as many KiB a rank as its argument says. */
#include "check.h"

enum { COUNT = 20000 };
static int values[COUNT], passed[COUNT];

int main(int argc, char **argv) {
    int rank, size, *cells;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < COUNT; i++) values[i] = i + rank;
    MPI_Sendrecv(values, COUNT, MPI_INT, next, 0, passed, COUNT, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++) CHECK(passed[i] == i + previous && values[i] == i + size - 1);

    MPI_Aint count = atol(argv[1]) * 1024 / sizeof(int);
    MPI_Win_allocate(count * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, next, count - 1, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQ(cells[count - 1], previous);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
