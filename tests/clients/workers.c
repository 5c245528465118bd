/* A parent spawns two workers, which end as the first argument says. The parent prints "done" if it ends well. */
#include <string.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    MPI_Comm other, copy;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    const char *how = argv[1];
    int rank, bytes = argc > 2 ? atoi(argv[2]) : 0;
    char *data = calloc(bytes + 1, 1);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&other);
    int is_worker = other != MPI_COMM_NULL;
    if (!is_worker) MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    if (!strcmp(how, "still-connected")) MPI_Comm_dup(other, &copy);
    if (bytes == 0) MPI_Comm_disconnect(&other);
    if (!is_worker) {
        sleep(bytes > 0 ? 1 : 3);
        for (int worker = 0; bytes > 0 && worker < 2; worker++) {
            MPI_Recv(data, bytes, MPI_BYTE, worker, 0, other, MPI_STATUS_IGNORE);
            CHECK_EQ(data[bytes - 1], worker + 1);
        }
        MPI_Finalize();
        return puts("done") < 0;
    }
    memset(data, rank + 1, bytes);
    if (!strcmp(how, "buffered")) {
        MPI_Buffer_attach(malloc(bytes + MPI_BSEND_OVERHEAD), bytes + MPI_BSEND_OVERHEAD);
        MPI_Bsend(data, bytes, MPI_BYTE, 0, 0, other);
    } else if (!strcmp(how, "freed")) {
        MPI_Isend(data, bytes, MPI_BYTE, 0, 0, other, &request);
        MPI_Request_free(&request);
    } else if (rank == 1) {
        if (!strcmp(how, "exit")) exit(3);
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
    return MPI_Finalize();
}
