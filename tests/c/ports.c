// run: -n 2
// run: -n 5
// coarse: ports join processes
/* Ports and names inside one job. tests/tests/jobs.rs has separately launched ones. */
#include <string.h>

#include "check.h"

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    const char *service = "a service/with = odd\tcharacters";
    int rank, size, remote_size;
    MPI_Comm half, inter;
    MPI_Info brief;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int is_caller = rank % 2;
    MPI_Comm_split(MPI_COMM_WORLD, is_caller, 0, &half);
    MPI_Info_create(&brief);
    MPI_Info_set(brief, "timeout", "0");

    if (rank == 0) {
        CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME);
        CHECK_CLASS(MPI_Open_port(MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_CLASS(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_CLASS(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    }
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_SUCCESS);
    CHECK(!strcmp(found, port));

    /* A caller that has given up is passed over. */
    if (is_caller) CHECK_CLASS(MPI_Comm_connect("not a port", MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    if (is_caller) CHECK_CLASS(MPI_Comm_connect(port, brief, 0, half, &inter), MPI_ERR_PORT);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_CLASS((is_caller ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &inter), MPI_SUCCESS);
    MPI_Comm_remote_size(inter, &remote_size);
    CHECK_EQ(remote_size, (size + is_caller) / 2);
    CHECK_CLASS(MPI_Comm_disconnect(&inter), MPI_SUCCESS);

    if (rank == 0) {
        CHECK_CLASS(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_CLASS(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK_CLASS(MPI_Close_port(port), MPI_SUCCESS);
        CHECK_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
    }
    CHECK_CLASS((is_caller ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    MPI_Info_free(&brief);
    MPI_Comm_free(&half);
    return MPI_Finalize();
}
