/* One of two separately launched jobs that meet through TUTTI_NAME_DIR. Usage: meeting serve|call|leave|miss */
#include <string.h>
#include <unistd.h>

#include "../c/check.h"

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    int rank, theirs, remote_size;
    MPI_Comm inter;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int is_owner = !strcmp(argv[1], "serve") || !strcmp(argv[1], "leave");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0 && is_owner) {
        CHECK_CLASS(MPI_Open_port(MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_CLASS(MPI_Publish_name("../meeting", MPI_INFO_NULL, port), MPI_SUCCESS);
    }
    while (rank == 0 && MPI_Lookup_name("../meeting", MPI_INFO_NULL, port) != MPI_SUCCESS) usleep(10000);

    if (!strcmp(argv[1], "miss")) {
        CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    } else if (strcmp(argv[1], "leave")) {
        (is_owner ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
        MPI_Comm_remote_size(inter, &remote_size);
        MPI_Allreduce(&rank, &theirs, 1, MPI_INT, MPI_SUM, inter);
        CHECK_EQ(theirs, remote_size * (remote_size - 1) / 2);
        MPI_Comm_disconnect(&inter);
        if (rank == 0) printf("met %d\n", remote_size);
        if (rank == 0 && is_owner) CHECK_CLASS(MPI_Unpublish_name("../meeting", MPI_INFO_NULL, port), MPI_SUCCESS);
    }
    return MPI_Finalize();
}
