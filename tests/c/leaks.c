// run: -n 2
// coarse: it measures the heap of its process
/* What is made and freed in a loop leaves nothing on the heap. */
#include <malloc.h>

#include "check.h"

/* Enough that the least leak outweighs tables that grow once, by 11 KiB together, when the ranks drift apart. */
enum { ROUNDS = 1500 };
static int rank;

static void connect_and_part(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm comm;
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &comm);
    if (rank == 0) MPI_Close_port(port);
    MPI_Comm_disconnect(&comm);
}

static void agree_on_a_copy(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
#ifdef MPIX_ERR_PROC_FAILED
    MPIX_Comm_agree(comm, &(int){1});
#endif
    MPI_Comm_free(&comm);
}

static long heap(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int kind = 0; kind < 2; kind++) {
        long before = 0;
        for (int round = -ROUNDS; round < ROUNDS; round++) {
            if (round == 0) before = heap();
            kind == 0 ? connect_and_part() : agree_on_a_copy();
        }
        CHECK_MSG(heap() - before < 16 * ROUNDS, "loop %d keeps %ld bytes", kind, heap() - before);
    }
    return MPI_Finalize();
}
