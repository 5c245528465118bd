// An error handler that throws, and a profiler's MPI_Send.
#include "check.h"

static int sends;

extern "C" int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

static void handler(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
    MPI_Errhandler throwing;
    int caught = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_create_errhandler(handler, &throwing);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, throwing);
    for (int i = 0; i < 2; i++) {
        try {
            MPI_Send(NULL, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        } catch (int code) {
            CHECK_CLASS(code, MPI_ERR_COUNT);
            caught++;
        }
    }
    MPI_Send_c(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    CHECK(caught == 2 && sends == 2);
    return MPI_Finalize();
}
